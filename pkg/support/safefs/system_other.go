//go:build unix && !linux

package safefs

import (
	"errors"

	"golang.org/x/sys/unix"
)

const searchOnly = unix.O_RDONLY

func openWithoutLinks(string) (int, error)     { return 0, errors.ErrUnsupported }
func createUnnamed(int) (fd int, created bool) { return 0, false }
func reopenUnnamed(int) (int, error)           { return 0, errors.ErrUnsupported }
func nameUnnamed(int, int, string) error       { return errors.ErrUnsupported }

func chmodNoFollow(dir int, name string, mode uint32) error {
	return unix.Fchmodat(dir, name, mode, unix.AT_SYMLINK_NOFOLLOW)
}
