// Package localcontent finds the files that puppet:/// addresses name on this machine, in modules and in the mounts
// of fileserver.conf, and serves them as sources to copy from.
package localcontent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Source is a [resource.ContentSource]. It gives the file behind a path.
type Source func(path string) (string, error)

// Serve serves the modules of this machine, and the mounts that a node with some certname has. The function mounts
// is called only for an address that needs it.
func Serve(moduleDir func(name string) (string, bool), mounts func() (Mounts, error), certname string) Source {
	return func(name string) (string, error) {
		var known Mounts
		mount, _, _ := strings.Cut(name, "/")
		if ModuleFolder(mount) == "" {
			var err error
			known, err = mounts()
			if err != nil {
				return "", err
			}
		}
		place, err := known.Locate(name, certname, moduleDir)
		if errors.Is(err, ErrNoMount) {
			// Code that is written for a server often names such a mount before a module's file, and `puppet apply` then
			// goes on to the module's file.
			return "", fmt.Errorf("%w: %w", err, fs.ErrNotExist)
		}
		return filepath.Join(place.Root, place.File), err
	}
}

// Stat implements [resource.ContentSource]. It leaves the digest for the caller to compute if it needs one.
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
