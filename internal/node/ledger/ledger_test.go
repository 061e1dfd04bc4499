//go:build unix

package ledger

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// begin opens a ledger as a run does, and returns how many files are edited.
func begin(t *testing.T, varDir string) (*Ledger, int) {
	t.Helper()
	l, err := Open(varDir, nil)
	must(t, err)
	edits, err := l.Begin(t.Context())
	must(t, err)
	return l, len(edits)
}

func folder(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return dir
}

func TestARunThatStopsAtAnyStepLeavesNoFalseEditAndHidesNone(t *testing.T) {
	const intended, renamed = 2, 3
	for _, recorded := range []bool{false, true} {
		for stop := range 6 {
			varDir, path := t.TempDir(), filepath.Join(folder(t), "file")
			must(t, os.WriteFile(path, []byte("old"), 0o600))
			l, _ := begin(t, varDir)
			if recorded {
				must(t, l.Confirm(Record{Path: path, SHA256: Sum([]byte("old"))}))
			}
			var done func(bool) error
			for _, step := range []func() error{
				func() error { return os.WriteFile(path+"~", []byte("new"), 0o600) },
				func() (err error) {
					done, err = l.Intend(Record{Path: path, SHA256: Sum([]byte("new"))}, path+"~")
					return err
				},
				func() error { return os.Rename(path+"~", path) },
				func() error { return done(true) },
				func() error { return l.Close(t.Context()) },
			}[:stop] {
				must(t, step())
			}
			if _, edits := begin(t, varDir); edits != 0 {
				t.Errorf("recorded %v, after %d steps: a false edit", recorded, stop)
			}
			edit := "mine"
			if stop == intended {
				edit = "new" // What the run was about to write, and never did.
			}
			must(t, os.WriteFile(path, []byte(edit), 0o600))
			if _, edits := begin(t, varDir); (edits == 1) != (recorded || stop >= renamed) {
				t.Errorf("recorded %v, after %d steps and an edit: %d edits", recorded, stop, edits)
			}
		}
	}
}

func TestALaterRunsTemporaryDoesNotUndoAnIntent(t *testing.T) {
	varDir, path := t.TempDir(), filepath.Join(folder(t), "file")
	l, _ := begin(t, varDir)
	must(t, l.Confirm(Record{Path: path, SHA256: Sum([]byte("old"))}))
	must(t, os.WriteFile(path+"~", []byte("new"), 0o600))
	_, err := l.Intend(Record{Path: path, SHA256: Sum([]byte("new"))}, path+"~")
	must(t, err)
	must(t, os.Rename(path+"~", path))
	must(t, os.WriteFile(path+"~", []byte("newer"), 0o600))
	if _, edits := begin(t, varDir); edits != 0 {
		t.Error("a false edit")
	}
}

func TestASurveyHidesNothingThatHappensAfterIt(t *testing.T) {
	varDir, dir := t.TempDir(), folder(t)
	record := func(names ...string) {
		l, _ := begin(t, varDir)
		for _, name := range names {
			path := filepath.Join(dir, name)
			must(t, os.MkdirAll(filepath.Dir(path), 0o700))
			must(t, os.WriteFile(path, []byte(path), 0o600))
			must(t, l.Confirm(Record{Path: path, SHA256: Sum([]byte(path))}))
		}
		must(t, l.Close(t.Context()))
	}
	record("a", "b", "c/a", "d")
	seen := NewSightings()
	for i, change := range []func(){
		func() { record("e") },
		func() { must(t, os.Remove(filepath.Join(dir, "b"))) },
	} {
		if edits, err := Survey(t.Context(), varDir, seen); err != nil || edits != nil {
			t.Fatalf("the survey gave %v, %v", edits, err)
		}
		change()
		l, err := Open(varDir, seen)
		must(t, err)
		if edits, err := l.Begin(t.Context()); err != nil || len(edits) != i || len(l.Paths()) != 5 {
			t.Errorf("after change %d: %v, %v, of %v", i, edits, err, l.Paths())
		}
	}
}

func TestALineCutShortIsDroppedAndOtherDamageIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		"bunraku ledger 1\nintent\t\"/a": "",
		"bunraku ledger 1\nfile\t\"/a\n": "ledger:2 is damaged",
		"":                               "ledger:1 is damaged",
		"bunraku ledger 2\n":             "is in format 2",
	} {
		varDir := t.TempDir()
		must(t, os.Mkdir(filepath.Dir(Path(varDir)), 0o700))
		must(t, os.WriteFile(Path(varDir), []byte(content), 0o600))
		if _, err := Open(varDir, nil); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, not %q", content, err, want)
		}
	}
}

func TestAFileTooLargeToKeepStillHasItsChecksum(t *testing.T) {
	varDir, path, content := t.TempDir(), filepath.Join(folder(t), "file"), make([]byte, largestCopy+1)
	must(t, os.WriteFile(path, content, 0o600))
	l, _ := begin(t, varDir)
	must(t, l.Confirm(Record{Path: path, SHA256: l.Look(t.Context(), path).SHA256}))
	content[0] = 1
	must(t, os.WriteFile(path, content, 0o600))
	edit, edited := l.Check(t.Context(), path)
	if _, err := l.Revert(t.Context(), edit, nil); !edited || l.copies.total != 0 || err == nil {
		t.Errorf("edited is %v, %d bytes are kept, and reverting gave %v", edited, l.copies.total, err)
	}
}
