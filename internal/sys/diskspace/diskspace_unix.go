//go:build unix

package diskspace

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Measure returns the space of the file system that holds a folder.
func Measure(dir string) (Space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return Space{}, fmt.Errorf("measuring the disk of %s: %w", dir, err)
	}
	blockSize := uint64(stat.Bsize)
	return Space{Total: int64(stat.Blocks * blockSize), Free: int64(stat.Bavail * blockSize)}, nil
}
