package ledger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

// Begin is [Ledger.Edits] for a caller that holds the run lock and may go on to change files. It writes nothing.
func (l *Ledger) Begin(ctx context.Context) ([]Edit, error) {
	began := time.Now()
	edits, err := l.Edits(ctx)
	if err != nil {
		return nil, err
	}
	l.commandWindows = nil
	l.opened = began
	for _, edit := range edits {
		l.Notice(edit.Path)
	}
	return edits, nil
}

// Notice marks a file as edited until it is right again, or has a new record.
func (l *Ledger) Notice(path string) {
	if record := l.records[path]; !record.edited {
		record.edited = true
		l.dirty = true
	}
}

// Conceal makes the content of a file secret.
func (l *Ledger) Conceal(path string) {
	if record := l.records[path]; record != nil && !record.Secret {
		record.Secret = true
		l.dirty = true
	}
}

// SetOwners replaces the owners of a file. With no owners, the file is removed from the ledger.
func (l *Ledger) SetOwners(path string, owners []string) {
	if len(owners) == 0 {
		delete(l.records, path)
		l.dirty = true
	} else if record := l.records[path]; !slices.Equal(record.Owners, owners) {
		record.Owners = owners
		l.dirty = true
	}
}

// Confirm records a file that is right as it stands.
func (l *Ledger) Confirm(record Record) error {
	old := l.records[record.Path]
	if old != nil {
		record.Secret = record.Secret || old.Secret
		record.Part = record.Part || old.Part
		isSameFile := old.SHA256 == record.SHA256 && old.Access == record.Access
		hasSameFlags := old.Secret == record.Secret && old.Part == record.Part && old.Absent == record.Absent
		if isSameFile && hasSameFlags && !old.edited {
			return nil
		}
	}
	record.edited = false
	record.backedUp = ""
	copyErr := l.copies.keep(record.Path, record.SHA256)
	commitErr := l.commit(record)
	return errors.Join(copyErr, commitErr)
}

func (l *Ledger) commit(record Record) error {
	err := l.append(appendRecord(nil, wordFile, record))
	if old := l.records[record.Path]; old != nil && old.SHA256 != record.SHA256 {
		l.copies.supersede(old.SHA256, l.records)
	}
	l.put(record)
	return err
}

// Intend records that a finished temporary file is about to replace record.Path. Call done afterwards, and tell it whether the replacement
// happened. The caller may go on after an error from either: it means only that a crash could leave the record out of date.
func (l *Ledger) Intend(record Record, temporary string) (done func(replaced bool) error, err error) {
	// If a power cut loses a file's first record, no edit is falsely reported. So only a later record waits for the disk.
	write := l.append
	if old := l.records[record.Path]; old != nil {
		write = l.appendDurably
		// If only a part is replaced, the rest of the file is as secret as it was.
		record.Secret = record.Secret || record.Part && old.Secret
	}
	info, err := safefs.Peek(temporary)
	record.Access = info.Access
	record.edited = false
	record.backedUp = ""
	copyErr := l.copies.keep(temporary, record.SHA256)
	start := fmt.Sprintf("%s\t%q", wordIntent, temporary)
	writeErr := write(appendRecord(nil, start, record))
	err = errors.Join(err, copyErr, writeErr)
	done = func(replaced bool) error {
		if !replaced {
			return l.append(fmt.Appendf(nil, "%s\t%q\n", wordUndone, record.Path))
		}
		err := l.commit(record)
		l.seen.wrote(record.Path, record.SHA256)
		return err
	}
	return done, err
}

// Forget removes the record of a path, and returns once the removal is on the disk.
func (l *Ledger) Forget(path string) error {
	if l.records[path] == nil {
		return nil
	}
	delete(l.records, path)
	return l.appendDurably(fmt.Appendf(nil, "%s\t%q\n", wordGone, path))
}

func (l *Ledger) appendDurably(line []byte) error {
	if err := l.append(line); err != nil {
		return err
	}
	return l.journal.Sync()
}

// append adds a line to the file. The first call rewrites the file, so that no line joins one that a crash cut short.
func (l *Ledger) append(line []byte) (err error) {
	l.dirty = true
	if l.journal == nil {
		if err = l.rewrite(); err == nil {
			l.journal, err = os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND, 0)
		}
		if err != nil {
			return err
		}
	}
	if _, err = l.journal.Write(line); err != nil {
		l.closeJournal()
	}
	return err
}

func (l *Ledger) rewrite() error {
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(l.path, l.render(), 0o600)
}

func (l *Ledger) closeJournal() {
	if l.journal != nil {
		// An error does not matter, since the file is about to be replaced.
		_ = l.journal.Close()
		l.journal = nil
	}
}

// Journaled reports whether anything has been written since the ledger was opened.
func (l *Ledger) Journaled() bool { return l.journal != nil || len(l.commandWindows) > 0 }

// Close records the files that were changed during command windows, and compacts the file. It writes nothing if nothing is new.
func (l *Ledger) Close(ctx context.Context) error {
	if l.stopTouching != nil {
		l.stopTouching()
		l.stopTouching = nil
	}
	if len(l.commandWindows) > 0 {
		// If this is interrupted, the command windows stay in the file, for the next run to use.
		if _, err := l.Edits(ctx); err == nil {
			l.commandWindows = nil
		}
	}
	l.closeJournal()
	if !l.dirty {
		return nil
	}
	var err error
	for _, path := range l.copies.wanted {
		if record := l.records[path]; record != nil {
			err = errors.Join(err, l.copies.keep(path, record.SHA256))
		}
	}
	if err := l.rewrite(); err != nil {
		return err
	}
	l.dirty = false
	l.copies.wanted = nil
	return errors.Join(err, l.copies.sweep(l.records))
}
