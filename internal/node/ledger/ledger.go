// Package ledger remembers what each managed file held when a run last wrote it
// or found it right, and so tells a hand edit from the work of a run.
//
// The ledger is one text file. A run appends to it ahead of each change, so that it is correct wherever the run
// is killed, and compacts it to one line for each file at its end (journal.go, format.go).
// Beside it are copies of the content, for diffs and for putting a file back (copies.go, settle.go).
// A change made while a run had a command running counts as the run's own (command_window.go).
//
// Anyone may read it at any time. Only the holder of the run lock may change it.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/internal/sys/filelock"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

// Fact is the name of the fact that lists the edited files.
const Fact = "drifted_files"

// Record describes the expected state of a managed file.
type Record struct {
	// Path has no link in it.
	Path   string
	SHA256 string
	Access safefs.Access
	// Secret keeps the content out of diffs. Part is set if resources manage only parts of the file.
	Secret, Part bool
	// Absent says that there was no file, where a purge would have emptied one. SHA256 is then the checksum of empty content.
	Absent bool
	// Owners are the resources that manage it, sorted.
	Owners []string

	// edited is set once a run has found the file edited, so that a later change is not mistaken for the run's own.
	edited bool
	// backedUp is the checksum of the edit that was last backed up.
	backedUp string
}

// Edit is a file that is not as its record says.
type Edit struct {
	Record
	Found State
}

// Summary holds the details of an edit that are safe to report.
type Summary struct {
	Path    string
	Deleted bool
	// Expected and Found are empty for a secret file, whose checksum would let its content be guessed.
	Expected, Found string
	BackedUp        bool
}

// Summary returns the edit's summary. It leaves BackedUp empty, for the caller that backs up the edit to set.
func (e Edit) Summary() Summary {
	summary := Summary{Path: e.Path, Deleted: e.Found.Missing()}
	if !e.Secret {
		summary.Expected = e.SHA256
		summary.Found = e.Found.SHA256
	}
	return summary
}

// Ledger is the records of one vardir. It is not safe for concurrent use.
type Ledger struct {
	path    string
	records map[string]*Record
	seen    *Sightings
	copies  contentCopies
	// intents are the replacements that the file announces, but whose outcome it does not record, as after a crash.
	intents map[string]intent
	// commandWindows are the times in which a run let other programs work.
	commandWindows []commandWindow
	// opened is when the run of this process began, if there is one.
	opened time.Time
	// loaded is the file as it was read.
	loaded string
	// folder is set while all the files are being looked at.
	folder *safefs.Folder
	// dirty is set while the file differs from the compacted records.
	dirty   bool
	journal *os.File
	// stopTouching stops the goroutine that keeps touching the file. It is nil if there is none.
	stopTouching func()
}

// Path returns where the ledger of a vardir is kept.
func Path(varDir string) string { return filepath.Join(varDir, "drift", "ledger") }

// LockPath returns the file that a run locks.
func LockPath(varDir string) string { return filepath.Join(varDir, "state", "run.lock") }

// Open reads the ledger of a vardir, and writes nothing. Sightings from earlier in the same run save work; they may be nil.
func Open(varDir string, seen *Sightings) (*Ledger, error) {
	if seen == nil {
		seen = NewSightings()
	}
	l := &Ledger{path: Path(varDir), records: map[string]*Record{}, intents: map[string]intent{}, seen: seen}
	l.copies = contentCopies{dir: filepath.Join(filepath.Dir(l.path), "content")}
	data, err := os.ReadFile(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	}
	// A ledger that the survey has parsed is used again if the file is still the same.
	surveyed := seen.surveyed
	if err == nil && surveyed != nil && surveyed.path == l.path && surveyed.loaded == string(data) {
		seen.surveyed = nil
		return surveyed, nil
	}
	if err == nil {
		err = l.parse(string(data))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the checksums of managed files: %w", err)
	}
	return l, nil
}

// OpenLocked waits for the run lock, and calls waiting once if that takes a while. Call release when done.
func OpenLocked(ctx context.Context, varDir string, waiting func()) (l *Ledger, release func(), err error) {
	const poll = 25 * time.Millisecond
	const triesBeforeNotice = int(time.Second / poll)
	for tries := 0; release == nil; tries++ {
		release, err = filelock.Try(LockPath(varDir))
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil, fmt.Errorf("no run has used the vardir %s", varDir)
		} else if err != nil {
			return nil, nil, fmt.Errorf("cannot take the run lock: %w", err)
		}
		if release != nil {
			break
		}
		if tries == triesBeforeNotice {
			waiting()
		}
		select {
		case <-ctx.Done():
			return nil, nil, fmt.Errorf("a run is still in progress: %w", context.Cause(ctx))
		case <-time.After(poll):
		}
	}
	if l, err = Open(varDir, nil); err != nil {
		release()
		return nil, nil, err
	}
	return l, release, nil
}

// Survey returns the edits of a vardir without the run lock.
func Survey(ctx context.Context, varDir string, seen *Sightings) ([]Edit, error) {
	const maxTries = 5
	for tries := 1; ; tries++ {
		l, err := Open(varDir, seen)
		if err != nil {
			return nil, err
		}
		edits, err := l.Edits(ctx)
		if err == nil && edits == nil && !l.dirty {
			l.seen.surveyed = l
		}
		if err != nil || edits == nil || tries == maxTries {
			return edits, err
		}
		// A run in progress may have replaced a file since the ledger was read.
		if info, err := os.Stat(l.path); err == nil && info.Size() == int64(len(l.loaded)) {
			return edits, nil
		}
	}
}

// Paths returns the paths that have records, sorted.
func (l *Ledger) Paths() []string { return slices.Sorted(maps.Keys(l.records)) }

// SecretPaths returns the paths whose content is secret, sorted.
func (l *Ledger) SecretPaths() []string {
	var paths []string
	for path, record := range l.records {
		if record.Secret {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Record returns the record of a path.
func (l *Ledger) Record(path string) (Record, bool) {
	if record := l.records[path]; record != nil {
		return *record, true
	}
	return Record{}, false
}

// Look returns the current state of a path.
func (l *Ledger) Look(ctx context.Context, path string) State {
	return l.seen.look(ctx, path, l.folder)
}

// Edits returns the edited files, by path. It first settles the replacements that a killed run announced but did not record as done.
func (l *Ledger) Edits(ctx context.Context) ([]Edit, error) {
	l.decideIntents(ctx)
	l.folder = &safefs.Folder{}
	defer func() {
		l.folder.Close()
		l.folder = nil
	}()
	var edits []Edit
	for _, path := range l.Paths() {
		if edit, edited := l.Check(ctx, path); edited {
			edits = append(edits, edit)
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return edits, nil
}

// Check compares one file with its record, if it has one. If a run's own command changed the file, the record is updated,
// and the change does not count as an edit.
func (l *Ledger) Check(ctx context.Context, path string) (Edit, bool) {
	record := l.records[path]
	if record == nil {
		return Edit{}, false
	}
	switch found := l.Look(ctx, path); {
	case ctx.Err() != nil:
	case found.SHA256 == record.SHA256, record.Absent && found.Missing():
		if record.edited {
			record.edited = false
			record.backedUp = ""
			l.dirty = true
		}
	case record.edited || !l.changedInCommandWindow(path, found):
		return Edit{Record: *record, Found: found}, true
	case found.SHA256 == "":
		// A command of the run removed the file.
		delete(l.records, path)
		l.dirty = true
	default:
		// A command of the run changed the file.
		record.SHA256 = found.SHA256
		record.Access = found.Access
		l.dirty = true
		record.Absent = false
		l.copies.wanted = append(l.copies.wanted, path)
	}
	return Edit{}, false
}

// decideIntents finds out whether each announced replacement took place. It did if the temporary file is gone and the managed
// file has changed.
func (l *Ledger) decideIntents(ctx context.Context) {
	for path, intent := range l.intents {
		// A temporary file with other content belongs to a later run, which was killed before it could record its intent.
		left := l.Look(ctx, intent.temporary)
		gone := left.Missing() || left.SHA256 != "" && left.SHA256 != intent.SHA256
		if !gone {
			continue
		}
		old := l.records[path]
		if old == nil || l.Look(ctx, path).SHA256 != old.SHA256 {
			l.put(intent.Record)
		}
	}
	clear(l.intents)
}

// put replaces a record, and adds its owners to those of the old one.
func (l *Ledger) put(record Record) {
	if old := l.records[record.Path]; old != nil {
		added := record.Owners
		record.Owners = old.Owners
		for _, owner := range added {
			if i, found := slices.BinarySearch(record.Owners, owner); !found {
				record.Owners = slices.Insert(slices.Clip(record.Owners), i, owner)
			}
		}
	}
	l.records[record.Path] = &record
}
