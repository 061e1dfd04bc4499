package safefs

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

const labelAttribute = "security.selinux"

// pinnedPath returns a path to the entry that goes through its open directory. Linux
// before 6.13 has no calls for extended attributes that take a directory and a name.
func (e *Entry) pinnedPath() string {
	if e.dir == unix.AT_FDCWD {
		return e.name
	}
	return procPath(e.dir) + "/" + e.name
}

// Label returns the SELinux label of the entry itself, even if it is a link, or "" if it has none.
func (e *Entry) Label() (string, error) {
	// Nearly all labels fit. A label with a long list of categories needs the second size, which is the most that Linux allows.
	label, err := e.readLabel(256)
	if errors.Is(err, unix.ERANGE) {
		label, err = e.readLabel(64 << 10)
	}
	if errors.Is(err, unix.ENODATA) {
		return "", nil
	}
	return label, err
}

func (e *Entry) readLabel(size int) (string, error) {
	buffer := make([]byte, size)
	length := 0
	err := e.call("read the SELinux label of", func() (err error) {
		length, err = unix.Lgetxattr(e.pinnedPath(), labelAttribute, buffer)
		return err
	})
	if err != nil {
		return "", err
	}
	return strings.TrimSuffix(string(buffer[:length]), "\x00"), nil
}

// SetLabel sets the SELinux label of the entry itself, even if it is a link.
func (e *Entry) SetLabel(label string) error {
	return e.call("set the SELinux label of", func() error {
		// libselinux stores the closing NUL too.
		return unix.Lsetxattr(e.pinnedPath(), labelAttribute, []byte(label+"\x00"), 0)
	})
}
