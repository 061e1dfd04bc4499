// Package atomicfile replaces the program's own files, so that a reader, or
// the next start after a crash, finds either the old content or the new.
//
// It trusts every directory on the path. Files that a manifest names go through package safefs.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Write replaces the file at path, and returns once the content would survive a loss of power.
func Write(path string, data []byte, mode fs.FileMode) error {
	const durable = true
	if err := replace(path, data, mode, durable); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// WriteCache is Write without the wait for the disk, for a file that can be made again.
func WriteCache(path string, data []byte, mode fs.FileMode) error {
	const durable = false
	return replace(path, data, mode, durable)
}

// replace writes a temporary file and renames it to path. If durable is set, it waits for the disk before the rename.
func replace(path string, data []byte, mode fs.FileMode, durable bool) error {
	temporary, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	if _, err = temporary.Write(data); err == nil {
		err = temporary.Chmod(mode)
	}
	if err == nil && durable {
		err = temporary.Sync()
	}
	err = errors.Join(err, temporary.Close())
	if err == nil {
		err = os.Rename(temporary.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temporary.Name())
	}
	return err
}

// SyncDir makes the names in a directory durable.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		// Windows has no call that syncs a directory.
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	err = dir.Sync()
	return errors.Join(err, dir.Close())
}
