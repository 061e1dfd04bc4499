package safefs

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// searchOnly opens a directory without needing the right to read it.
const searchOnly = unix.O_PATH

// openWithoutLinks opens a directory in one system call. It fails if there is a link on the way to it.
func openWithoutLinks(path string) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: holdFlags, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// createUnnamed makes a file with no name in a directory (O_TMPFILE), and reports whether the system could.
func createUnnamed(dir int) (fd int, created bool) {
	if unix.Access(procPath(dir), unix.F_OK) != nil {
		// Without /proc there would be no way to give the file a name later.
		return 0, false
	}
	fd, err := unix.Openat(dir, ".", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	return fd, err == nil
}

func reopenUnnamed(fd int) (int, error) {
	return unix.Open(procPath(fd), unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

func nameUnnamed(fd, dir int, name string) error {
	return unix.Linkat(unix.AT_FDCWD, procPath(fd), dir, name, unix.AT_SYMLINK_FOLLOW)
}

// chmodNoFollow pins the file with a descriptor, since Linux before 6.6 has no chmod that leaves links alone.
func chmodNoFollow(dir int, name string, mode uint32) error {
	fd, err := unix.Openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return unix.ELOOP
	}
	if err := unix.Chmod(procPath(fd), mode); !errors.Is(err, unix.ENOENT) {
		return err
	}
	// Without /proc, the file has to be opened for reading, since fchmod refuses an O_PATH descriptor.
	opened, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	err = unix.Fchmod(opened, mode)
	return errors.Join(err, unix.Close(opened))
}
