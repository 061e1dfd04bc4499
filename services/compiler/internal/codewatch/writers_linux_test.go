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
