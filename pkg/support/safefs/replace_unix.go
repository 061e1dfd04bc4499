//go:build unix

package safefs

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// temporary returns an entry with a new random name in the directory of e.
func (e *Entry) temporary() *Entry { return e.hidden(rand.Text()[:12]) }

// hidden returns the entry ".NAME.MARK~" in the directory of e. Programs that load
// every file of a conf.d folder pass over such names.
func (e *Entry) hidden(mark string) *Entry {
	// The whole name must fit in the 255 bytes that file systems allow.
	const longestStem = 200
	stem := strings.ToValidUTF8(e.name[:min(len(e.name), longestStem)], "")
	return e.sibling("." + stem + "." + mark + "~")
}

// lockUnnamed locks the unnamed file at fd, so that other processes can tell it from one that a killed process left behind. The
// lock is on a read-only descriptor of its own, because a validator cannot execute a file that is open for writing.
func lockUnnamed(fd int) (release func(), isLocked bool) {
	reading, err := reopenUnnamed(fd)
	if err != nil {
		return func() {}, false
	}
	release = func() { _ = unix.Close(reading) }
	err = unix.Flock(reading, unix.LOCK_SH|unix.LOCK_NB)
	return release, err == nil
}

// takeOver gives the name of e to the unnamed file at fd, and reports whether it could. It removes a
// file that already has the name, unless a living process has that file locked.
func (e *Entry) takeOver(fd int) bool {
	if err := nameUnnamed(fd, e.dir, e.name); err == nil {
		return true
	}
	if info, err := e.Stat(); err != nil || info.Kind != File {
		return false
	}
	leftover, err := e.open(unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(leftover) }()
	if err := unix.Flock(leftover, unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return false
	}
	var locked unix.Stat_t
	if err := unix.Fstat(leftover, &locked); err != nil {
		return false
	}
	// The name must still belong to the file that was locked: its writer may have finished meanwhile, and another begun.
	info, err := e.Stat()
	if err != nil || info.Inode != locked.Ino {
		return false
	}
	if err := e.Remove(); err != nil {
		return false
	}
	err = nameUnnamed(fd, e.dir, e.name)
	return err == nil
}

// commit renames a finished temporary file to e. If err is set or the rename fails, it removes the temporary file.
func (e *Entry) commit(temporary *Entry, err error) error {
	if err == nil {
		err = e.call("replace", func() error { return unix.Renameat(e.dir, temporary.name, e.dir, e.name) })
		// A rename fails with EBUSY if e is a mount point.
		if errors.Is(err, unix.EBUSY) && e.isFile() && temporary.isFile() {
			err = e.overwrite(temporary)
			return errors.Join(err, temporary.Remove())
		}
	}
	if err != nil {
		_ = temporary.Remove()
	}
	return err
}

// Symlink puts a link in place of anything but a directory, in one step.
func (e *Entry) Symlink(target string, access Access) error {
	temporary := e.temporary()
	if err := e.call("symlink", func() error { return unix.Symlinkat(target, e.dir, temporary.name) }); err != nil {
		return err
	}
	access.Mode = Keep
	err := temporary.SetAccess(access)
	return e.commit(temporary, err)
}

// Replace puts a regular file in place of anything but a directory, in one step.
// A file that is a mount point cannot be replaced, and is overwritten with the finished content.
func (e *Entry) Replace(r Replacement) error {
	temporary := e.temporary()
	// A file without a name is safe from readers, and leaves nothing behind if the process is killed.
	fd, unnamed := createUnnamed(e.dir)
	isLocked := false
	if unnamed {
		var release func()
		release, isLocked = lockUnnamed(fd)
		defer release()
	} else {
		var err error
		if fd, err = temporary.open(unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL); err != nil {
			return &fs.PathError{Op: "create", Path: e.path, Err: errors.Unwrap(err)}
		}
	}
	file := os.NewFile(uintptr(fd), e.path)
	err := r.Write(file)
	if err == nil {
		err = e.setMetadata(fd, r.Access)
	}
	if err == nil && !r.Modified.IsZero() {
		instant := unix.NsecToTimeval(r.Modified.UnixNano())
		err = e.call("set the time of", func() error { return unix.Futimes(fd, []unix.Timeval{instant, instant}) })
	}
	if err == nil {
		err = file.Sync()
	}
	// The file needs a name before it can be approved and renamed. Always using the
	// same name cleans up any file that a killed run left.
	usual := e.hidden("bunraku")
	hasUsualName := false
	if err == nil && isLocked {
		hasUsualName = usual.takeOver(fd)
	}
	if hasUsualName {
		temporary = usual
	} else if err == nil && unnamed {
		err = e.call("create", func() error { return nameUnnamed(fd, e.dir, temporary.name) })
	}
	err = errors.Join(err, file.Close())
	if err == nil && r.Approve != nil {
		err = r.Approve(temporary.path)
	}
	return e.commit(temporary, err)
}

// setMetadata gives the new file at fd the wanted owner, group and mode. Any of these that is not given, and the extended attributes, come
// from the file that it replaces.
func (e *Entry) setMetadata(fd int, wanted Access) error {
	old, err := e.Stat()
	if err = ignoreMissing(err); err != nil {
		return err
	}
	mode := 0o644
	if old.Kind == File {
		// Only root can keep another's ownership. Anyone else takes the file over, as an editor would.
		err := e.call("keep the owner of", func() error { return unix.Fchown(fd, old.UID, old.GID) })
		if err != nil && os.Geteuid() == 0 {
			return err
		}
		mode = old.Mode
		if err != nil || wanted.Reassigns(old.Access) {
			mode &^= unix.S_ISUID | unix.S_ISGID
		}
	}
	if wanted.Mode != Keep {
		mode = wanted.Mode
	}
	if wanted.UID != Keep || wanted.GID != Keep {
		if err := e.call("chown", func() error { return unix.Fchown(fd, wanted.UID, wanted.GID) }); err != nil {
			return err
		}
	}
	if old.Kind == File {
		if err := e.copyAttributes(fd); err != nil {
			return err
		}
	}
	return e.call("chmod", func() error { return unix.Fchmod(fd, uint32(mode)) })
}

// copyAttributes copies the extended attributes of e, which hold its ACL and its SELinux label.
func (e *Entry) copyAttributes(to int) error {
	const (
		accessACL = "system.posix_acl_access"
		// Linux allows no more than this for one attribute, or for the list of their names.
		largest = 64 << 10
	)
	// An attribute that the system does not support, or allows only to root, cannot be kept.
	unlessDenied := func(err error) error {
		if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0 {
			return nil
		}
		return err
	}
	from, err := e.open(unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY)
	if err != nil {
		return unlessDenied(err)
	}
	defer func() { _ = unix.Close(from) }()
	// The new file may have inherited an ACL that the old one does not have.
	_ = unix.Fremovexattr(to, accessACL)
	return e.call("keep the extended attributes of", func() error {
		buffer := make([]byte, largest)
		length, err := unix.Flistxattr(from, buffer)
		if err != nil {
			return unlessDenied(err)
		}
		for name := range strings.SplitSeq(string(buffer[:length]), "\x00") {
			// IMA and EVM attributes are signatures of the old content, so they are not copied.
			if name == "" || name == "security.ima" || name == "security.evm" {
				continue
			}
			length, err = unix.Fgetxattr(from, name, buffer)
			if err == nil {
				err = unix.Fsetxattr(to, name, buffer[:length], 0)
			}
			if err = unlessDenied(err); err != nil {
				return err
			}
		}
		return nil
	})
}
