package ledger

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

const (
	// largestCopy is the size of the largest file of which a copy is kept.
	largestCopy = 4 << 20
	// mostCopied bounds all the copies together.
	mostCopied = 128 << 20
	// mostSuperseded is how many copies that may no longer be needed are kept until the end of a run.
	mostSuperseded = 64
)

var errTooLarge = errors.New("it is too large")

// contentCopies holds the recorded content of files, each under its checksum. They are
// checked when read, and so are written in place and without waiting for the disk.
type contentCopies struct {
	dir string
	// sizes is nil until the folder has been listed.
	sizes map[string]int64
	total int64
	// wanted lists the paths whose records changed with no copy being made.
	wanted []string
	// superseded lists the checksums of the copies that may no longer be needed.
	superseded []string
}

// list reads the sizes of the copies, unless it has done so before.
func (c *contentCopies) list() error {
	if c.sizes != nil {
		return nil
	}
	entries, err := os.ReadDir(c.dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(c.dir, 0o700)
	}
	if err != nil {
		return err
	}
	c.sizes = make(map[string]int64, len(entries))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			c.sizes[entry.Name()] = info.Size()
			c.total += info.Size()
		}
	}
	return nil
}

// keep copies a file, if there is room and it still has the checksum.
func (c *contentCopies) keep(path, sum string) error {
	if err := c.list(); err != nil {
		return err
	}
	content, err := readSmall(path)
	size := int64(len(content))
	oldSize, hasCopy := c.sizes[sum]
	// A copy of the wrong size was cut short by a crash.
	needsCopy := !hasCopy || oldSize != size
	if err == nil && needsCopy && c.total+size <= mostCopied && Sum(content) == sum {
		c.sizes[sum] = size
		c.total += size - oldSize
		return os.WriteFile(filepath.Join(c.dir, sum), content, 0o600)
	}
	return nil
}

// readSmall returns the content of a file that is no larger than largestCopy.
func readSmall(path string) ([]byte, error) {
	entry, err := safefs.Locate(path, safefs.NoFollow)
	if err != nil {
		return nil, err
	}
	defer entry.Close()
	if info, err := entry.Stat(); err == nil && info.Size > largestCopy {
		return nil, errTooLarge
	}
	content, err := entry.Open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	return io.ReadAll(io.LimitReader(content, largestCopy+1))
}

func (c *contentCopies) read(sum string) ([]byte, bool) {
	content, err := os.ReadFile(filepath.Join(c.dir, sum))
	return content, err == nil && Sum(content) == sum
}

// supersede notes that a copy may no longer be needed, and removes such copies once there are many. Otherwise a file that a run
// rewrites once for each of its entries would use up the room.
func (c *contentCopies) supersede(sum string, records map[string]*Record) {
	if len(c.superseded) >= mostSuperseded || c.total > mostCopied/2 {
		used := inUse(records)
		for _, old := range c.superseded {
			if !used[old] {
				// If this fails, the sweep tries again.
				_ = c.remove(old)
			}
		}
		c.superseded = nil
	}
	c.superseded = append(c.superseded, sum)
}

func inUse(records map[string]*Record) map[string]bool {
	used := make(map[string]bool, len(records))
	for _, record := range records {
		used[record.SHA256] = true
	}
	return used
}

func (c *contentCopies) remove(sum string) error {
	err := os.Remove(filepath.Join(c.dir, sum))
	if err == nil {
		c.total -= c.sizes[sum]
		delete(c.sizes, sum)
	}
	return err
}

// sweep removes the copies that no record names.
func (c *contentCopies) sweep(records map[string]*Record) error {
	err := c.list()
	used := inUse(records)
	for sum := range c.sizes {
		if !used[sum] {
			err = errors.Join(err, c.remove(sum))
		}
	}
	return err
}
