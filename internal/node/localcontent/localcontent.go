// Package localcontent serves the files of this machine's modules as sources to copy from.
package localcontent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bunraku-project/bunraku/pkg/resource"
)

// ParseAddress splits an address such as puppet://server/modules/ntp/ntp.conf into
// its scheme, in lower case, and its cleaned path, which is empty unless it is
// absolute. As in Puppet, "%" is no escape.
func ParseAddress(address string) (scheme, cleaned string) {
	scheme, rest, _ := strings.Cut(address, ":")
	if server, hasServer := strings.CutPrefix(rest, "//"); hasServer {
		_, rest, _ = strings.Cut(server, "/")
		rest = "/" + rest
	}
	if path.IsAbs(rest) {
		cleaned = path.Clean(rest)
	}
	return strings.ToLower(scheme), cleaned
}

// Source is a [resource.ContentSource]. It gives the file behind a path.
type Source func(path string) (string, error)

// Modules serves modules/NAME/PATH from the folder "files" of each module.
func Modules(moduleDir func(name string) (string, bool)) Source {
	return func(path string) (string, error) {
		mount, rest, _ := strings.Cut(path, "/")
		if mount != "modules" {
			return "", fmt.Errorf("only puppet:///modules is served here, not puppet:///%s: %w", mount, fs.ErrNotExist)
		}
		name, rest, _ := strings.Cut(rest, "/")
		dir, found := moduleDir(name)
		if !found || rest != "" && !filepath.IsLocal(rest) {
			return "", fs.ErrNotExist
		}
		return filepath.Join(dir, "files", rest), nil
	}
}

// Stat implements [resource.ContentSource]. It leaves the digest to those who need it.
func (s Source) Stat(_ context.Context, path string, follow bool) (resource.ContentInfo, error) {
	file, err := s(path)
	if err != nil {
		return resource.ContentInfo{}, err
	}
	stat := os.Lstat
	if follow {
		stat = os.Stat
	}
	found, err := stat(file)
	if errors.Is(err, syscall.ENOTDIR) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return resource.ContentInfo{}, err
	}
	info := resource.ContentInfo{Mode: found.Mode(), Modified: found.ModTime()}
	info.UID, info.GID = Owner(found)
	if info.Mode.Type() == fs.ModeSymlink {
		info.Target, err = os.Readlink(file)
	}
	return info, err
}

// List implements [resource.ContentSource].
func (s Source) List(_ context.Context, path string) ([]string, error) {
	dir, err := s(path)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// Open implements [resource.ContentSource].
func (s Source) Open(_ context.Context, path string) (io.ReadCloser, error) {
	file, err := s(path)
	if err != nil {
		return nil, err
	}
	return os.Open(file)
}
