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
	// maxLinks limits how many links one path may lead through, so that a loop of links ends.
	maxLinks = 40
	// holdFlags open a directory for use as the base of calls such as openat.
	// They refuse a link, because the walker has to check each link itself.
	holdFlags = searchOnly | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	// noSuspect stands in for a user ID when a link needs no further check.
	noSuspect = -1
)

// Locate opens the parent directory of an absolute path, and returns the path's entry in it.
// Links among the parents are resolved. If follow is true, so is a link at the path itself.
// The caller closes the entry.
func Locate(path string, follow bool) (*Entry, error) {
	if !filepath.IsAbs(path) {
		return nil, fmt.Errorf("%s is not an absolute path", path)
	}
	path = filepath.Clean(path)
	w := &walker{}
	// Most paths have no link among their parents, and Linux can open those in one call.
	if parent, name := filepath.Split(path); name != "" {
		if dir, err := openWithoutLinks(parent); err == nil {
			w.Entry = Entry{dir: dir, name: name, path: path}
		}
	}
	var err error
	if w.path == "" {
		// The shortcut did not work, so go down from the root one name at a time.
		w.Entry = rootEntry()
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

// rootEntry returns the entry for "/". Its name is absolute, so it needs no open directory.
func rootEntry() Entry {
	return Entry{dir: unix.AT_FDCWD, name: "/", path: "/"}
}

// walker resolves a path one name at a time. Its Entry is the place that it has reached.
type walker struct {
	Entry
	linksFollowed int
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

// follow moves to the target of the current entry if the entry is a link, and otherwise stays. It fails if another user may have made the
// link to redirect us to a file that is not theirs.
func (w *walker) follow() error {
	info, err := w.Stat()
	if err != nil || info.Kind != Link {
		return ignoreMissing(err)
	}
	link := w.path
	w.linksFollowed++
	if w.linksFollowed > maxLinks {
		return &fs.PathError{Op: "follow", Path: link, Err: unix.ELOOP}
	}
	target, err := w.Readlink()
	if err != nil {
		return err
	}
	suspect, err := w.suspectOwner(info)
	if err != nil {
		return err
	}
	if filepath.IsAbs(target) {
		w.Close()
		w.Entry = rootEntry()
	} else {
		// A relative target starts from the directory that contains the link.
		w.name = "."
		w.path = filepath.Dir(link)
	}
	if err := w.walk(target); err != nil {
		return err
	}
	if err := w.follow(); err != nil {
		return err
	}
	if suspect == noSuspect {
		return nil
	}
	return w.checkTargetOwner(link, suspect)
}

// suspectOwner returns the owner of the link that was just read, if the link may be a trap. It returns
// noSuspect if root or our own user owns the link, or if only they can write to its directory.
func (w *walker) suspectOwner(link Info) (int, error) {
	trusted := func(uid int) bool { return uid == 0 || uid == os.Geteuid() }
	dir, err := w.sibling(".").Stat()
	if err != nil {
		return noSuspect, err
	}
	const groupOrOtherWrite = 0o022
	if trusted(dir.UID) && dir.Mode&groupOrOtherWrite == 0 {
		return noSuspect, nil
	}
	// Others can write here, so the link may have been swapped while it was being read.
	again, err := w.Stat()
	if err == nil && (again.Access != link.Access || !again.Changed.Equal(link.Changed)) {
		err = fmt.Errorf("the link %s changed while it was being read", w.path)
	}
	if trusted(link.UID) {
		return noSuspect, err
	}
	return link.UID, err
}

// checkTargetOwner fails unless the suspect owns the target that the walker has reached or, if the target is missing, its directory. Such a
// link is harmless: the suspect could change the target anyway.
func (w *walker) checkTargetOwner(link string, suspect int) error {
	destination, err := w.Stat()
	if errors.Is(err, fs.ErrNotExist) {
		destination, err = w.sibling(".").Stat()
	}
	if err != nil || destination.UID == suspect {
		return err
	}
	return fmt.Errorf("the link %s is not followed: user %d may have planted it, and does not own %s", link, suspect, w.path)
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Child opens e, which must be a directory, and returns the entry of that name in it.
// The caller closes the new entry.
func (e *Entry) Child(name string) (*Entry, error) {
	dir, err := e.open(holdFlags)
	if err != nil {
		return nil, err
	}
	return &Entry{dir: dir, name: name, path: filepath.Join(e.path, name)}, nil
}

// sibling returns another entry in the directory that contains e; "." gives that directory itself.
// It shares e's file descriptor, so the caller must not close it.
func (e *Entry) sibling(name string) *Entry {
	return &Entry{dir: e.dir, name: name, path: filepath.Join(filepath.Dir(e.path), name)}
}

// Close releases the directory.
func (e *Entry) Close() {
	if e.dir != unix.AT_FDCWD {
		_ = unix.Close(e.dir)
	}
}
