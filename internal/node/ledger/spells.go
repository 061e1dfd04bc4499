package ledger

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

// pulseInterval is how often a run in a spell touches the ledger, whose time so says when a killed run died.
const pulseInterval = 100 * time.Millisecond

// spell is a time in which a run let another program, such as a package manager, change what it liked.
type spell struct{ begin, end time.Time }

// BeginSpell says that what happens to files until [Ledger.EndSpell] is the work of the run.
func (l *Ledger) BeginSpell() error {
	if len(l.records) == 0 {
		return nil
	}
	now := time.Now()
	err := l.append(appendInstant(nil, wordBegin, now))
	l.spells = append(l.spells, spell{begin: now})
	if err == nil && l.pulse == nil {
		l.startPulse()
	}
	return err
}

// EndSpell ends the spell that is open, if one is.
func (l *Ledger) EndSpell() error {
	last := len(l.spells) - 1
	if last < 0 || !l.spells[last].end.IsZero() {
		return nil
	}
	l.spells[last].end = time.Now()
	return l.append(appendInstant(nil, wordEnd, l.spells[last].end))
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

// changedInSpell reports whether what is at path came to be so during a spell.
func (l *Ledger) changedInSpell(path string, found State) bool {
	if len(l.spells) == 0 {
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
	return slices.ContainsFunc(l.spells, func(s spell) bool {
		begin := s.begin.Add(-clockTick)
		if changed.Nanosecond() == 0 {
			begin = begin.Truncate(time.Second)
		}
		return !changed.Before(begin) && (s.end.IsZero() || !changed.After(s.end))
	})
}
