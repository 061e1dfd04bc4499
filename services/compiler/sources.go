package compiler

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/blob"
	"github.com/bunraku-project/bunraku/internal/localcontent"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// maxSources bounds the files of one catalog, which links between folders could multiply.
const maxSources = 200_000

// sources finds what the puppet:/// addresses of one catalog stand for. It opens
// everything through an [os.Root], so no path or link can leave its module.
type sources struct {
	// moduleDirs holds each module's folder, by the module's name.
	moduleDirs map[string]string
	found      map[string]bus.Source
	// origins holds a file that has each digest.
	origins map[string]moduleFile
}

// moduleFile is a file by its path within a module's folder.
type moduleFile struct{ moduleDir, name string }

func newSources(moduleDirs map[string]string) *sources {
	return &sources{moduleDirs: moduleDirs, found: map[string]bus.Source{}, origins: map[string]moduleFile{}}
}

func findSources(c *catalog.Catalog, moduleDirs map[string]string) (*sources, error) {
	s := newSources(moduleDirs)
	for _, r := range c.Resources {
		if r.Kind == catalog.KindClass || r.Kind == catalog.KindDefined {
			continue
		}
		if source, ok := r.Parameters.Lookup("source"); ok {
			s.addValue(source)
		}
	}
	if len(s.found) > maxSources {
		return nil, fmt.Errorf("the catalog's puppet:/// sources hold more than %d files", maxSources)
	}
	return s, nil
}

func (s *sources) addValue(v value.Value) {
	switch v := v.(type) {
	case value.Array:
		for _, alternative := range v {
			s.addValue(alternative)
		}
	case value.Sensitive:
		s.addValue(v.Unwrap())
	case value.String:
		if scheme, name := localcontent.ParseAddress(string(v)); scheme == "puppet" && name != "" {
			s.add(name[1:])
		}
	}
}

// add finds a cleaned path such as modules/ntp/ntp.conf, and all below it.
func (s *sources) add(name string) {
	if _, done := s.found[name]; done {
		return
	}
	mount, rest, _ := strings.Cut(name, "/")
	if mount != "modules" {
		s.found[name] = bus.Source{Error: "only puppet:///modules is served"}
		return
	}
	module, rest, _ := strings.Cut(rest, "/")
	dir, ok := s.moduleDirs[module]
	if !ok {
		return
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		s.found[name] = bus.Source{Error: reason(err)}
		return
	}
	defer func() { _ = root.Close() }()
	s.walk(root, name, path.Join("files", rest), nil)
}

// walk describes a file of a module under a name. The ancestors are the folders that led to it.
func (s *sources) walk(root *os.Root, name, file string, ancestors []fs.FileInfo) {
	info, err := root.Lstat(file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || len(s.found) > maxSources {
		return
	}
	var source bus.Source
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		if source.Link, err = root.Readlink(file); err == nil {
			info, err = root.Stat(file)
		}
	}
	switch {
	case err != nil:
	case info.Mode().IsRegular():
		source.Content, err = s.digest(root, file)
	case !info.IsDir():
		err = errors.New("it is not a file, a folder or a link")
	case slices.ContainsFunc(ancestors, func(a fs.FileInfo) bool { return os.SameFile(a, info) }):
		err = errors.New("the link leads back to a folder that holds it")
	default:
		var entries []fs.DirEntry
		entries, err = fs.ReadDir(root.FS(), file)
		for _, entry := range entries {
			source.Entries = append(source.Entries, entry.Name())
			s.walk(root, name+"/"+entry.Name(), file+"/"+entry.Name(), append(ancestors, info))
		}
	}
	if err != nil {
		s.found[name] = bus.Source{Link: source.Link, Error: reason(err)}
		return
	}
	source.Mode, source.Modified = info.Mode(), info.ModTime()
	source.UID, source.GID = localcontent.Owner(info)
	s.found[name] = source
}

func (s *sources) digest(root *os.Root, name string) (blob.Ref, error) {
	file, err := root.Open(name)
	if err != nil {
		return blob.Ref{}, err
	}
	defer func() { _ = file.Close() }()
	ref, err := blob.Split(file, func(index int, _ []byte) error {
		if index >= bus.MaxTransfer/blob.ChunkSize {
			return fmt.Errorf("it is over the limit of %d MiB", bus.MaxTransfer>>20)
		}
		return nil
	})
	if err == nil {
		s.origins[ref.SHA256] = moduleFile{root.Name(), name}
	}
	return ref, err
}

// reason leaves out the server's own path, which is no business of a node's.
func reason(err error) string {
	if inPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = inPath.Err
	}
	return err.Error()
}
