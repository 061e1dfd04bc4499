// Package formatversion refuses data that a newer release of Bunraku has written, which this one might misread.
package formatversion

import (
	"errors"
	"fmt"
)

// ErrNewer is wrapped by every error of [Check]. Such data is sound, so it must never be dropped as damaged.
var ErrNewer = errors.New("upgrade it")

// Check returns an error if the format that was found is newer than the one that is supported. The error's sentence starts
// with the argument what, such as a path or "the catalog".
func Check(what string, found, supported int) error {
	if found <= supported {
		return nil
	}
	return fmt.Errorf("%s is in format %d, and this version of Bunraku reads up to %d: %w", what, found, supported, ErrNewer)
}
