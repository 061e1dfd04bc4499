package environment

import (
	"io/fs"
	"os"
	"time"
)

// settleTime is how long ago a file must have been written for its text to be kept.
// Some file systems round times to two seconds, so a second write within that would leave no trace.
const settleTime = 2 * time.Second

// cachedText is a file's text, with the file's metadata at the time of reading.
type cachedText struct {
	info fs.FileInfo
	text string
}

// ReadCurrent returns a file's current content. Unlike [Cached] it notices changes, as Puppet's cached_file_data does: it reads the file
// again if it has been replaced, or if its size, mode or modification time has changed.
func (e *Environment) ReadCurrent(path string) (string, error) {
	info, statErr := os.Stat(path)
	if known, found := e.texts.Load(path); found && statErr == nil {
		cached := known.(cachedText)
		if isUnchanged(cached.info, info) {
			return cached.text, nil
		}
	}
	e.texts.Delete(path)
	// This is checked before reading, so that a write between the check and the read is not missed.
	isSettled := statErr == nil && info.Mode().IsRegular() && time.Since(info.ModTime()) > settleTime
	source, err := ReadSource(path)
	if err != nil {
		return "", err
	}
	// A file that the kernel generates, such as one in /proc, reports a size that differs from the length of its text.
	if isSettled && info.Size() > 0 && info.Size() == int64(len(source.Text)) {
		e.texts.Store(path, cachedText{info, source.Text})
	}
	return source.Text, nil
}

func isUnchanged(before, now fs.FileInfo) bool {
	return os.SameFile(before, now) &&
		before.Size() == now.Size() &&
		before.Mode() == now.Mode() &&
		before.ModTime().Equal(now.ModTime())
}
