//go:build unix

package safefs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	mostLinks = 40
	// holdFlags open a directory only to name things in it.
	holdFlags = searchOnly | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
)

// Locate opens the directory that holds an absolute path. With follow, a link
// at the path itself is resolved too. The caller closes the entry.
func Locate(path string, follow bool) (*Entry, error) {
	if !filepath.IsAbs(path) {
		return nil, fmt.Errorf("%s is not an absolute path", path)
	}
	path = filepath.Clean(path)
	w := &walker{}
	if parent, name := filepath.Split(path); name != "" {
		if dir, err := openWithoutLinks(parent); err == nil {
			w.Entry = Entry{dir, name, path}
		}
	}
	var err error
	if w.path == "" {
		w.Entry = Entry{unix.AT_FDCWD, "/", "/"}
		err = w.walk(path)
	}
	if err == nil && follow {
		err = w.follow()
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return &w.Entry, nil
}

// walker is an entry that moves along a path.
type walker struct {
	Entry
	links int
}

// walk goes down path from the current entry, and stops at its last name without following it.
func (w *walker) walk(path string) error {
	for name := range strings.SplitSeq(path, "/") {
		if name == "" {
			continue
		}
		if err := w.follow(); err != nil {
			return err
		}
		child, err := w.Child(name)
		if err != nil {
			return err
		}
		w.Close()
		w.Entry = *child
	}
	return nil
}

// follow moves to where the current entry leads, if it is a link that can be trusted.
func (w *walker) follow() error {
	info, err := w.Stat()
	if err != nil || info.Kind != Link {
		return ignoreMissing(err)
	}
	link := w.path
	w.links++
	if w.links > mostLinks {
		return &fs.PathError{Op: "follow", Path: link, Err: unix.ELOOP}
	}
	target, err := w.Readlink()
	if err != nil {
		return err
	}
	planter, err := w.planter(info)
	if err != nil {
		return err
	}
	if filepath.IsAbs(target) {
		w.Close()
		w.Entry = Entry{unix.AT_FDCWD, "/", "/"}
	} else {
		w.name, w.path = ".", filepath.Dir(link)
	}
	if err = w.walk(target); err == nil {
		err = w.follow()
	}
	if err != nil || planter == Keep {
		return err
	}
	return w.checkPlanted(link, planter)
}

// planter returns the unprivileged user who may have made the link that was just read, or Keep.
func (w *walker) planter(link Info) (int, error) {
	trusted := func(uid int) bool { return uid == 0 || uid == os.Geteuid() }
	dir, err := w.sibling(".").Stat()
	if err != nil || trusted(dir.UID) && dir.Mode&0o022 == 0 {
		return Keep, err
	}
	// Others can write here, so the link may have been swapped while it was being read.
	again, err := w.Stat()
	if err == nil && (again.Access != link.Access || !again.Changed.Equal(link.Changed)) {
		err = fmt.Errorf("the link %s changed while it was being read", w.path)
	}
	if trusted(link.UID) {
		return Keep, err
	}
	return link.UID, err
}

// checkPlanted accepts a destination that the planter owns or, if it is missing, could create.
func (w *walker) checkPlanted(link string, planter int) error {
	destination, err := w.Stat()
	if errors.Is(err, fs.ErrNotExist) {
		destination, err = w.sibling(".").Stat()
	}
	if err != nil || destination.UID == planter {
		return err
	}
	return fmt.Errorf("the link %s is not followed: user %d may have planted it, and does not own %s", link, planter, w.path)
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Child returns an entry in the directory. The caller closes it.
func (e *Entry) Child(name string) (*Entry, error) {
	dir, err := e.open(holdFlags)
	if err != nil {
		return nil, err
	}
	return &Entry{dir, name, filepath.Join(e.path, name)}, nil
}

// sibling shares the directory of e, and so is not closed.
func (e *Entry) sibling(name string) *Entry {
	return &Entry{e.dir, name, filepath.Join(filepath.Dir(e.path), name)}
}

// Close releases the directory.
func (e *Entry) Close() {
	if e.dir != unix.AT_FDCWD {
		_ = unix.Close(e.dir)
	}
}
