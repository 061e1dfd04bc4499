package filebucket

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/bunraku-project/bunraku/internal/model/formatversion"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
)

const (
	indexFile    = "index"
	indexVersion = 1
)

// indexLine is one line of the index. Each line has the format's version, so that a line can be added without reading the
// others.
type indexLine struct {
	Version int `json:"version"`
	backupindex.Entry
}

// Entries returns the index, in the order in which it was written.
func (b Bucket) Entries() ([]backupindex.Entry, error) {
	data, err := os.ReadFile(b.path(indexFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var entries []backupindex.Entry
	for text := range bytes.Lines(data) {
		var line indexLine
		err := json.Unmarshal(text, &line)
		if err := formatversion.Check(b.path(indexFile), line.Version, indexVersion); err != nil {
			return nil, err
		}
		// A line that a crash cut short belongs to a backup that was never confirmed.
		if err == nil && line.Version > 0 {
			entries = append(entries, line.Entry)
		}
	}
	return entries, nil
}

// latestTimes returns the time of each path's last entry.
func (b Bucket) latestTimes() map[string]time.Time {
	// An index that cannot be read must not keep a backup from being made.
	entries, _ := b.Entries()
	latest := map[string]time.Time{}
	for _, e := range entries {
		latest[e.File()] = e.Time
	}
	return latest
}

// encodeEntries puts the line break before each line, so that a new line never joins one that a crash cut short.
func encodeEntries(entries ...backupindex.Entry) ([]byte, error) {
	var data []byte
	for _, entry := range entries {
		line, err := json.Marshal(indexLine{Version: indexVersion, Entry: entry})
		if err != nil {
			return nil, err
		}
		data = append(data, '\n')
		data = append(data, line...)
	}
	return data, nil
}

// appendEntry adds an entry to the index, and waits for the disk only if the entry has content. The caller must hold the lock.
func (b Bucket) appendEntry(entry backupindex.Entry) error {
	line, err := encodeEntries(entry)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(b.path(indexFile), os.O_WRONLY|os.O_APPEND, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return atomicfile.Write(b.path(indexFile), line, 0o600)
	} else if err != nil {
		return err
	}
	if _, err = file.Write(line); err == nil && entry.SHA256 != "" {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
