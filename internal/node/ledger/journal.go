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

// Begin is [Ledger.Edits] for one who holds the run lock and may go on to change files. It writes nothing.
func (l *Ledger) Begin(ctx context.Context) ([]Edit, error) {
	began := time.Now()
	edits, err := l.Edits(ctx)
	if err != nil {
		return nil, err
	}
	l.commandWindows, l.opened = nil, began
	for _, edit := range edits {
		l.Notice(edit.Path)
	}
	return edits, nil
}

// Notice marks a file as edited until it is right again, or has a new record.
func (l *Ledger) Notice(path string) {
	if record := l.records[path]; !record.edited {
		record.edited, l.dirty = true, true
	}
}

// Conceal makes the content of a file secret.
func (l *Ledger) Conceal(path string) {
	if record := l.records[path]; record != nil && !record.Secret {
		record.Secret, l.dirty = true, true
	}
}

// SetOwners replaces the owners of a file. With none, it leaves the ledger.
func (l *Ledger) SetOwners(path string, owners []string) {
	if len(owners) == 0 {
		delete(l.records, path)
		l.dirty = true
	} else if record := l.records[path]; !slices.Equal(record.Owners, owners) {
		record.Owners, l.dirty = owners, true
	}
}

// Confirm records a file that is right as it stands.
func (l *Ledger) Confirm(record Record) error {
	old := l.records[record.Path]
	if old != nil {
		record.Secret = record.Secret || old.Secret
		record.Part = record.Part || old.Part
		if old.SHA256 == record.SHA256 && old.Access == record.Access && old.Secret == record.Secret && old.Part == record.Part && old.Absent == record.Absent && !old.edited {
			return nil
		}
	}
	record.edited, record.backedUp = false, ""
	return errors.Join(l.copies.keep(record.Path, record.SHA256), l.commit(record))
}

func (l *Ledger) commit(record Record) error {
	err := l.append(appendRecord(nil, wordFile, record))
	if old := l.records[record.Path]; old != nil && old.SHA256 != record.SHA256 {
		l.copies.supersede(old.SHA256, l.records)
	}
	l.put(record)
	return err
}

// Intend returns once the ledger says that a finished temporary file is to take the place of
// record.Path. Call done with whether it did. Both work even after an error, which means only
// that a crash would leave the record behind the file.
func (l *Ledger) Intend(record Record, temporary string) (done func(replaced bool) error, err error) {
	// To lose a first record to a power cut makes no false edit, and is not worth a wait for the disk.
	write := l.append
	if old := l.records[record.Path]; old != nil {
		write = l.appendDurably
		record.Secret = record.Secret || record.Part && old.Secret // The rest of the file is as secret as it was.
	}
	info, err := safefs.Peek(temporary)
	record.Access, record.edited, record.backedUp = info.Access, false, ""
	err = errors.Join(err, l.copies.keep(temporary, record.SHA256),
		write(appendRecord(nil, fmt.Sprintf("%s\t%q", wordIntent, temporary), record)))
	return func(replaced bool) error {
		if !replaced {
			return l.append(fmt.Appendf(nil, "%s\t%q\n", wordUndone, record.Path))
		}
		err := l.commit(record)
		l.seen.wrote(record.Path, record.SHA256)
		return err
	}, err
}

// Forget returns once the disk says that a path has no record.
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

// append starts from a fresh copy, so that no line joins one that was cut short.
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
		_ = l.journal.Close() // What it holds is about to be replaced.
		l.journal = nil
	}
}

// Journaled reports whether anything has been written since the ledger was opened.
func (l *Ledger) Journaled() bool { return l.journal != nil || len(l.commandWindows) > 0 }

// Close takes in what was changed during command windows, and leaves the records in short. It writes nothing if nothing is new.
func (l *Ledger) Close(ctx context.Context) error {
	if l.pulse != nil {
		l.pulse()
		l.pulse = nil
	}
	if len(l.commandWindows) > 0 {
		// An interrupted run leaves the command windows for the next to judge by.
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
	l.dirty, l.copies.wanted = false, nil
	return errors.Join(err, l.copies.sweep(l.records))
}
