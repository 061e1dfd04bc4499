package compiler

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/node/localcontent"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// maxSources bounds the files of one catalog, which links between folders could multiply.
const maxSources = 200_000

// listing describes some module files. Once made, it is shared and never changed.
type listing struct {
	found map[string]api.Source
	// absent has the addresses of a catalog that name nothing.
	absent []string
	// origins holds a file that has each digest.
	origins map[string]origin
	// digest covers the whole, if it lists plugins.
	digest string
}

// moduleFile is a file by its path within a module's folder.
type moduleFile struct{ moduleDir, name string }

type origin struct {
	moduleFile
	blob.Ref
}

func newListing() *listing {
	return &listing{found: map[string]api.Source{}, origins: map[string]origin{}}
}

func (l *listing) checkSize() error {
	if len(l.found) > maxSources {
		return fmt.Errorf("the node would need more than %d module files, which is the limit", maxSources)
	}
	return nil
}

// sources finds what the puppet:/// addresses of a catalog stand for.
func (d *deployment) sources(ctx context.Context, digests *digests, c *catalog.Catalog) (*listing, error) {
	var names []string
	for _, r := range c.Resources {
		if source, ok := r.Parameters.Lookup("source"); ok && r.Kind != catalog.KindClass && r.Kind != catalog.KindDefined {
			names = appendAddresses(names, source)
		}
	}
	all := newListing()
	for _, name := range names {
		if _, done := all.found[name]; done {
			continue
		}
		one, err := d.list(ctx, digests, name, func(l *lister) { l.addSource(d.modules, name) })
		if err != nil {
			return nil, err
		}
		if _, exists := one.found[name]; !exists {
			all.absent = append(all.absent, name)
		}
		maps.Copy(all.found, one.found)
		maps.Copy(all.origins, one.origins)
		if err := all.checkSize(); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// appendAddresses adds cleaned paths such as modules/ntp/ntp.conf.
func appendAddresses(names []string, v value.Value) []string {
	switch v := v.(type) {
	case value.Array:
		for _, alternative := range v {
			names = appendAddresses(names, alternative)
		}
	case value.Sensitive:
		return appendAddresses(names, v.Unwrap())
	case value.Binary:
		return appendAddresses(names, value.String(v))
	case value.String:
		if scheme, name := localcontent.ParseAddress(string(v)); scheme == "puppet" && name != "" {
			return append(names, name[1:])
		}
	}
	return names
}

// list returns the listing that fill makes, which it keeps under a key.
func (d *deployment) list(ctx context.Context, digests *digests, key string, fill func(*lister)) (*listing, error) {
	unlock, err := d.listing.Lock(ctx, key)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if kept, ok := d.listings.Load(key); ok {
		return kept.(*listing), nil
	}
	l := &lister{listing: newListing(), ctx: ctx, digests: digests}
	fill(l)
	if err := errors.Join(ctx.Err(), l.checkSize()); err != nil {
		return nil, err
	}
	if !l.hadTransientError {
		d.listings.Store(key, l.listing)
		d.cachedBytes.Add(int64(bytesPerLookup + len(key)))
	}
	return l.listing, nil
}

// lister makes a listing. It opens everything through an [os.Root], so no path or link can leave its module.
type lister struct {
	*listing
	ctx     context.Context
	digests *digests
	// hadTransientError is set after an error that may pass, such as too many open files. The listing is then not
	// cached.
	hadTransientError bool
}

func (l *lister) addSource(moduleDirs map[string]string, name string) {
	mount, rest, _ := strings.Cut(name, "/")
	module, rest, _ := strings.Cut(rest, "/")
	if mount != "modules" {
		l.fail(name, "", errors.New("only puppet:///modules is served"))
	} else if dir, ok := moduleDirs[module]; ok {
		l.add(dir, name, path.Join("files", rest))
	}
}

// add describes a file of a module, and all below it, under a name.
func (l *lister) add(moduleDir, name, file string) {
	root, err := os.OpenRoot(moduleDir)
	if err != nil {
		l.fail(name, "", err)
		return
	}
	defer func() { _ = root.Close() }()
	l.walk(root, name, file, nil)
}

func (l *lister) fail(name, link string, err error) {
	l.found[name] = api.Source{Link: link, Error: reason(err)}
	if _, fromSystem := errors.AsType[syscall.Errno](err); fromSystem && !errors.Is(err, fs.ErrNotExist) {
		l.hadTransientError = true
	}
}

// walk describes a file of a module under a name. The ancestors are the folders that led to it.
func (l *lister) walk(root *os.Root, name, file string, ancestors []fs.FileInfo) {
	info, err := root.Lstat(file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || len(l.found) > maxSources || l.ctx.Err() != nil {
		return
	}
	var source api.Source
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		if source.Link, err = root.Readlink(file); err == nil {
			info, err = root.Stat(file)
		}
	}
	switch {
	case err != nil:
	case info.Mode().IsRegular():
		if source.Content, err = l.digests.of(l.ctx, root, file); err == nil {
			l.origins[source.Content.SHA256] = origin{moduleFile: moduleFile{moduleDir: root.Name(), name: file}, Ref: source.Content}
		}
	case !info.IsDir():
		err = errors.New("it is not a file, a folder or a link")
	case slices.ContainsFunc(ancestors, func(a fs.FileInfo) bool { return os.SameFile(a, info) }):
		err = errors.New("the link leads back to a folder that holds it")
	default:
		source.Entries, err = namesIn(root, file)
		for _, entry := range source.Entries {
			l.walk(root, name+"/"+entry, file+"/"+entry, append(ancestors, info))
		}
	}
	if err != nil {
		l.fail(name, source.Link, err)
		return
	}
	source.Mode = info.Mode()
	source.Modified = info.ModTime()
	source.UID, source.GID = localcontent.Owner(info)
	l.found[name] = source
}

// namesIn returns the sorted names in a folder. An [fs.FS] would refuse a folder whose path is not UTF-8.
func namesIn(root *os.Root, folder string) ([]string, error) {
	dir, err := root.Open(folder)
	if err != nil {
		return nil, err
	}
	names, err := dir.Readdirnames(0)
	slices.Sort(names)
	return names, errors.Join(err, dir.Close())
}

// reason returns an error's text without the server's own path, which a node should not see.
func reason(err error) string {
	if inPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = inPath.Err
	}
	return err.Error()
}
