package codewatch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// zfsMagic is the type that statfs gives for ZFS, for which package unix has no name.
	zfsMagic = 0x2fc12fc1
	// changes are the events that a watch reports.
	changes = unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE | unix.IN_CREATE | unix.IN_DELETE |
		unix.IN_MOVE | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
)

func identify(info fs.FileInfo) (device, inode uint64, changed int64) {
	stat := info.Sys().(*syscall.Stat_t)
	return uint64(stat.Dev), stat.Ino, stat.Ctim.Nano() //nolint:unconvert // Dev is narrower on some processors.
}

// notifier is an inotify instance. The kernel queues a report before the call that made the change returns.
type notifier struct {
	fd int
	// folders are by the number of their watch.
	folders map[int32]string
	// unclosed are the files that have been written to, and not closed since.
	unclosed map[string]bool
}

func newNotifier() (*notifier, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("inotify: %w; see fs.inotify.max_user_instances", err)
	}
	return &notifier{fd: fd, folders: map[int32]string{}, unclosed: map[string]bool{}}, nil
}

func (n *notifier) add(folder string) error {
	var system unix.Statfs_t
	if err := unix.Statfs(folder, &system); err != nil {
		return fmt.Errorf("%s: %w", folder, err)
	}
	if !isLocal(system) {
		return fmt.Errorf("%s is on a file system that may change with no report", folder)
	}
	watch, err := unix.InotifyAddWatch(n.fd, folder, changes)
	if err != nil {
		return fmt.Errorf("watching %s: %w; see fs.inotify.max_user_watches", folder, err)
	}
	n.folders[int32(watch)] = folder
	return nil
}

// drain reports whether there has been any report since the last call.
func (n *notifier) drain() (reported bool) {
	var reports [4096]byte
	// The bound keeps a busy folder from holding the caller. Any remaining reports are read next time.
	const maxReads = 256
	for range maxReads {
		length, err := unix.Read(n.fd, reports[:])
		if err != nil {
			// EAGAIN means that the queue is empty. Any other error may hide a report, and so counts as one.
			return reported || !errors.Is(err, unix.EAGAIN)
		}
		n.noteWrites(reports[:length])
		reported = true
	}
	return true
}

// noteWrites keeps unclosed up to date from some reports. Each is a struct inotify_event: a watch, a mask, a cookie and the
// length of a name, of four bytes each, and then the name.
func (n *notifier) noteWrites(reports []byte) {
	for len(reports) >= unix.SizeofInotifyEvent {
		watch := int32(binary.NativeEndian.Uint32(reports))
		mask := binary.NativeEndian.Uint32(reports[4:])
		nameLength := binary.NativeEndian.Uint32(reports[12:])
		end := unix.SizeofInotifyEvent + int(nameLength)
		name := unix.ByteSliceToString(reports[unix.SizeofInotifyEvent:end])
		path := filepath.Join(n.folders[watch], name)
		reports = reports[end:]
		switch {
		case mask&unix.IN_Q_OVERFLOW != 0:
			// The report that a file was closed may be among those that are lost.
			clear(n.unclosed)
		case mask&unix.IN_ISDIR != 0:
			// A folder is never open for writing.
		case mask&unix.IN_MODIFY != 0:
			n.unclosed[path] = true
		case mask&(unix.IN_CLOSE_WRITE|unix.IN_DELETE|unix.IN_MOVE) != 0:
			delete(n.unclosed, path)
		}
	}
}

// isOpenForWriting tries for a read lease, which the kernel refuses while anyone has the file open to write.
// Only root and the file's owner may ask.
func isOpenForWriting(path string) (isOpen, isKnown bool) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false, false
	}
	// Closing gives the lease back.
	defer func() { _ = unix.Close(fd) }()
	var system unix.Statfs_t
	if unix.Fstatfs(fd, &system) != nil || !isLocal(system) {
		// A network's file system refuses leases for other reasons too.
		return false, false
	}
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	isOpen = errors.Is(err, unix.EAGAIN)
	return isOpen, isOpen || err == nil
}

// isLocal reports whether a file system is of a type that is known to be local, so that inotify sees every change.
func isLocal(system unix.Statfs_t) bool {
	switch uint32(system.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
		return true
	}
	return false
}

func (n *notifier) close() { _ = unix.Close(n.fd) }
