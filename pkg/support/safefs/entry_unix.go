//go:build unix

package safefs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// call makes a system call about the entry, and repeats it if a signal interrupts it.
func (e *Entry) call(operation string, syscall func() error) error {
	err := syscall()
	for errors.Is(err, unix.EINTR) {
		err = syscall()
	}
	if err != nil {
		return &fs.PathError{Op: operation, Path: e.path, Err: err}
	}
	return nil
}

func (e *Entry) open(flags int) (fd int, err error) {
	err = e.call("open", func() error {
		fd, err = unix.Openat(e.dir, e.name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
		return err
	})
	return fd, err
}

// Stat describes the entry itself, even if it is a link.
func (e *Entry) Stat() (Info, error) {
	var stat unix.Stat_t
	err := e.call("stat", func() error { return unix.Fstatat(e.dir, e.name, &stat, unix.AT_SYMLINK_NOFOLLOW) })
	if err != nil {
		return Info{}, err
	}
	info := Info{
		Access:   Access{UID: int(stat.Uid), GID: int(stat.Gid), Mode: int(stat.Mode & 0o7777)},
		Size:     stat.Size,
		Inode:    stat.Ino,
		Accessed: time.Unix(stat.Atim.Unix()),
		Modified: time.Unix(stat.Mtim.Unix()),
		Changed:  time.Unix(stat.Ctim.Unix()),
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		info.Kind = File
	case unix.S_IFDIR:
		info.Kind = Directory
	case unix.S_IFLNK:
		info.Kind = Link
	case unix.S_IFIFO:
		info.Kind = FIFO
	case unix.S_IFSOCK:
		info.Kind = Socket
	case unix.S_IFCHR:
		info.Kind = CharacterDevice
	default:
		info.Kind = BlockDevice
	}
	return info, nil
}

// Peek is Stat in one system call. It follows any link on the way, and so serves
// only to tell whether something has changed, never to decide what to read or write.
func Peek(path string) (Info, error) {
	return (&Entry{dir: unix.AT_FDCWD, name: path, path: path}).Stat()
}

// Open opens a regular file for reading. It does not hang on a FIFO.
func (e *Entry) Open() (io.ReadSeekCloser, error) {
	fd, err := e.open(unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY)
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	err = e.call("stat", func() error { return unix.Fstat(fd, &stat) })
	if err == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		err = fmt.Errorf("%s is not a regular file", e.path)
	}
	if err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return &reader{entry: e, fd: fd}, nil
}

// reader is an open file. It avoids os.File, which costs as much to set up as a small file does to read.
type reader struct {
	entry *Entry
	fd    int
}

func (r *reader) Read(data []byte) (length int, err error) {
	err = r.entry.call("read", func() error {
		length, err = unix.Read(r.fd, data)
		return err
	})
	if err == nil && length == 0 && len(data) > 0 {
		err = io.EOF
	}
	return max(length, 0), err
}

func (r *reader) Seek(offset int64, whence int) (int64, error) {
	return unix.Seek(r.fd, offset, whence)
}

func (r *reader) Close() error {
	fd := r.fd
	// A second call must not close another file that has since been given the same descriptor.
	r.fd = -1
	return unix.Close(fd)
}

// Readlink returns where a link points.
func (e *Entry) Readlink() (string, error) {
	target := make([]byte, unix.PathMax)
	length := 0
	err := e.call("readlink", func() (err error) {
		length, err = unix.Readlinkat(e.dir, e.name, target)
		return err
	})
	if err != nil {
		return "", err
	}
	return string(target[:length]), nil
}

// List returns the sorted names in a directory.
func (e *Entry) List() ([]string, error) {
	fd, err := e.open(unix.O_RDONLY | unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(fd), e.path)
	names, err := dir.Readdirnames(0)
	slices.Sort(names)
	return names, errors.Join(err, dir.Close())
}

// Remove removes anything but a directory that is not empty.
func (e *Entry) Remove() error {
	flags := 0
	if info, err := e.Stat(); err == nil && info.Kind == Directory {
		flags = unix.AT_REMOVEDIR
	}
	return e.call("remove", func() error { return unix.Unlinkat(e.dir, e.name, flags) })
}

// SetAccess changes the owner, group and mode of the entry itself. At no moment does it give anyone a right that neither the old access nor
// the new one gives. A link has no mode.
func (e *Entry) SetAccess(access Access) error {
	info, err := e.Stat()
	if err != nil {
		return err
	}
	setMode := func(mode int) error {
		if access.Mode == Keep || info.Kind == Link {
			return nil
		}
		return e.call("chmod", func() error { return chmodNoFollow(e.dir, e.name, uint32(mode)) })
	}
	if access.Reassigns(info.Access) {
		// While the owner changes, the entry has only the rights that the old mode and the new have in common.
		if err := setMode(info.Mode & access.Mode); err != nil {
			return err
		}
		err := e.call("chown", func() error {
			return unix.Fchownat(e.dir, e.name, access.UID, access.GID, unix.AT_SYMLINK_NOFOLLOW)
		})
		if err != nil {
			return errors.Join(err, setMode(info.Mode))
		}
	} else if access.Mode == info.Mode {
		return nil
	}
	// The mode comes last, because chown clears the set-id bits.
	return setMode(access.Mode)
}

// Mkdir makes a directory. Without a mode it has 0755, whatever the umask, and any set-gid bit that it inherits.
func (e *Entry) Mkdir(access Access) error {
	initial := uint32(0o700)
	if access.Mode == Keep {
		initial = 0o755
	}
	if err := e.call("mkdir", func() error { return unix.Mkdirat(e.dir, e.name, initial) }); err != nil {
		return err
	}
	info, err := e.Stat()
	if err != nil {
		return err
	}
	if info.Kind != Directory {
		return fmt.Errorf("%s was replaced as soon as it was made", e.path)
	}
	if access.Mode == Keep {
		access.Mode = info.Mode | 0o755
	}
	if err := e.SetAccess(access); err != nil {
		return errors.Join(err, e.Remove())
	}
	return nil
}
