// Package safefs reads and changes the files that a manifest names, as root,
// in directories that other users may control.
//
// [Locate] resolves a path once, to an open directory and a name. Every later
// call is relative to that directory and follows no link, so nothing can be
// swapped in meanwhile. On the way, a link that an unprivileged user could have
// planted is followed only if it leads to something that the same user owns.
//
// [Entry.Replace] is the one way to write: the new file is complete, on the
// disk, and has its owner, mode and extended attributes before it takes the name.
//
// On Windows the directory is held open, calls go by its path, and a link is followed
// only if it belongs to an administrator or to this process.
package safefs

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

// Keep stands for an owner, group or mode that is not to be changed.
const Keep = -1

// These are the values of the argument follow, which says whether a link at the end of a path stands for its target.
const (
	Follow   = true
	NoFollow = false
)

// Entry is a name in an open directory. Nothing need exist under the name.
type Entry struct {
	dir  int
	name string
	path string
}

// Path returns the path by which the entry was found, with any links in it resolved.
func (e *Entry) Path() string { return e.path }

// Kind is a kind of file, under Puppet's name for it.
type Kind string

// The kinds of file.
const (
	File            Kind = "file"
	Directory       Kind = "directory"
	Link            Kind = "link"
	FIFO            Kind = "fifo"
	Socket          Kind = "socket"
	CharacterDevice Kind = "characterSpecial"
	BlockDevice     Kind = "blockSpecial"
)

// Access says who owns a file and what its permissions are. Any field may be [Keep].
type Access struct {
	UID, GID int
	// Mode has the twelve bits that chmod takes.
	Mode int
}

// KeepAccess returns an Access that changes nothing.
func KeepAccess() Access { return Access{UID: Keep, GID: Keep, Mode: Keep} }

// Reassigns reports whether a gives a file another owner or group than it has.
func (a Access) Reassigns(old Access) bool {
	return a.UID != Keep && a.UID != old.UID || a.GID != Keep && a.GID != old.GID
}

// Info describes a file.
type Info struct {
	Kind Kind
	Access
	Size                        int64
	Inode                       uint64
	Accessed, Modified, Changed time.Time
}

// Replacement is a file to be written.
type Replacement struct {
	// Access overrides the owner, group and mode of the regular file that is being replaced. Without either, the file belongs to this
	// process and has mode 0644.
	Access Access
	// Security, on Windows, overrides the security of the file that is being replaced, or the security that a new file would inherit.
	Security *winacl.Wanted
	Write    func(w io.Writer) error
	// Modified, if set, becomes the file's time.
	Modified time.Time
	// Approve, if set, is given the path of the finished temporary file. If it returns an error, the old file stays.
	Approve func(path string) error
}

// IsMissing reports whether err says that there is nothing at a path.
func IsMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Stat describes the file at path. With follow, it describes the target of a link at path.
func Stat(path string, follow bool) (Info, error) {
	entry, err := Locate(path, follow)
	if err != nil {
		return Info{}, err
	}
	defer entry.Close()
	return entry.Stat()
}

// List returns the sorted names in the directory at path, and none if there is no directory.
func List(path string, follow bool) ([]string, error) {
	entry, err := Locate(path, follow)
	var names []string
	if err == nil {
		defer entry.Close()
		var info Info
		info, err = entry.Stat()
		if err == nil && info.Kind == Directory {
			names, err = entry.List()
		}
	}
	if IsMissing(err) {
		return nil, nil
	}
	return names, err
}

// Each visits the entries of the directory, in order.
func (e *Entry) Each(visit func(child *Entry, name string) error) error {
	names, err := e.List()
	for i := 0; i < len(names) && err == nil; i++ {
		var child *Entry
		child, err = e.Child(names[i])
		if err == nil {
			err = visit(child, names[i])
			child.Close()
		}
	}
	return err
}

// RemoveAll removes the entry and, following no link, all that is below it.
func (e *Entry) RemoveAll() error {
	info, err := e.Stat()
	if err == nil && info.Kind == Directory {
		err = e.Each(func(child *Entry, _ string) error { return child.RemoveAll() })
	}
	if err == nil {
		err = e.Remove()
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Resolve returns path with its links resolved as by [Locate], as far as its directories exist.
func Resolve(path string, follow bool) string {
	entry, err := Locate(path, follow)
	if err == nil {
		defer entry.Close()
		return entry.Path()
	}
	path = filepath.Clean(path)
	if IsMissing(err) && filepath.Dir(path) != path {
		parent := Resolve(filepath.Dir(path), Follow)
		return filepath.Join(parent, filepath.Base(path))
	}
	return path
}

// Folder locates many paths in a row. It keeps the last directory open, so that
// consecutive paths in one directory open it only once.
type Folder struct {
	// last is the latest entry. dir is its directory as the caller spelled it, before links were resolved.
	last *Entry
	dir  string
}

// Locate is [Locate] without following. The entry lasts until the next call, and is not to be closed.
func (f *Folder) Locate(path string) (*Entry, error) {
	dir, name := filepath.Split(filepath.Clean(path))
	// The open directory is used again only if no link led to it, and so its path is as the caller spelled it.
	isSameDir := f.last != nil && dir == f.dir && f.last.path == dir+f.last.name
	if isSameDir && name != "" {
		f.last.name = name
		f.last.path = dir + name
		return f.last, nil
	}
	f.Close()
	entry, err := Locate(path, NoFollow)
	f.last = entry
	f.dir = dir
	return entry, err
}

// Close releases the directory.
func (f *Folder) Close() {
	if f.last != nil {
		f.last.Close()
		f.last = nil
	}
}

// IsPublic reports whether anyone can read a file, and reach it.
func IsPublic(path string, info Info) bool {
	const (
		othersMayRead   = 0o004
		othersMaySearch = 0o001
	)
	public := info.Mode&othersMayRead != 0
	for dir := filepath.Dir(path); public && dir != path; path, dir = dir, filepath.Dir(dir) {
		above, err := Stat(dir, Follow)
		public = err == nil && above.Mode&othersMaySearch != 0
	}
	return public
}
