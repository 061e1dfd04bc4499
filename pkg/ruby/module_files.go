package ruby

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/internal/node/localcontent"
	"github.com/bunraku-project/bunraku/internal/text/rawtext"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// moduleFiles keeps local copies of the puppet:/// files that providers ask for, until the run ends.
type moduleFiles struct {
	// parent is where the folder is made. If it is empty, that is the system's folder for temporary files.
	parent string
	dir    string
	copies map[localcontent.Address]string
}

// copy returns the path of a copy of the file or folder at an address, or undef if there is none.
func (m *moduleFiles) copy(ctx context.Context, host *resource.Host, address string) (value.Value, error) {
	// Modules also ask for "modules/NAME/PATH", with no scheme.
	if !strings.HasPrefix(address, "puppet:") {
		address = "puppet:///" + address
	}
	parsed := localcontent.ParseAddress(address)
	name := parsed.Name()
	request := resource.FileRequest{Checksum: "sha256", Permissions: "use", Depth: math.MaxInt}
	source := host.ContentAt(parsed.Server, request)
	if source == nil && parsed.Server != "" {
		return nil, fmt.Errorf("%s: this run can reach no other file server", address)
	}
	if !rawtext.IsValidPath(name) || source == nil {
		return value.Undef{}, nil
	}
	if known, found := m.copies[parsed]; found {
		return value.String(known), nil
	}
	if m.dir == "" {
		dir, err := os.MkdirTemp(m.parent, "files-")
		if err != nil {
			return nil, err
		}
		m.dir = dir
		m.copies = map[localcontent.Address]string{}
	}
	folder, err := os.MkdirTemp(m.dir, "")
	if err != nil {
		return nil, err
	}
	target := filepath.Join(folder, path.Base(name))
	const followLink = true
	err = copyTree(ctx, source, name, target, followLink)
	if errors.Is(err, fs.ErrNotExist) {
		return value.Undef{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	m.copies[parsed] = target
	return value.String(target), nil
}

// copyTree copies a file or a folder. With follow, a link at the top is followed. Links within a folder are copied as links.
func copyTree(ctx context.Context, source resource.ContentSource, name, target string, follow bool) error {
	info, err := source.Stat(ctx, name, follow)
	switch {
	case err != nil:
		return err
	case info.Mode&fs.ModeSymlink != 0:
		return os.Symlink(info.Target, target)
	case !info.Mode.IsDir():
		return copyFile(ctx, source, name, target, info.Mode.Perm())
	}
	entries, err := source.List(ctx, name)
	if err != nil {
		return err
	}
	if err := os.Mkdir(target, info.Mode.Perm()|0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		if !filepath.IsLocal(entry) || filepath.Base(entry) != entry {
			return fmt.Errorf("%s has an entry named %q", name, entry)
		}
		if err := copyTree(ctx, source, name+"/"+entry, filepath.Join(target, entry), false); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(ctx context.Context, source resource.ContentSource, name, target string, mode fs.FileMode) error {
	content, err := source.Open(ctx, name)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

func (m *moduleFiles) remove() error {
	if m.dir == "" {
		return nil
	}
	return os.RemoveAll(m.dir)
}
