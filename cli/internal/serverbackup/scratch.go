package serverbackup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/internal/sys/filelock"
)

const (
	scratchPrefix = ".bunraku-backup"
	// scratchLock is held in a scratch folder for as long as its backup is at work.
	scratchLock = "lock"
)

// makeScratch makes a folder for a backup's parts. It first removes those that killed backups have left, which hold secrets.
func makeScratch(parent string) (scratch string, remove func(), err error) {
	removeLeftovers(parent)
	for {
		scratch, err = os.MkdirTemp(parent, scratchPrefix)
		if err != nil {
			return "", nil, err
		}
		lock := filepath.Join(scratch, scratchLock)
		unlock, err := filelock.Try(lock)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", nil, errors.Join(err, os.RemoveAll(scratch))
		}
		// Another backup may have taken the new folder for a leftover.
		if unlock == nil {
			continue
		}
		remove = func() {
			unlock()
			_ = os.RemoveAll(scratch) // the next backup tries again
		}
		if _, err := os.Stat(lock); !errors.Is(err, fs.ErrNotExist) {
			return scratch, remove, nil
		}
		remove()
	}
}

// removeLeftovers does what it can. A folder that it cannot remove, such as another user's, is no reason to take no backup.
func removeLeftovers(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		digits, isScratch := strings.CutPrefix(entry.Name(), scratchPrefix)
		if !isScratch || digits == "" || strings.Trim(digits, "0123456789") != "" || !entry.IsDir() {
			continue
		}
		scratch := filepath.Join(parent, entry.Name())
		if unlock, _ := filelock.Try(filepath.Join(scratch, scratchLock)); unlock != nil {
			_ = os.RemoveAll(scratch)
			unlock()
		}
	}
}
