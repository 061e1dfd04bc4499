package ledger

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

// touchInterval is how often a run updates the ledger's modification time once it has opened a command window. If the run is
// killed, that time shows when the window ended.
const touchInterval = 100 * time.Millisecond

// commandWindow is a span of time in which a run let another program, such as a package manager, change any file.
type commandWindow struct{ begin, end time.Time }

// BeginCommandWindow says that any change to a file until [Ledger.EndCommandWindow] is the work of the run.
func (l *Ledger) BeginCommandWindow() error {
	if len(l.records) == 0 {
		return nil
	}
	now := time.Now()
	err := l.append(appendInstant(nil, wordBegin, now))
	l.commandWindows = append(l.commandWindows, commandWindow{begin: now})
	if err == nil && l.stopTouching == nil {
		l.startTouching()
	}
	return err
}

// EndCommandWindow ends the command window that is open, if one is.
func (l *Ledger) EndCommandWindow() error {
	last := len(l.commandWindows) - 1
	if last < 0 || !l.commandWindows[last].end.IsZero() {
		return nil
	}
	l.commandWindows[last].end = time.Now()
	return l.append(appendInstant(nil, wordEnd, l.commandWindows[last].end))
}

// startTouching starts a goroutine that updates the ledger's modification time at every touchInterval.
func (l *Ledger) startTouching() {
	stop := make(chan struct{})
	stopped := make(chan struct{})
	path := l.path
	l.stopTouching = func() {
		close(stop)
		<-stopped
	}
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(touchInterval)
		defer ticker.Stop()
		for {
			select {
			case <-stop:
				return
			case now := <-ticker.C:
				// If this fails and the run is killed, the command's work counts as an edit.
				_ = os.Chtimes(path, now, now)
			}
		}
	}()
}

// changedInCommandWindow reports whether path got its present state during a command window.
func (l *Ledger) changedInCommandWindow(path string, found State) bool {
	if len(l.commandWindows) == 0 {
		return false
	}
	changed := found.Changed
	// The file was right when this run began, and yet its time is older or missing. So it was deleted, or moved here with its
	// folder, during the run.
	if !l.opened.IsZero() && changed.Before(l.opened.Add(-clockTick)) {
		return true
	}
	// For a deleted file, the nearest folder that exists shows when it went.
	for dir := path; changed.IsZero() && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		info, _ := safefs.Peek(dir)
		changed = info.Changed
	}
	return slices.ContainsFunc(l.commandWindows, func(s commandWindow) bool {
		begin := s.begin.Add(-clockTick)
		// The file system may keep only whole seconds.
		if changed.Nanosecond() == 0 {
			begin = begin.Truncate(time.Second)
		}
		return !changed.Before(begin) && (s.end.IsZero() || !changed.After(s.end))
	})
}
