package safefs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

const (
	shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	// Windows has no modes, so an [Info] gets one of these two, by whether the file inherits its access list.
	// That is enough to restore a file without opening it to more users than before.
	inheritingMode = 0o640
	protectedMode  = 0o600
	// busyTimeout is how long to wait for a file that another program has open, as a virus scanner has after each write.
	busyTimeout = time.Second
)

// call makes a system call about the entry. If access is denied, it tries again with the backup and
// restore privileges. If the file is in use, it keeps trying until busyTimeout.
func (e *Entry) call(operation string, syscall func() error) error {
	err := syscall()
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		err = winacl.Privileged(syscall)
	}
	start := time.Now()
	for errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		if time.Since(start) > busyTimeout {
			return fmt.Errorf("cannot %s %s, which another program has in use: %w", operation, e.path, err)
		}
		// There is no call that waits for a file to be free, so this polls.
		time.Sleep(busyTimeout / 20)
		err = winacl.Privileged(syscall)
	}
	if err != nil {
		return &fs.PathError{Op: operation, Path: e.path, Err: err}
	}
	return nil
}

func (e *Entry) open(access, share, disposition uint32) (file windows.Handle, err error) {
	// The first flag lets a directory be opened, and the second opens a link itself.
	const flags = windows.FILE_FLAG_BACKUP_SEMANTICS | windows.FILE_FLAG_OPEN_REPARSE_POINT
	err = e.call("open", func() error {
		file, err = windows.CreateFile(wide(e.path), access, share, nil, disposition, flags, 0)
		return err
	})
	return file, err
}

// attributes returns the file's attributes, or 0 if they cannot be read.
func (e *Entry) attributes() uint32 {
	attributes, err := windows.GetFileAttributes(wide(e.path))
	if err != nil {
		return 0
	}
	return attributes
}

func describe(file windows.Handle) (Info, error) {
	var found windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(file, &found); err != nil {
		return Info{}, err
	}
	instant := func(t windows.Filetime) time.Time { return time.Unix(0, t.Nanoseconds()) }
	info := Info{
		Kind:     File,
		Size:     int64(found.FileSizeHigh)<<32 | int64(found.FileSizeLow),
		Inode:    uint64(found.FileIndexHigh)<<32 | uint64(found.FileIndexLow),
		Accessed: instant(found.LastAccessTime),
		Modified: instant(found.LastWriteTime),
		Changed:  instant(found.LastWriteTime),
	}
	// This is FILE_BASIC_INFO, of which only ChangeTime is needed.
	var basic struct {
		_       [3]int64
		changed windows.Filetime
		_       int64
	}
	buffer := (*byte)(unsafe.Pointer(&basic))
	err := windows.GetFileInformationByHandleEx(file, windows.FileBasicInfo, buffer, uint32(unsafe.Sizeof(basic)))
	if err == nil && basic.changed.HighDateTime != 0 {
		info.Changed = instant(basic.changed)
	}
	if found.FileAttributes&windows.FILE_ATTRIBUTE_DIRECTORY != 0 {
		info.Kind = Directory
	}
	if found.FileAttributes&windows.FILE_ATTRIBUTE_REPARSE_POINT == 0 {
		return info, nil
	}
	// Only a reparse point with this bit is a link. Others, such as deduplicated files, are ordinary files.
	const nameSurrogate = 0x20000000
	var reparse struct{ _, tag uint32 }
	buffer = (*byte)(unsafe.Pointer(&reparse))
	err = windows.GetFileInformationByHandleEx(file, windows.FileAttributeTagInfo, buffer, uint32(unsafe.Sizeof(reparse)))
	if reparse.tag&nameSurrogate != 0 {
		info.Kind = Link
	}
	return info, err
}

// Stat describes the entry itself, even if it is a link. Its owner and group are 0,
// and its mode says only whether its access list is protected.
func (e *Entry) Stat() (Info, error) {
	file, err := e.open(windows.FILE_READ_ATTRIBUTES|windows.READ_CONTROL, shareAll, windows.OPEN_EXISTING)
	if err != nil {
		return Info{}, err
	}
	defer func() { _ = windows.CloseHandle(file) }()
	info, err := describe(file)
	if err != nil {
		return Info{}, &fs.PathError{Op: "stat", Path: e.path, Err: err}
	}
	info.Mode = protectedMode
	if security, err := winacl.ReadHandle(file); err == nil && !security.Protected {
		info.Mode = inheritingMode
	}
	return info, nil
}

// Peek is Stat that follows any link on the way. It serves only to tell whether something has changed.
func Peek(path string) (Info, error) { return (&Entry{path: path}).Stat() }

// Open opens a regular file for reading. Other programs may still write, rename or delete it.
func (e *Entry) Open() (io.ReadSeekCloser, error) {
	file, err := e.open(windows.GENERIC_READ, shareAll, windows.OPEN_EXISTING)
	if err != nil {
		return nil, err
	}
	if info, err := describe(file); err != nil || info.Kind != File {
		return nil, errors.Join(fmt.Errorf("%s is not a regular file", e.path), err, windows.CloseHandle(file))
	}
	if e.attributes()&windows.FILE_ATTRIBUTE_REPARSE_POINT != 0 {
		// The content of a deduplicated file shows only through its filter. The first handle could not tell it from a link.
		defer func() { _ = windows.CloseHandle(file) }()
		return os.Open(e.path)
	}
	return os.NewFile(uintptr(file), e.path), nil
}

// Readlink returns where a link or a junction points.
func (e *Entry) Readlink() (string, error) { return os.Readlink(e.path) }

// List returns the sorted names in a directory.
func (e *Entry) List() ([]string, error) {
	handle, err := e.open(windows.GENERIC_READ, shareAll, windows.OPEN_EXISTING)
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(handle), e.path)
	names, err := dir.Readdirnames(0)
	slices.Sort(names)
	return names, errors.Join(err, dir.Close())
}

// whileWritable clears the read-only attribute and calls do. If that fails, it sets the attribute again.
func (e *Entry) whileWritable(do func() error) error {
	attributes := e.attributes()
	if attributes&windows.FILE_ATTRIBUTE_READONLY == 0 {
		return do()
	}
	if err := e.setAttributes(attributes &^ windows.FILE_ATTRIBUTE_READONLY); err != nil {
		return err
	}
	if err := do(); err != nil {
		return errors.Join(err, e.setAttributes(attributes))
	}
	return nil
}

func (e *Entry) setAttributes(attributes uint32) error {
	return e.call("set the attributes of", func() error {
		return windows.SetFileAttributes(wide(e.path), attributes|windows.FILE_ATTRIBUTE_NORMAL)
	})
}

// Remove removes anything but a directory that is not empty, even if it is read-only.
func (e *Entry) Remove() error {
	remove := windows.DeleteFile
	if e.attributes()&windows.FILE_ATTRIBUTE_DIRECTORY != 0 {
		remove = windows.RemoveDirectory
	}
	removeEntry := func() error { return remove(wide(e.path)) }
	return e.whileWritable(func() error { return e.call("remove", removeEntry) })
}

func isPrivate(access Access) bool { return access.Mode != Keep && access.Mode&0o077 == 0 }

// SetAccess makes the entry private if the mode gives rights only to its owner. Package winacl sets anything finer.
func (e *Entry) SetAccess(access Access) error {
	if !isPrivate(access) {
		return nil
	}
	isDir := e.attributes()&windows.FILE_ATTRIBUTE_DIRECTORY != 0
	private := winacl.Self().Private(winacl.Elevated(), isDir)
	return winacl.Write(e.path, private)
}

// Mkdir makes a directory, which inherits its access list unless the mode gives rights only to its owner.
func (e *Entry) Mkdir(access Access) error {
	if isPrivate(access) {
		return winacl.Privileged(func() error { return winacl.MakePrivate(e.path) })
	}
	return e.call("mkdir", func() error { return windows.CreateDirectory(wide(e.path), nil) })
}
