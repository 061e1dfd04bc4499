package diskspace

import (
	"fmt"

	"golang.org/x/sys/windows"
)

// Measure returns the space of the file system that holds a folder.
func Measure(dir string) (Space, error) {
	path, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return Space{}, err
	}
	var free, total uint64
	if err := windows.GetDiskFreeSpaceEx(path, &free, &total, nil); err != nil {
		return Space{}, fmt.Errorf("measuring the disk of %s: %w", dir, err)
	}
	return Space{Total: int64(total), Free: int64(free)}, nil
}
