package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/bunraku-project/bunraku/internal/node/filebucket"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

// Diff shows an edit, or else says why it cannot.
func (l *Ledger) Diff(edit Edit) (diff, whyNot string) {
	if edit.Secret {
		return "", "the content is secret"
	}
	old, kept := l.recordedContent(edit.Record)
	if !kept {
		return "", "no copy of the last written content is kept"
	}
	var now []byte
	if !edit.Found.Missing() {
		err := edit.Found.Err
		if err == nil {
			now, err = readSmall(edit.Path)
		}
		if err != nil {
			return "", err.Error()
		}
	}
	for _, side := range [][]byte{old, now} {
		if !utf8.Valid(side) || bytes.IndexByte(side, 0) >= 0 {
			return "", "the content is not text"
		}
	}
	return udiff.Unified(edit.Path+" (last written)", edit.Path, string(old), string(now)), ""
}

// Checksums writes the record of every file as sha256sum does.
func (l *Ledger) Checksums(out io.Writer) error {
	var lines strings.Builder
	escaper := strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)
	for _, path := range l.Paths() {
		if l.records[path].Absent {
			continue
		}
		escaped := escaper.Replace(path)
		// sha256sum marks a line whose name is escaped with a backslash at its start.
		if escaped != path {
			lines.WriteByte('\\')
		}
		lines.WriteString(l.records[path].SHA256 + "  " + escaped + "\n")
	}
	_, err := io.WriteString(out, lines.String())
	return err
}

// BackUp keeps an edit, and returns its checksum. With once, an edit that has been kept before is not kept again. If the
// path is not a regular file, nothing is backed up.
func (l *Ledger) BackUp(ctx context.Context, edit Edit, sink resource.BackupSink, once bool) (string, error) {
	record := l.records[edit.Path]
	switch {
	case edit.Found.Missing() || edit.Found.Kind != "" && edit.Found.Kind != safefs.File:
		return "", nil
	case once && record.backedUp != "" && record.backedUp == edit.Found.SHA256:
		return record.backedUp, nil
	}
	entry, err := safefs.Locate(edit.Path, safefs.NoFollow)
	if err != nil {
		return "", err
	}
	defer entry.Close()
	content, err := entry.Open()
	if err != nil {
		return "", err
	}
	defer func() { _ = content.Close() }()
	sum, err := sink.Store(ctx, resource.Backup{
		Path:      edit.Path,
		Size:      edit.Found.Size,
		Content:   content,
		Access:    filebucket.AccessOf(edit.Found.Info),
		Requested: true,
		Shareable: !record.Secret && !record.Part && safefs.IsPublic(edit.Path, edit.Found.Info),
	})
	if err == nil {
		record.backedUp = sum
		l.dirty = true
	}
	return sum, err
}

// Accept records the edited file as the expected state. If there is no file to record, the path is removed from the ledger.
func (l *Ledger) Accept(edit Edit) error {
	if edit.Found.SHA256 == "" {
		return l.Forget(edit.Path)
	}
	edit.SHA256 = edit.Found.SHA256
	edit.Access = edit.Found.Access
	edit.Absent = false
	return l.Confirm(edit.Record)
}

// Revert backs an edit up, and puts back the recorded content, owner and mode. It returns the checksum of the backup, if there is one.
func (l *Ledger) Revert(ctx context.Context, edit Edit, sink resource.BackupSink) (backup string, err error) {
	content, kept := l.recordedContent(edit.Record)
	if !kept {
		return "", errors.New("no copy of the last written content is kept; accept the edit, and a run will write the file")
	}
	if kind := edit.Found.Kind; kind != "" && kind != safefs.File && kind != safefs.Link {
		return "", fmt.Errorf("it is now a %s, which has to be moved away first", kind)
	}
	entry, err := safefs.Locate(edit.Path, safefs.NoFollow)
	if safefs.IsMissing(err) {
		return "", fmt.Errorf("there is no directory %s to hold it", filepath.Dir(edit.Path))
	} else if err != nil {
		return "", err
	}
	defer entry.Close()
	if edit.Absent {
		return l.removeMade(ctx, entry, edit, sink)
	}
	access := edit.Access
	if os.Geteuid() != 0 {
		access.UID = safefs.Keep
		access.GID = safefs.Keep
	}
	// The record is not changed, so after a crash the file is either still edited or right.
	err = entry.Replace(safefs.Replacement{
		Access: access,
		Write: func(w io.Writer) error {
			_, err := w.Write(content)
			return err
		},
		Approve: func(string) (err error) {
			edit.Found = l.Look(ctx, edit.Path)
			const once = false
			if backup, err = l.BackUp(ctx, edit, sink, once); err != nil {
				return fmt.Errorf("it cannot be backed up, and so is left as it is: %w", err)
			}
			return nil
		},
	})
	l.Check(ctx, edit.Path)
	return backup, err
}
