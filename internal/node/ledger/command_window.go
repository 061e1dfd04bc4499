package ledger

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

// pulseInterval is how often a run in a command window touches the ledger, whose time so says when a killed run died.
const pulseInterval = 100 * time.Millisecond

// commandWindow is a time in which a run let another program, such as a package manager, change what it liked.
type commandWindow struct{ begin, end time.Time }

// BeginCommandWindow says that what happens to files until [Ledger.EndCommandWindow] is the work of the run.
func (l *Ledger) BeginCommandWindow() error {
	if len(l.records) == 0 {
		return nil
	}
	now := time.Now()
	err := l.append(appendInstant(nil, wordBegin, now))
	l.commandWindows = append(l.commandWindows, commandWindow{begin: now})
	if err == nil && l.pulse == nil {
		l.startPulse()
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

func (l *Ledger) startPulse() {
	stop, stopped, path := make(chan struct{}), make(chan struct{}), l.path
	l.pulse = func() { close(stop); <-stopped }
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(pulseInterval)
		defer ticker.Stop()
		for {
			select {
			case <-stop:
				return
			case now := <-ticker.C:
				_ = os.Chtimes(path, now, now) // Without it, a killed command's work counts as an edit.
			}
		}
	}()
}

// changedInCommandWindow reports whether what is at path came to be so during a command window.
func (l *Ledger) changedInCommandWindow(path string, found State) bool {
	if len(l.commandWindows) == 0 {
		return false
	}
	changed := found.Changed
	// Nothing says when a file went, or came with its folder. It was right when this run began.
	if !l.opened.IsZero() && changed.Before(l.opened.Add(-clockTick)) {
		return true
	}
	for dir := path; changed.IsZero() && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		info, _ := safefs.Peek(dir)
		changed = info.Changed
	}
	return slices.ContainsFunc(l.commandWindows, func(s commandWindow) bool {
		begin := s.begin.Add(-clockTick)
		if changed.Nanosecond() == 0 {
			begin = begin.Truncate(time.Second)
		}
		return !changed.Before(begin) && (s.end.IsZero() || !changed.After(s.end))
	})
}
