// Package filelock lets one process at a time hold something.
package filelock

import (
	"os"

	"github.com/gofrs/flock"
)

// Try takes the lock at path without waiting, and returns nil if another process holds it. The system lets go of it when the
// process dies, so it is never stale.
func Try(path string) (unlock func(), err error) {
	// NFS gives an exclusive lock only on a file that is open for writing.
	lock := flock.New(path, flock.SetFlag(os.O_RDWR|os.O_CREATE), flock.SetPermissions(0o600))
	isTaken, err := lock.TryLock()
	if !isTaken {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil
}
