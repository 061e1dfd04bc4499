package ledger

import (
	"context"
	"fmt"

	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

// ConfirmAbsent records that there is no file at a path, so that a file which someone creates there by hand counts as an edit.
func (l *Ledger) ConfirmAbsent(record Record) error {
	record.Absent = true
	record.SHA256 = Sum(nil)
	return l.Confirm(record)
}

// IsRightlyAbsent reports whether the record of a path says that there is no file, and the file is indeed absent.
func (l *Ledger) IsRightlyAbsent(ctx context.Context, path string) bool {
	record := l.records[path]
	return record != nil && record.Absent && l.Look(ctx, path).Missing()
}

// recordedContent returns the content that a file should have, if the ledger knows it.
func (l *Ledger) recordedContent(record Record) (content []byte, known bool) {
	if record.Absent {
		return nil, true
	}
	return l.copies.read(record.SHA256)
}

// removeMade backs up and removes a file that was made by hand. It returns the checksum of the backup.
func (l *Ledger) removeMade(ctx context.Context, entry *safefs.Entry, edit Edit, sink resource.BackupSink) (string, error) {
	const once = false
	backup, err := l.BackUp(ctx, edit, sink, once)
	if err != nil {
		return "", fmt.Errorf("it cannot be backed up, and so is left as it is: %w", err)
	}
	err = entry.Remove()
	l.Check(ctx, edit.Path)
	return backup, err
}
