// Package stored reads and writes the agent's own files. Each holds JSON with the version of its format,
// and only its owner can read it.
package stored

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/bunraku-project/bunraku/internal/model/formatversion"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
	"github.com/bunraku-project/bunraku/internal/text/rawtext"
)

const version = 1

type envelope struct {
	Version int `json:"version"`
	Data    any `json:"data"`
}

// Encode returns a value as one line, with no line break at the end.
func Encode(value any) ([]byte, error) {
	return rawtext.Marshal(envelope{Version: version, Data: value}, json.Marshal)
}

// Decode is the reverse of [Encode]. It decodes into the value that target points to.
func Decode(data []byte, target any) error {
	e := envelope{Data: target}
	err := json.Unmarshal(data, &e)
	// The version is checked before the error, since a newer format may not fit the target.
	if err := formatversion.Check("it", e.Version, version); err != nil {
		return err
	}
	if err == nil && e.Version != version {
		return errors.New("it states no version")
	}
	return err
}

// Write replaces a file, durably.
func Write(path string, value any) error {
	data, err := Encode(value)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, data, 0o600)
}

// IsShortage reports whether an error is a temporary lack of memory or file descriptors, which says nothing about the file
// itself.
func IsShortage(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}

// Read undoes [Write].
func Read(path string, target any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := Decode(data, target); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
