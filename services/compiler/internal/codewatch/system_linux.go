package codewatch

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	zfsMagic = 0x2fc12fc1
	changes  = unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
)

func identify(info fs.FileInfo) (device, inode uint64, changed int64) {
	stat := info.Sys().(*syscall.Stat_t)
	return uint64(stat.Dev), stat.Ino, stat.Ctim.Nano() //nolint:unconvert // Dev is narrower on some processors.
}

// notifier is an inotify instance. The kernel queues a report before the call that made the change returns.
type notifier struct{ fd int }

func newNotifier() (*notifier, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("inotify: %w; see fs.inotify.max_user_instances", err)
	}
	return &notifier{fd}, nil
}

func (n *notifier) add(folder string) error {
	var system unix.Statfs_t
	if err := unix.Statfs(folder, &system); err != nil {
		return fmt.Errorf("%s: %w", folder, err)
	}
	switch uint32(system.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
	default:
		return fmt.Errorf("%s is on a file system that may change with no report", folder)
	}
	if _, err := unix.InotifyAddWatch(n.fd, folder, changes); err != nil {
		return fmt.Errorf("watching %s: %w; see fs.inotify.max_user_watches", folder, err)
	}
	return nil
}

// drain reports whether there has been any report since the last call.
func (n *notifier) drain() (reported bool) {
	var reports [4096]byte
	// The bound keeps a busy folder from holding the caller. What is left counts next time.
	for range 256 {
		if _, err := unix.Read(n.fd, reports[:]); err != nil {
			return reported || !errors.Is(err, unix.EAGAIN)
		}
		reported = true
	}
	return true
}

func (n *notifier) close() { _ = unix.Close(n.fd) }
