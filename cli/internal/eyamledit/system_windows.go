package eyamledit

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/windows"
)

// editorCommand reads %EDITOR% as the path of a program, or else as a command line.
func editorCommand(ctx context.Context, path string) *exec.Cmd {
	editor := cmp.Or(strings.TrimSpace(os.Getenv("EDITOR")), "notepad.exe")
	words, err := windows.DecomposeCommandLine(editor)
	if _, statErr := os.Stat(editor); statErr == nil || err != nil {
		words = []string{editor}
	}
	return exec.CommandContext(ctx, words[0], append(words[1:], path)...)
}

// guardFolder does nothing on Windows, where a process that is ended by force leaves its folder behind.
func guardFolder(string) (stop func(), err error) { return func() {}, nil }

// keepOwner does nothing on Windows, where a new file inherits the access list of its folder.
func keepOwner(string, fs.FileInfo) error { return nil }
