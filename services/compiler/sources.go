package compiler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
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
	// packed says, by digest, which files are stored within a pack.
	packed map[string]packedFile
	// digest is the digest of the whole listing. It is set only for plugins and locales.
	digest string
}

// moduleFile is a file by its path within a module's folder.
type moduleFile struct{ moduleDir, name string }

// origin is a file from which some content can be read, with that content's digest and size.
type origin struct {
	moduleFile
	blob.Ref
}

func newListing() *listing {
	return &listing{found: map[string]api.Source{}, origins: map[string]origin{}, packed: map[string]packedFile{}}
}

func (l *listing) checkSize() error {
	if len(l.found) > maxSources {
		return fmt.Errorf("the node would need more than %d module files, which is the limit", maxSources)
	}
	return nil
}

// sources finds the files that a catalog's puppet: addresses name.
//
// An address that names another server is looked up too. Bunraku's agent will ask that server, but
// Puppet's agent may be asking the gateway under a name that this service does not know.
func (d *deployment) sources(ctx context.Context, cfg *Config, digests *digests, c *catalog.Catalog) (*listing, error) {
	var addresses []localcontent.Address
	for _, r := range c.Resources {
		isContainer := r.Kind == catalog.KindClass || r.Kind == catalog.KindDefined
		if source, ok := r.Parameters.Lookup("source"); ok && !isContainer {
			addresses = appendAddresses(addresses, source)
		}
	}
	// As in Puppet, a change to fileserver.conf needs no restart.
	readMounts := func() (localcontent.Mounts, error) { return localcontent.ReadMounts(cfg.FileServerConfig) }
	mounts := sync.OnceValues(readMounts)
	all := newListing()
	for _, address := range addresses {
		if slices.Contains(cfg.OwnServers, address.Server) {
			api.Sources(all.found).MarkOwn(address.Server)
		}
		name := address.Name()
		if _, done := all.found[name]; done {
			continue
		}
		one, err := d.listSource(ctx, digests, name, mounts, c.Name)
		if err != nil {
			return nil, err
		}
		if _, exists := one.found[name]; !exists {
			all.absent = append(all.absent, name)
		}
		maps.Copy(all.found, one.found)
		maps.Copy(all.origins, one.origins)
		maps.Copy(all.packed, one.packed)
		if err := all.checkSize(); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// listSource describes one path for a node. The files of modules are listed once for a deployment. The files of a mount are listed for each
// catalog, since they change without a deploy and may differ from node to node.
func (d *deployment) listSource(
	ctx context.Context, digests *digests, name string, mounts func() (localcontent.Mounts, error), node string,
) (*listing, error) {
	mount, _, _ := strings.Cut(name, "/")
	if localcontent.ModuleFolder(mount) != "" {
		fill := func(l *lister) { l.addSource(localcontent.Mounts{}, d.modules, name, node) }
		return d.list(ctx, digests, name, fill)
	}
	known, err := mounts()
	if err != nil {
		return nil, err
	}
	l := &lister{listing: newListing(), ctx: ctx, digests: digests}
	l.addSource(known, d.modules, name, node)
	l.packSmallFiles()
	return l.listing, ctx.Err()
}

// appendAddresses adds the puppet: addresses among the values of a source.
func appendAddresses(addresses []localcontent.Address, v value.Value) []localcontent.Address {
	switch v := v.(type) {
	case value.Array:
		for _, alternative := range v {
			addresses = appendAddresses(addresses, alternative)
		}
	case value.Sensitive:
		return appendAddresses(addresses, v.Unwrap())
	case value.Binary:
		return appendAddresses(addresses, value.String(v))
	case value.String:
		if address := localcontent.ParseAddress(string(v)); address.IsPuppet() {
			return append(addresses, address)
		}
	}
	return addresses
}

// list returns the listing that is cached under a key. If there is none, it calls fill to make one.
func (d *deployment) list(ctx context.Context, digests *digests, key string, fill func(*lister)) (*listing, error) {
	unlock, err := d.listingLocks.Lock(ctx, key)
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
	l.packSmallFiles()
	if !l.hadTransientError {
		d.listings.Store(key, l.listing)
		d.cachedBytes.Add(int64(bytesPerLookup + len(key)))
	}
	return l.listing, nil
}

// lister makes a listing. It opens everything through an [os.Root], so no path or link can leave its module or mount.
type lister struct {
	*listing
	ctx     context.Context
	digests *digests
	// hadTransientError is set after an error that may pass, such as too many open files. The listing is then not
	// cached.
	hadTransientError bool
}

// addSource finds the file behind the path of a puppet: address, and adds it. A path that names nothing is left out.
func (l *lister) addSource(mounts localcontent.Mounts, moduleDirs map[string]string, name, node string) {
	place, err := mounts.Locate(name, node, func(module string) (string, bool) {
		dir, found := moduleDirs[module]
		return dir, found
	})
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		l.fail(name, "", err)
	default:
		l.add(place.Root, name, place.File)
	}
}

// add describes a file of a module or a mount, and all below it, under a name.
func (l *lister) add(moduleDir, name, file string) {
	root, err := os.OpenRoot(moduleDir)
	if err != nil {
		l.fail(name, "", err)
		return
	}
	defer func() { _ = root.Close() }()
	l.walk(root, name, file, nil)
}

// fail lists a file with the error that keeps it from being served.
func (l *lister) fail(name, link string, err error) {
	l.found[name] = api.Source{Link: link, Error: reason(err)}
	if _, fromSystem := errors.AsType[syscall.Errno](err); fromSystem && !errors.Is(err, fs.ErrNotExist) {
		l.hadTransientError = true
	}
}

// walk describes a file of a module under a name. The ancestors are the folders that led to it.
func (l *lister) walk(root *os.Root, name, file string, ancestors []fs.FileInfo) {
	info, err := root.Lstat(file)
	isMissing := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
	// The caller reports a listing that is too large, or a context that has ended.
	if isMissing || len(l.found) > maxSources || l.ctx.Err() != nil {
		return
	}
	var source api.Source
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		if source.Link, err = root.Readlink(file); err == nil {
			info, err = root.Stat(file)
		}
	}
	isThisFolder := func(ancestor fs.FileInfo) bool { return os.SameFile(ancestor, info) }
	switch {
	case err != nil:
	// The error is recorded below.
	case info.Mode().IsRegular():
		if source.Content, err = l.digests.of(l.ctx, root, file); err == nil {
			location := moduleFile{moduleDir: root.Name(), name: file}
			l.addOrigin(origin{moduleFile: location, Ref: source.Content})
		}
	case !info.IsDir():
		err = errors.New("it is not a file, a folder or a link")
	case slices.ContainsFunc(ancestors, isThisFolder):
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

// addOrigin records a file as the origin of its content. If several files have the same content, the first by path is kept. So the packs do
// not depend on the order of listing.
func (l *lister) addOrigin(file origin) {
	known, isKnown := l.origins[file.SHA256]
	if !isKnown || comparePaths(file, known) < 0 {
		l.origins[file.SHA256] = file
	}
}

func comparePaths(a, b origin) int {
	return cmp.Or(strings.Compare(a.moduleDir, b.moduleDir), strings.Compare(a.name, b.name))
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
