//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/fsnotify/fsnotify"
)

func TestAnEditThatIsKilledLeavesNoPlainText(t *testing.T) {
	t.Parallel()
	runtimeDir := t.TempDir()
	watcher, err := fsnotify.NewWatcher()
	check(t, err)
	defer func() { _ = watcher.Close() }()
	check(t, watcher.Add(runtimeDir))

	cmd := command(t, "eyaml", "edit", filepath.Join(t.TempDir(), "new.eyaml"))
	cmd.Env = append(os.Environ(), "XDG_RUNTIME_DIR="+runtimeDir, `EDITOR=sh -c 'kill -s KILL $PPID'`)
	err = cmd.Run()
	if cmd.ProcessState.Exited() {
		t.Fatalf("the command was not killed: %v", err)
	}
	for late, isRemoved := deadline(t).Done(), false; !isRemoved; {
		select {
		case change := <-watcher.Events:
			isRemoved = change.Has(fsnotify.Remove)
		case <-late:
			t.Fatal("the folder of plain text is still there")
		}
	}
}
