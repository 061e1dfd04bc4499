// Package spool keeps the items that an agent has yet to deliver, in order, in a folder of bounded size.
//
// Each item is a file that appears whole or not at all. Items are numbered by the clock, so items that two processes add at once may come
// in either order. One process at a time may take items away.
package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
	"github.com/bunraku-project/bunraku/services/agent/internal/stored"
)

// Kind is the type of an item's content.
type Kind string

// The kinds, in the order in which a full spool drops them.
const (
	Events  Kind = "events"
	Backups Kind = "backups"
	Report  Kind = "report"
)

const (
	// maxRefused is how many refused items are kept for a person to look at.
	maxRefused  = 8
	refusedDir  = "refused"
	droppedFile = "dropped.json"
)

// Spool is a folder, which must exist, and its limits.
type Spool struct {
	Dir      string
	MaxItems int
	MaxBytes int64
}

// Item is one entry. Its file's name holds all of these fields, so that a listing needs no more.
type Item struct {
	Kind   Kind
	Size   int64
	number int64
}

func (i Item) name() string { return fmt.Sprintf("%020d.%d.%s", i.number, i.Size, i.Kind) }

// Dropped counts the items of each kind that there was no room for.
type Dropped map[Kind]int

func (d Dropped) String() string {
	return fmt.Sprintf("%d batches of events, %d batches of backups to forward and %d reports", d[Events], d[Backups], d[Report])
}

// List returns the items, oldest first.
func (s Spool) List() ([]Item, error) { return list(s.Dir) }

func list(dir string) ([]Item, error) {
	entries, err := os.ReadDir(dir)
	var items []Item
	for _, entry := range entries {
		// A name is NUMBER.SIZE.KIND. Errors in parsing it are ignored, since the item then does not give the same name back.
		parts := strings.Split(entry.Name(), ".")
		if len(parts) != 3 {
			continue
		}
		item := Item{Kind: Kind(parts[2])}
		item.number, _ = strconv.ParseInt(parts[0], 10, 64)
		item.Size, _ = strconv.ParseInt(parts[1], 10, 64)
		if item.name() == entry.Name() {
			items = append(items, item)
		}
	}
	return items, err
}

// Add stores a value durably, and returns the counts of the items that it dropped to stay within the limits.
func (s Spool) Add(kind Kind, value any) (Dropped, error) {
	data, err := stored.Encode(value)
	if err != nil {
		return nil, err
	}
	items, err := s.List()
	if err != nil {
		return nil, err
	}
	item := Item{Kind: kind, Size: int64(len(data)), number: time.Now().UnixNano()}
	if len(items) > 0 {
		// The item must sort after the others, even if the clock has been set back.
		last := items[len(items)-1]
		item.number = max(item.number, last.number+1)
	}
	if err := atomicfile.Write(s.path(item), data, 0o600); err != nil {
		return nil, err
	}
	return s.trim(append(items, item)), nil
}

// trim drops items until the rest fit. If an item cannot be dropped now, the next call tries again.
func (s Spool) trim(items []Item) Dropped {
	count := len(items)
	size := int64(0)
	for _, item := range items {
		size += item.Size
	}
	dropped := Dropped{}
	for _, kind := range []Kind{Events, Backups, Report} {
		for _, item := range items {
			fits := count <= s.MaxItems && size <= s.MaxBytes
			if item.Kind != kind || fits {
				continue
			}
			// The item may have been delivered meanwhile. Its room is then free too, but it does not count as dropped.
			count--
			size -= item.Size
			if os.Remove(s.path(item)) == nil {
				dropped[kind]++
			}
		}
	}
	if len(dropped) > 0 {
		total := s.Dropped()
		for kind, n := range dropped {
			total[kind] += n
		}
		// An error is ignored, since the caller logs the loss too.
		_ = stored.Write(filepath.Join(s.Dir, droppedFile), total)
	}
	return dropped
}

// Dropped returns the counts of the items dropped since [Spool.ForgetDropped].
func (s Spool) Dropped() Dropped {
	var dropped Dropped
	err := stored.Read(filepath.Join(s.Dir, droppedFile), &dropped)
	if err != nil || dropped == nil {
		return Dropped{}
	}
	return dropped
}

// ForgetDropped starts the count afresh.
func (s Spool) ForgetDropped() error {
	return ignoreAbsence(os.Remove(filepath.Join(s.Dir, droppedFile)))
}

// Read decodes an item into the value that target points to.
func (s Spool) Read(item Item, target any) error { return stored.Read(s.path(item), target) }

// Remove takes away an item that has been delivered.
func (s Spool) Remove(item Item) error { return ignoreAbsence(os.Remove(s.path(item))) }

// SetAside moves an item that cannot be delivered out of the way, and returns its new path.
func (s Spool) SetAside(item Item) (string, error) {
	dir := filepath.Join(s.Dir, refusedDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	older, err := list(dir)
	if err != nil {
		return "", err
	}
	size := item.Size
	for i, old := range slices.Backward(older) {
		size += old.Size
		// Refused items may take a quarter as much room as the spool itself.
		if len(older)-i >= maxRefused || size > s.MaxBytes/4 {
			err = errors.Join(err, os.Remove(filepath.Join(dir, old.name())))
		}
	}
	path := filepath.Join(dir, item.name())
	renameErr := os.Rename(s.path(item), path)
	return path, errors.Join(err, ignoreAbsence(renameErr))
}

// Tidy removes the files that a crash left half written. Only the process that may add items may call it.
func (s Spool) Tidy() error {
	entries, err := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			err = errors.Join(err, os.Remove(filepath.Join(s.Dir, entry.Name())))
		}
	}
	return err
}

func (s Spool) path(item Item) string { return filepath.Join(s.Dir, item.name()) }

func ignoreAbsence(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
