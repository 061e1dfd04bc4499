package impact

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/node/localcontent"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	// maxShownText bounds one text in a result, and maxShownTotal all of them.
	maxShownText  = 256 << 10
	maxShownTotal = 4 << 20
)

// FileChange is a change to content that comes from a module file on either side.
type FileChange struct {
	// Resource is written as Type[title]. In a recursive copy, Path is the file's path relative to the resource's own.
	Resource string         `json:"resource"`
	Path     string         `json:"path,omitempty"`
	Change   catalog.Change `json:"change"`
	From     string         `json:"from,omitempty"`
	To       string         `json:"to,omitempty"`
	// Withheld says why From and To are left out.
	Withheld string `json:"withheld,omitempty"`
}

// content is the file, directory or link that a resource puts at one path. Two contents are the same if their identity fields are equal.
type content struct {
	identity string
	// text is a file's content if the catalog has it inline. For anything else but a module file, it is a description,
	// such as "(a directory)".
	text string
	// stored is set for a module file.
	stored blob.Ref
	// isFromMount is set for a file of a mount in fileserver.conf. Those are not code, and are often a node's keys.
	isFromMount bool
}

func inline(text string) content { return content{identity: blob.Digest([]byte(text)), text: text} }

func description(what string) content { return content{identity: what, text: "(" + what + ")\n"} }

func (s *side) read(c content) (string, error) {
	if c.stored.SHA256 == "" {
		return c.text, nil
	}
	return s.Read(c.stored.SHA256)
}

func sameSources(a, b map[string]api.Source) bool {
	return maps.EqualFunc(a, b, func(a, b api.Source) bool {
		return a.Content.SHA256 == b.Content.SHA256 && a.Link == b.Link && a.Error == b.Error && a.Mode == b.Mode
	})
}

// fileContents is the content that one resource asks for. Each path is relative to the resource's own, which is "".
type fileContents struct {
	contents    map[string]content
	fromModules bool
	// problem is why the agent would not find the content.
	problem string
}

// contentsOf works out the files that a resource's content or source parameter would put on the node.
func (s *side) contentsOf(r *catalog.Resource) fileContents {
	wanted := fileContents{contents: map[string]content{}}
	if r == nil || s.schema(r.Type) == nil || parameterIs(r, "ensure", "absent", "purged") {
		return wanted
	}
	switch given := parameter(r, "content").(type) {
	case nil:
	case value.Binary:
		wanted.contents[""] = inline(string(given))
	case value.String:
		wanted.contents[""] = inline(string(given))
	default:
		wanted.contents[""] = inline(value.Key(given))
	}
	sources := parameter(r, "source")
	if sources == nil {
		return wanted
	}
	// elsewhere collects the sources that are not module files. Only the node can tell whether they exist, and what
	// they hold.
	var elsewhere []string
	for _, address := range value.Flatten(sources) {
		parsed := localcontent.ParseAddress(address.String())
		// A comparison away from the server does not know the server's names, so a file that is here counts whichever host is named.
		isHere := s.Sources[parsed.Name()].Mode != 0
		isOwn := parsed.IsPuppet() && (isHere || api.Sources(s.Sources).Serves(parsed.Server))
		if !isOwn {
			elsewhere = append(elsewhere, address.String())
			continue
		}
		if _, found := s.Sources[parsed.Name()]; found {
			wanted.fromModules = true
			s.copyTree(&wanted, r, parsed.Name(), "", recursionDepth(r))
			if !parameterIs(r, "sourceselect", "all") {
				break
			}
		}
	}
	switch top, found := wanted.contents[""]; {
	case found:
		top.identity += strings.Join(elsewhere, " ")
		wanted.contents[""] = top
	case len(elsewhere) > 0:
		wanted.put("", description("a copy of "+strings.Join(elsewhere, " or ")))
	default:
		wanted.problem = "no module or mount has its source " + sources.String()
	}
	return wanted
}

// put sets the content of a path, unless an earlier source has set it.
func (wanted *fileContents) put(below string, c content) {
	if _, taken := wanted.contents[below]; !taken {
		wanted.contents[below] = c
	}
}

// recursionDepth returns how many levels below its own path a resource copies or purges.
func recursionDepth(r *catalog.Resource) int {
	if r.Type != "File" || !parameterIs(r, "recurse", "true", "remote") {
		return 0
	}
	return attributes.Read(r.Parameters).Int("recurselimit", math.MaxInt, 0)
}

// copyTree adds the named module file, and its descendants down to depth levels, at the relative path given in below.
func (s *side) copyTree(wanted *fileContents, r *catalog.Resource, name, below string, depth int) {
	source := s.Sources[name]
	switch {
	case source.Link != "" && r.Type == "File" && !parameterIs(r, "links", "follow"):
		wanted.put(below, description("a link to "+source.Link))
	case source.Error != "":
		wanted.put(below, description("unreadable"))
		wanted.problem = cmp.Or(wanted.problem, fmt.Sprintf("puppet:///%s cannot be served: %s", name, source.Error))
	case source.Mode.IsDir() && r.Type == "Concat_fragment":
		wanted.put(below, description("unreadable"))
		wanted.problem = cmp.Or(wanted.problem, fmt.Sprintf("puppet:///%s is a folder, and a fragment needs a file", name))
	case source.Mode.IsDir():
		wanted.put(below, description("a directory"))
		for _, entry := range source.Entries {
			if depth <= 0 || ignores(r, entry) {
				continue
			}
			// A path that has a resource of its own is left to that resource.
			child := path.Join(below, entry)
			if s.files[path.Join(pathOf(r), child)] == nil {
				s.copyTree(wanted, r, name+"/"+entry, child, depth-1)
			}
		}
	default:
		mount, _, _ := strings.Cut(name, "/")
		c := content{identity: source.Content.SHA256, stored: source.Content, isFromMount: localcontent.ModuleFolder(mount) == ""}
		if parameterIs(r, "source_permissions", "use") && parameter(r, "mode") == nil {
			c.identity += source.Mode.String()
		}
		wanted.put(below, c)
	}
}

// ignores reports whether a resource's ignore parameter covers a file. A hidden file is covered only by a pattern that starts with a dot.
func ignores(r *catalog.Resource, name string) bool {
	patterns := attributes.Read(r.Parameters).Texts("ignore")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		// Go negates a class of characters only with ^.
		goPattern := strings.ReplaceAll(pattern, "[!", "[^")
		matches, _ := path.Match(goPattern, name)
		return matches && (name[0] != '.' || pattern[0] == '.')
	})
}

// compareFiles finds the content that differs, and which of it would be written.
func (c *comparison) compareFiles() {
	c.rewritten = map[catalog.Ref]bool{}
	for _, r := range c.to.Catalog.Resources {
		old := c.predecessor(r)
		before := c.from.contentsOf(old)
		after := c.to.contentsOf(r)
		if after.problem != "" && after.problem != before.problem {
			c.NewFailures = append(c.NewFailures, r.String()+": "+after.problem)
		}
		if len(after.contents) == 0 {
			continue // A file that is no longer managed stays as it is.
		}
		paths := slices.Collect(maps.Keys(before.contents))
		paths = slices.AppendSeq(paths, maps.Keys(after.contents))
		slices.Sort(paths)
		for _, below := range slices.Compact(paths) {
			was, existed := before.contents[below]
			now, exists := after.contents[below]
			if was.identity == now.identity {
				continue
			}
			change := FileChange{Resource: r.String(), Path: below, Change: catalog.Changed}
			written := !parameterIs(r, "replace", "false", "no")
			if !existed {
				change.Change = catalog.Added
				written = written || below != ""
			} else if !exists {
				change.Change = catalog.Removed
				written = purges(r) && c.to.files[path.Join(pathOf(r), below)] == nil
			}
			c.rewritten[r.Ref] = c.rewritten[r.Ref] || written
			if !before.fromModules && !after.fromModules {
				// The difference between the catalogs already shows inline content.
				continue
			}
			if exists {
				isHidden := c.secrets.hidden[r.Ref] || (old != nil && c.secrets.hidden[old.Ref])
				c.show(&change, was, now, isHidden)
			}
			c.Files = append(c.Files, change)
		}
	}
}

func purges(r *catalog.Resource) bool {
	return parameterIs(r, "purge", "true", "yes") && parameterIs(r, "recurse", "true")
}

// show puts the old and the new text in a change, or the reason why they are withheld.
func (c *comparison) show(change *FileChange, was, now content, hidden bool) {
	if hidden || was.isFromMount || now.isFromMount {
		change.Withheld = "redacted"
		return
	}
	if max(was.stored.Size, now.stored.Size) > maxShownText {
		change.Withheld = "too large"
		return
	}
	from, fromErr := c.from.read(was)
	to, toErr := c.to.read(now)
	switch err := cmp.Or(fromErr, toErr); {
	case err != nil:
		change.Withheld = "unreadable: " + err.Error()
	case c.secrets.quotedIn(from) || c.secrets.quotedIn(to):
		change.Withheld = "redacted"
	default:
		change.Withheld = c.reserveRoom(from, to)
		if change.Withheld == "" {
			change.From = from
			change.To = to
		}
	}
}

// reserveRoom counts some texts against the result's size limit. If they are not to be shown, it returns the reason.
func (c *comparison) reserveRoom(texts ...string) (withheld string) {
	size := 0
	for _, text := range texts {
		size += len(text)
		if len(text) > maxShownText || size > c.room {
			return "too large"
		}
		if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
			return "binary"
		}
	}
	c.room -= size
	return ""
}

// concatContent returns the content of a concat_file, for comparison. A fragment that is too large or unreadable is
// represented by its digest.
func (s *side) concatContent(r *catalog.Resource) string {
	var whole strings.Builder
	for _, piece := range s.pieces(r) {
		c := s.contentsOf(s.byRef[piece]).contents[""]
		part := c.identity
		if c.stored.Size <= maxShownText {
			if text, err := s.read(c); err == nil {
				part = text
			}
		}
		whole.WriteString(part)
		if parameterIs(r, "ensure_newline", "true", "yes") && !strings.HasSuffix(part, "\n") {
			whole.WriteString("\n")
		}
	}
	return whole.String()
}
