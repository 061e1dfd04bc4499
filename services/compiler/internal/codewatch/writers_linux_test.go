package codewatch

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAFileIsBeingWrittenUntilItIsClosed(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "common.yaml")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(os.WriteFile(path, []byte("old"), 0o644))
	before, err := Take([]string{dir})
	must(err)
	defer before.Close()
	copying, err := os.Create(path)
	must(err)
	swap, err := os.Create(filepath.Join(dir, ".site.pp.swp"))
	must(err)

	during, err := Take([]string{dir})
	must(err)
	defer during.Close()
	during.Inherit(before)
	// The reports are all that a server has to go by if it does not own the code.
	if got := during.BeingWritten(); got != path || !during.notifier.unclosed[path] || !wasLastWritten(path) {
		t.Errorf("being written: %q; reported: %v", got, during.notifier.unclosed)
	}
	must(copying.Close())
	if got := during.BeingWritten(); got != "" || during.notifier.unclosed[path] {
		t.Errorf("still being written: %q; reported: %v", got, during.notifier.unclosed)
	}
	must(swap.Close())
}

// next takes a snapshot that follows another, which may be nil.
func next(t *testing.T, earlier *Snapshot, root string) *Snapshot {
	t.Helper()
	s, err := Take([]string{root})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	s.Inherit(earlier)
	return s
}

// beginWriting leaves a file open until the test ends.
func beginWriting(t *testing.T, path string) *os.File {
	t.Helper()
	file, err := os.Create(path)
	if err == nil {
		_, err = file.WriteString("so far")
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func TestALogBesideAnIncludedFileHoldsNothingUp(t *testing.T) {
	root, elsewhere := t.TempDir(), t.TempDir()
	first := next(t, nil, root)
	first.Include(filepath.Join(elsewhere, "hiera.yaml"))
	beginWriting(t, filepath.Join(elsewhere, "server.log"))
	if got := first.BeingWritten() + next(t, first, root).BeingWritten(); got != "" {
		t.Errorf("being written: %q", got)
	}
}

func TestAnIncludedFileIsBeingWrittenUntilItIsClosed(t *testing.T) {
	root := t.TempDir()
	path := filepath.Join(t.TempDir(), "global.yaml")
	copying := beginWriting(t, path)
	first := next(t, nil, root)
	first.Include(path)
	if !first.Changed() {
		t.Error("what was read of the file would be used")
	}
	second := next(t, first, root)
	if got := second.BeingWritten(); got != path {
		t.Errorf("being written: %q", got)
	}
	if err := copying.Close(); err != nil {
		t.Fatal(err)
	}
	// The reports are all that a server has to go by if it does not own the file.
	if got := second.unclosed(); len(got) > 0 {
		t.Errorf("not reported as closed: %q", got)
	}
}
