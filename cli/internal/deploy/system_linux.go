package deploy

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// exchange swaps two paths atomically.
func exchange(a, b string) error {
	return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
}

// flush waits until everything that was written below a folder is on disk. One call for the file system is much
// faster than one for each file.
func flush(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(file.Fd())), file.Close())
}

// keepGroup gives a copy the group of its original, which may be how the server reads it. Only root and members of the group can.
func keepGroup(path string, original fs.FileInfo) {
	if stat, ok := original.Sys().(*syscall.Stat_t); ok {
		_ = os.Lchown(path, -1, int(stat.Gid))
	}
}

// UsePublicUmask makes new files readable by all until restore is called, since the server may run as another user.
func UsePublicUmask() (restore func()) {
	before := syscall.Umask(0o022)
	return func() { syscall.Umask(before) }
}
