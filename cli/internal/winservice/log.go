// Package winservice runs a command as a Windows service, with a log on the disk in place of a terminal.
package winservice

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// largestLog is the size at which a log is set aside, in place of the one before.
const largestLog = 10 << 20

// WithLog gives run a log to add to, and notes there the error that it ends with.
func WithLog(path string, run func(log io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	log := &logFile{path: path, largest: largestLog}
	if _, err := io.WriteString(log, "the service is starting\n"); err != nil {
		return err
	}
	err := run(log)
	if err != nil {
		fmt.Fprintln(log, "the service has failed:", err)
	} else {
		fmt.Fprintln(log, "the service has stopped")
	}
	return err
}

// logFile is open only while it is written to, so that an administrator can move or delete it.
type logFile struct {
	path    string
	largest int64

	mutex sync.Mutex
	// day is that of the last write. Lines have only the time, so each new day gets a heading.
	day string
}

func (l *logFile) Write(data []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if info, err := os.Stat(l.path); err != nil || info.Size() >= l.largest && os.Rename(l.path, l.path+".1") == nil {
		l.day = ""
	}
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	if today := time.Now().Format(time.DateOnly); today != l.day {
		l.day = today
		fmt.Fprintf(file, "--- %s ---\n", today)
	}
	length, err := file.Write(data)
	return length, errors.Join(err, file.Close())
}
