//go:build unix

package packages

import (
	"os"

	"golang.org/x/sys/unix"
)

// isLocked reports whether a process holds a lock on a file, or may do so unseen. It takes no lock itself.
func isLocked(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return !os.IsNotExist(err)
	}
	defer func() { _ = file.Close() }()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	err = unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock)
	return err != nil || lock.Type != unix.F_UNLCK
}
