// Package filelock lets one process at a time hold something.
package filelock

import (
	"errors"
	"os"
)

// Try takes the lock at path without waiting, and returns nil if another holds
// it. The system lets go of it when the process dies, so it is never stale.
func Try(path string) (unlock func(), err error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if taken, err := tryLock(file); !taken {
		return nil, errors.Join(err, file.Close())
	}
	return func() {
		release(file)
		_ = file.Close()
	}, nil
}
