package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/filetree"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

// recursion says how a resource manages the files below it.
type recursion struct {
	// local is set for recurse => true, which also manages files that exist only on the node. recurse => remote
	// manages only the files that the source has.
	local             bool
	purge, allSources bool
	depth, maxFiles   int
	ignore            filetree.Patterns
}

// treeScan finds the files below one recursive resource.
type treeScan struct {
	*policy
	*recursion
	// linking is set if the tree is one of links to a target, and not a copy of a source.
	linking bool
	// These count the entries on the node and in the source, each against max_files.
	localCount, sourceCount filetree.Counter
}

// Expand scans the whole tree when it is called for the top, so that nothing changes if any part cannot be read. For a file within the
// tree, it returns the children that the top's scan found.
func (f *instance) Expand(ctx context.Context) (_ []resource.Generated, err error) {
	if f.recursion == nil {
		return f.below, nil
	}
	if f.managed == nil || f.managedAt != f.Additions {
		f.managed = filetree.FindManaged(ctx, f.Catalog)
		f.managedAt = f.Additions
	}
	counter := filetree.Counter{Limit: f.recursion.maxFiles, Log: f.Log}
	s := &treeScan{policy: f.policy, recursion: f.recursion, linking: f.target != "", localCount: counter, sourceCount: counter}
	var origins []*origin
	switch {
	case f.ensure == absent:
	case f.sources != nil:
		if origins, err = f.findOrigins(ctx, f.sources, s.allSources); err != nil {
			return nil, err
		}
		f.plan.origin = origins[0]
		if origins[0].kind() != safefs.Directory {
			return nil, nil
		}
	case s.linking:
		target := source{address: f.target, files: machineFiles{}, path: f.target}
		if !filepath.IsAbs(target.path) {
			target.path = filepath.Join(filepath.Dir(f.path), f.target)
		}
		found, err := f.inspect(ctx, target)
		if errors.Is(err, fs.ErrNotExist) || found != nil && found.kind() != safefs.Directory {
			return nil, nil
		}
		if err != nil {
			return nil, fmt.Errorf("target: %w", err)
		}
		f.ensure = safefs.Directory
		f.target = ""
		origins = []*origin{found}
	}
	return s.visit(ctx, f.path, origins, s.depth)
}

// visit returns a resource for each file in dir, each of which holds the resources for the files below it. origins are the source
// directories for dir, in order of priority.
func (s *treeScan) visit(ctx context.Context, dir string, origins []*origin, depth int) ([]resource.Generated, error) {
	if depth == 0 || ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	names, err := s.list(ctx, dir, origins)
	if err != nil {
		return nil, err
	}
	var files []resource.Generated
	for _, name := range slices.Sorted(maps.Keys(names)) {
		path := filepath.Join(dir, name)
		if s.managed.Has(path) {
			// Another resource manages this path, and decides what happens there and below.
			continue
		}
		child := s.child(path, names[name])
		// A link's target is never purged, only the link itself.
		descend := child.ensure == safefs.Directory || child.ensure == "" || child.ensure == absent
		if descend && child.purged && s.follow {
			info, err := safefs.Stat(path, safefs.NoFollow)
			descend = err == nil && info.Kind == safefs.Directory
		}
		if descend {
			if child.below, err = s.visit(ctx, path, names[name], depth-1); err != nil {
				return nil, err
			}
		}
		declared := &catalog.Resource{Ref: catalog.Ref{Type: "File", Title: filepath.ToSlash(path)}, Kind: catalog.KindNative}
		files = append(files, resource.Generated{Resource: declared, Instance: child})
	}
	return files, nil
}

// spellings maps the case-folded names in a directory to their first spelling. It is used only on Windows.
type spellings map[string]string

// first returns the first spelling that was seen of a name.
func (s spellings) first(name string) string {
	if !onWindows {
		return name
	}
	key := safefs.Key(name)
	s[key] = cmp.Or(s[key], name)
	return s[key]
}

// list returns the names that belong in dir or are there, each with its origins.
func (s *treeScan) list(ctx context.Context, dir string, origins []*origin) (map[string][]*origin, error) {
	ignored := func(name string) bool {
		const includeHidden = false
		return s.ignore.Match(name, includeHidden) || onWindows && s.ignore.MatchAnyCase(name)
	}
	found := map[string][]*origin{}
	spelt := spellings{}
	for _, parent := range origins {
		if parent.kind() != safefs.Directory {
			continue
		}
		names, err := parent.files.List(ctx, parent.path)
		if err != nil {
			return nil, s.sourceError(parent.source, err)
		}
		for _, name := range names {
			if !filepath.IsLocal(name) || filepath.Base(name) != name || name == "." {
				return nil, s.sourceError(parent.source, fmt.Errorf("it lists %q, which is not a plain name", name))
			}
			if ignored(name) {
				continue
			}
			if onWindows && !utf8.ValidString(name) {
				return nil, s.sourceError(parent.source, fmt.Errorf("it lists %q, which is not UTF-8, and so no name on Windows", name))
			}
			// A dangling link in the source is an error too. If it were skipped, purge would remove its copy.
			child, err := s.inspect(ctx, parent.child(name))
			if err != nil {
				return nil, s.sourceError(parent.child(name), err)
			}
			first := spelt.first(name)
			if first != name && slices.Contains(names, first) {
				return nil, s.sourceError(parent.source, fmt.Errorf("it lists %q and %q, which are one name on Windows", first, name))
			}
			found[first] = append(found[first], child)
		}
	}
	if err := s.sourceCount.Add(len(found)); err != nil || !s.local {
		return found, err
	}
	names, err := safefs.List(dir, s.follow)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, ignored)
	for _, name := range names {
		name = spelt.first(name)
		if found[name] == nil {
			// The name is listed, with no origins.
			found[name] = nil
		}
	}
	return found, s.localCount.Add(len(names))
}

// child returns the resource for one path of the tree. origins is nil if the source does not have that path.
func (s *treeScan) child(path string, origins []*origin) *instance {
	child := &instance{policy: s.policy, path: path}
	switch {
	case origins == nil:
		// A file stays if a part of it is managed, and a directory for the sake of anything managed in it.
		if s.purge && !s.managed.Spares(path) {
			child.ensure = absent
			child.purged = true
		}
	case !s.linking:
		child.ensure = origins[0].kind()
		child.sources = []source{origins[0].source}
		child.plan.origin = origins[0]
	case origins[0].kind() == safefs.Directory:
		child.ensure = safefs.Directory
	default:
		child.ensure = safefs.Link
		child.target = origins[0].path
	}
	return child
}
