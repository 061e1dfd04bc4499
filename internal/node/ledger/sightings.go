package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"time"

	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

const (
	// clockTick is how far the kernel's clock for file times may lag. Two changes within it can get the same time.
	clockTick = 12 * time.Millisecond
	// largeFileSize is the size from which hashing a file costs more than waiting out a tick.
	largeFileSize = 4 << 20
)

// State describes the file that is currently at a path.
type State struct {
	safefs.Info
	// SHA256 is empty unless the path is a regular file that can be read.
	SHA256 string
	// Err says why there is no checksum.
	Err error
}

// Missing reports whether there is nothing at the path.
func (s State) Missing() bool { return safefs.IsMissing(s.Err) }

// Sightings caches checksums, so that a run does not hash a file again while its inode, size and change time are the same. The
// cache is never stored: each run reads every file once.
type Sightings struct {
	states map[string]State
	buffer []byte
	// surveyed is the ledger that a survey read and did not change, which the following run can use without parsing it again.
	surveyed *Ledger
}

// NewSightings returns an empty cache.
func NewSightings() *Sightings { return &Sightings{states: map[string]State{}} }

// look returns the state of a path, from the cache if the file is unchanged. folder may be nil.
func (s *Sightings) look(ctx context.Context, path string, folder *safefs.Folder) State {
	if old, found := s.states[path]; found {
		now, err := safefs.Peek(path)
		isUnchanged := err == nil && now.Inode == old.Inode && now.Size == old.Size && now.Changed.Equal(old.Changed)
		if isUnchanged {
			return old
		}
		delete(s.states, path)
	}
	if folder == nil {
		folder = &safefs.Folder{}
		defer folder.Close()
	}
	entry, err := folder.Locate(path)
	if err != nil {
		return State{Err: err}
	}
	var state State
	if state.Info, state.Err = entry.Stat(); state.Err != nil {
		return state
	}
	if state.Kind != safefs.File {
		state.Err = errors.New("it is now a " + string(state.Kind))
		return state
	}
	isStable := hasStableTime(state.Info)
	var size int64
	state.SHA256, size, state.Err = s.hash(ctx, entry, state.Size)
	// The files of /proc and /sys change with no new time, and so must not be cached. They are known by their false sizes.
	if state.Err == nil && isStable && size == state.Size {
		s.states[path] = state
	}
	return state
}

// hasStableTime reports whether any further change to a file would give it a new change time. For a large file it waits
// until any change would do so.
func hasStableTime(info safefs.Info) bool {
	age := time.Since(info.Changed)
	// The file system may count in whole seconds.
	if info.Changed.Nanosecond() == 0 {
		return age > 2*time.Second
	}
	if info.Size >= largeFileSize && age >= 0 {
		time.Sleep(clockTick - age)
		return true
	}
	return age > clockTick
}

// wrote notes the checksum of a large file that has just been written.
func (s *Sightings) wrote(path, sum string) {
	delete(s.states, path)
	if info, err := safefs.Peek(path); err == nil && info.Size >= largeFileSize && hasStableTime(info) {
		s.states[path] = State{Info: info, SHA256: sum}
	}
}

func (s *Sightings) hash(ctx context.Context, entry *safefs.Entry, expected int64) (sum string, size int64, err error) {
	content, err := entry.Open()
	if err != nil {
		return "", 0, err
	}
	defer func() { _ = content.Close() }()
	if s.buffer == nil {
		s.buffer = make([]byte, 64<<10)
	}
	digest := sha256.New()
	for err == nil {
		var length int
		length, err = content.Read(s.buffer)
		digest.Write(s.buffer[:length])
		size += int64(length)
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		} else if err == nil && size == expected && length < len(s.buffer) {
			// A short read at the expected size is the end of the file, so another system call is not needed.
			err = io.EOF
		}
	}
	if !errors.Is(err, io.EOF) {
		return "", 0, err
	}
	return hex.EncodeToString(digest.Sum(nil)), size, nil
}

// Sum returns the checksum of some content.
func Sum(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}
