package pki

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/bunraku-project/bunraku/internal/client/retry"
	"github.com/bunraku-project/bunraku/internal/model/formatversion"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
	"github.com/bunraku-project/bunraku/internal/sys/filelock"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

const (
	formatVersion    = 1
	lockTimeout      = time.Minute
	lockPollInterval = 5 * time.Millisecond
)

// versioned is the form of each JSON file in the folder: a value, with the version of its format.
type versioned[T any] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

func readStored[T any](path string) (value T, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	var file versioned[json.RawMessage]
	err = json.Unmarshal(text, &file)
	if err := formatversion.Check(path, file.Version, formatVersion); err != nil {
		return value, err
	}
	if err == nil {
		err = json.Unmarshal(file.Value, &value)
	}
	if err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

func writeStored[T any](path string, value T) error {
	text, err := json.MarshalIndent(versioned[T]{Version: formatVersion, Value: value}, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(path, append(text, '\n'), 0o600)
}

// Locked makes a folder for secrets, closed to other users, and does some brief work
// that no other process does there at the same time.
func Locked(dir string, work func() error) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if runtime.GOOS == "windows" {
		if err := winacl.Seal(dir); err != nil {
			return err
		}
	} else if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		if err := os.Chmod(dir, 0o700); err != nil {
			return err
		}
	}
	var unlock func()
	tryLock := func() (err error) {
		unlock, err = filelock.Try(filepath.Join(dir, "lock"))
		if err == nil && unlock == nil {
			return fmt.Errorf("another process holds the lock in %s", dir)
		}
		return backoff.Permanent(err)
	}
	pause := backoff.NewConstantBackOff(lockPollInterval)
	err := retry.Do(context.Background(), pause, tryLock, backoff.WithMaxElapsedTime(lockTimeout))
	if err != nil {
		return err
	}
	defer unlock()
	return work()
}
