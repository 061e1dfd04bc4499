//go:build !linux

package deploy

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

func exchange(_, _ string) error { return errors.ErrUnsupported }

// flush waits until the files below a folder are on disk.
func flush(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	})
}

func keepGroup(string, fs.FileInfo) {}

// UsePublicUmask does nothing here. Only on Linux is the server packaged to run as a user of its own.
func UsePublicUmask() (restore func()) { return func() {} }
