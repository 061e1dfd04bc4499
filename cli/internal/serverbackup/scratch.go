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
	// scratchLock is a file in a scratch folder, which is locked for as long as that backup is running.
	scratchLock = "lock"
)

// makeScratch makes a folder for a backup's parts. It first removes the folders that killed backups have left, since they hold secrets.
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
			// If this fails, the next backup tries again.
			_ = os.RemoveAll(scratch)
		}
		if _, err := os.Stat(lock); !errors.Is(err, fs.ErrNotExist) {
			return scratch, remove, nil
		}
		remove()
	}
}

// removeLeftovers removes the scratch folders of backups that were killed. It ignores failures, such as on another user's
// folder, since they are no reason to take no backup.
func removeLeftovers(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		digits, isScratch := strings.CutPrefix(entry.Name(), scratchPrefix)
		isNumber := digits != "" && strings.Trim(digits, "0123456789") == ""
		if !isScratch || !isNumber || !entry.IsDir() {
			continue
		}
		scratch := filepath.Join(parent, entry.Name())
		if unlock, _ := filelock.Try(filepath.Join(scratch, scratchLock)); unlock != nil {
			_ = os.RemoveAll(scratch)
			unlock()
		}
	}
}
