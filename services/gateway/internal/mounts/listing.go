// Package mounts arranges the compiler's listings of files as Puppet's mount points, such as "modules" and "plugins".
// It stores each node's listings, since a Puppet agent asks for its files and its catalog in separate requests.
package mounts

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/ruby/rubyglob"
)

// folders has the folder of each module that a mount point merges.
var folders = map[string]string{"plugins": "lib", "pluginfacts": "facts.d", "locales": "locales"}

// Synced reports whether a mount point is one that an agent copies before its run.
func Synced(mount string) bool { return folders[mount] != "" }

// Listing is the files of a mount point, by paths that start with its name. It is never changed.
type Listing struct{ files api.Sources }

// absentMark is the Error of a path that is known not to exist.
const absentMark = "absent"

// withoutGrant removes from a ticket the signature that lets one node read the file, so that nodes can share a listing. Small files are
// stored together in a "pack". For such a file, the rest of the ticket gives its place in the pack.
func withoutGrant(ticket string) string {
	const noGrant = "-"
	part, _, isPacked := api.ParsePackTicket(ticket)
	if !isPacked {
		return ""
	}
	return part.Ticket(noGrant)
}

// Modules returns the listing of a catalog's sources. The absent paths are the paths that the catalog names and that do not exist.
func Modules(sources map[string]api.Source, absent []string) *Listing {
	l := &Listing{make(map[string]api.Source, len(sources))}
	for _, name := range absent {
		l.files[name] = api.Source{Error: absentMark}
	}
	for name, source := range sources {
		source.Ticket = withoutGrant(source.Ticket)
		l.files[name] = source
	}
	return l
}

// Merged returns one folder of every module as a single tree. If two modules have the same file, the first by name wins. A link that leads
// nowhere is left out. Whatever else cannot be served is an error, since an agent removes the plugins that are not listed.
func Merged(mount string, plugins map[string]api.Source) (*Listing, error) {
	l := &Listing{map[string]api.Source{mount: {Mode: fs.ModeDir | 0o755}}}
	for _, name := range slices.Sorted(maps.Keys(plugins)) {
		// A name has the form modules/MODULE/FOLDER/PATH, where the path is missing for the folder itself.
		parts := strings.SplitN(name, "/", 4)
		source := plugins[name]
		if len(parts) < 3 || parts[0] != "modules" || parts[2] != folders[mount] {
			continue
		}
		if source.Error != "" && source.Link == "" {
			return nil, fmt.Errorf("%s cannot be served: %s", name, source.Error)
		}
		if len(parts) < 4 || source.Error != "" {
			continue
		}
		merged := mount + "/" + parts[3]
		parent := l.files[path.Dir(merged)]
		if _, taken := l.files[merged]; taken || !parent.Mode.IsDir() {
			continue
		}
		parent.Entries = append(parent.Entries, path.Base(merged))
		source.Ticket = withoutGrant(source.Ticket)
		source.Entries = nil
		l.files[path.Dir(merged)] = parent
		l.files[merged] = source
	}
	return l, nil
}

// Find describes a path. The result's Link is set only if the path is a link and follow is false. The error is [fs.ErrNotExist] only if the
// path is known not to exist, since an agent then goes on to its next source.
func (l *Listing) Find(name string, follow bool) (api.Source, error) {
	source, found := l.files[name]
	switch {
	case !found:
		return source, l.unlistedError(name)
	case source.Error == absentMark:
		return source, fs.ErrNotExist
	case source.Link != "" && !follow:
		return api.Source{Link: source.Link, Mode: fs.ModeSymlink | fs.ModePerm, UID: source.UID, GID: source.GID}, nil
	case source.Error != "":
		return source, fmt.Errorf("puppet:///%s: %s", name, source.Error)
	}
	source.Link = ""
	return source, nil
}

// unlistedError returns the error for a path that is not listed. The path is known not to exist only if a folder above it is listed.
func (l *Listing) unlistedError(name string) error {
	for above := path.Dir(name); above != "."; above = path.Dir(above) {
		if _, listed := l.files[above]; listed {
			const followLinks = true
			_, err := l.Find(above, followLinks)
			return cmp.Or(err, fs.ErrNotExist)
		}
	}
	return fmt.Errorf("the node's last catalog does not name puppet:///%.500s", name)
}

// Search says how to go through a folder.
type Search struct {
	// Depth is how many levels to go down. If it is negative, there is no limit.
	Depth  int
	Follow bool
	// Ignore has glob patterns for the names to leave out.
	Ignore []string
}

// File is a result of a search. The top has the path ".".
type File struct {
	Path string
	api.Source
}

// Search returns a path and the files and folders below it, each folder before its content.
func (l *Listing) Search(top string, search Search) (found []File, err error) {
	var walk func(relative string, depth int) error
	walk = func(relative string, depth int) error {
		name := path.Join(top, relative)
		// A missing path is an error only at the top of the search.
		source, isListed := l.files[name]
		isMissing := !isListed || source.Error == absentMark
		if isMissing && relative != "." {
			return nil
		}
		source, err := l.Find(name, search.Follow)
		if err != nil {
			return err
		}
		found = append(found, File{Path: relative, Source: source})
		if depth == 0 {
			return nil
		}
		for _, entry := range source.Entries {
			matchesEntry := func(pattern string) bool { return rubyglob.MatchName(pattern, entry) }
			if slices.ContainsFunc(search.Ignore, matchesEntry) {
				continue
			}
			if err := walk(path.Join(relative, entry), depth-1); err != nil {
				return err
			}
		}
		return nil
	}
	err = walk(".", search.Depth)
	return found, err
}
