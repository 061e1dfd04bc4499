//go:build unix

package safefs

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

func (e *Entry) isFile() bool {
	info, err := e.Stat()
	return err == nil && info.Kind == File
}

// overwrite gives a regular file the content, owner and mode of a finished temporary.
// It is for a file that is a mount point, as /etc/hosts is in a container.
func (e *Entry) overwrite(temporary *Entry) error {
	wanted, err := temporary.Stat()
	if err != nil {
		return err
	}
	content, err := temporary.Open()
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	fd, err := e.open(unix.O_WRONLY | unix.O_NONBLOCK | unix.O_NOCTTY)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), e.path)
	err = e.fill(file, content, wanted)
	return errors.Join(err, file.Close())
}

// fill writes the content over the open file, and then gives it the wanted size and access.
func (e *Entry) fill(file *os.File, content io.Reader, wanted Info) error {
	old, err := e.Stat()
	if err != nil {
		return err
	}
	// Neither the old content nor the new may be open to someone who is not meant to read it.
	meanwhile := wanted.Access
	meanwhile.Mode &= old.Mode
	if err := e.SetAccess(meanwhile); err != nil {
		return err
	}
	// Growing the file first means that a full disk leaves the old content whole.
	if wanted.Size > old.Size {
		end := io.NewOffsetWriter(file, old.Size)
		if _, err := io.CopyN(end, zeros{}, wanted.Size-old.Size); err != nil {
			truncateErr := file.Truncate(old.Size)
			accessErr := e.SetAccess(old.Access)
			return errors.Join(err, truncateErr, accessErr)
		}
	}
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	if err := file.Truncate(wanted.Size); err != nil {
		return err
	}
	err = e.SetAccess(wanted.Access)
	return errors.Join(err, file.Sync())
}

// zeros is a reader that never ends.
type zeros struct{}

func (zeros) Read(buffer []byte) (int, error) {
	clear(buffer)
	return len(buffer), nil
}
