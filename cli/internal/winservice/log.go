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

	"gopkg.in/natefinch/lumberjack.v2"
)

// maxLogMiB is the size at which the log is rotated.
const maxLogMiB = 10

// WithLog calls run with a log to append to. If run returns an error, it is written to the log too.
func WithLog(path string, run func(log io.Writer) error) error {
	// The library would make the folder readable by all.
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	log := newLogFile(path, maxLogMiB)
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

// logFile adds a heading for each day to a rotated log, since the lines have only the time of day.
type logFile struct {
	mutex   sync.Mutex
	rotated *lumberjack.Logger
	// day is the date of the last heading.
	day string
}

// newLogFile returns a log that keeps one older file. A new log is for its owner alone, and rotation keeps the mode.
func newLogFile(path string, maxMiB int) *logFile {
	return &logFile{rotated: &lumberjack.Logger{Filename: path, MaxSize: maxMiB, MaxBackups: 1}}
}

func (l *logFile) Write(data []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	text := data
	today := time.Now().Format(time.DateOnly)
	if today != l.day || l.startsNewFile(len(data)) {
		l.day = today
		text = fmt.Appendf(nil, "--- %s ---\n%s", today, data)
	}
	_, err := l.rotated.Write(text)
	// Windows cannot rename a file that someone is reading. The log then grows past its limit, and loses no line.
	if err != nil {
		err = appendTo(l.rotated.Filename, text)
	}
	// The file is closed after each write, so that an administrator can move or delete it.
	return len(data), errors.Join(err, l.rotated.Close())
}

// startsNewFile reports whether a write of this length will be the first in its file.
func (l *logFile) startsNewFile(length int) bool {
	info, err := os.Stat(l.rotated.Filename)
	maxBytes := int64(l.rotated.MaxSize) << 20
	return err != nil || info.Size()+int64(length) >= maxBytes
}

func appendTo(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}
