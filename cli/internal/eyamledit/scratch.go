package eyamledit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// editorStopTimeout is how long an editor has to put the terminal in order once it is told to end.
const editorStopTimeout = 2 * time.Second

// scratch is a private folder with the file that is edited. The editor's swap files and backups land there too.
type scratch struct {
	dir, file string
	messages  io.Writer
	stopGuard func()
}

func newScratch(messages io.Writer) (*scratch, error) {
	dir, err := makePrivateFolder()
	if err != nil {
		return nil, err
	}
	s := &scratch{dir: dir, file: filepath.Join(dir, "decrypted.yaml"), messages: messages}
	s.stopGuard, err = guardFolder(dir)
	if err != nil {
		_ = os.Remove(dir)
		return nil, err
	}
	return s, nil
}

// makePrivateFolder prefers the places that Linux keeps in memory.
func makePrivateFolder() (string, error) {
	const prefix = "bunraku-eyaml-"
	for _, parent := range []string{os.Getenv("XDG_RUNTIME_DIR"), "/dev/shm"} {
		if parent == "" {
			continue
		}
		if dir, err := os.MkdirTemp(parent, prefix); err == nil {
			return dir, nil
		}
	}
	return os.MkdirTemp("", prefix)
}

// remove wipes the folder's files as far as it can, and then removes the folder.
func (s *scratch) remove() {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			overwrite(filepath.Join(s.dir, entry.Name()))
		}
	}
	if err := os.RemoveAll(s.dir); err != nil {
		fmt.Fprintf(s.messages, "warning: plain text may be left in %s: %v\n", s.dir, err)
	}
	s.stopGuard()
}

// overwrite fills a file with zeros, in case it is on a disk. Not every file system writes them over the old blocks.
func overwrite(path string) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil {
		_, _ = file.Write(make([]byte, info.Size()))
		_ = file.Sync()
	}
}

func runEditor(ctx context.Context, path string) error {
	cmd := editorCommand(ctx, path)
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = editorStopTimeout
	err := cmd.Run()
	if ctx.Err() != nil {
		return errors.New("the edit was interrupted")
	}
	if err != nil {
		return fmt.Errorf("the editor failed: %w", err)
	}
	return nil
}
