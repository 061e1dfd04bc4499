//go:build unix

package eyamledit

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

// editorCommand lets the shell read $EDITOR, which may have arguments and quotes.
func editorCommand(ctx context.Context, path string) *exec.Cmd {
	fallback := "vi"
	if _, err := exec.LookPath("editor"); err == nil {
		fallback = "editor"
	}
	editor := cmp.Or(os.Getenv("EDITOR"), os.Getenv("VISUAL"), fallback)
	return exec.CommandContext(ctx, "/bin/sh", "-c", "exec "+editor+` "$1"`, "sh", path)
}

// guardFolder starts a shell that removes a folder once this process has ended, even by SIGKILL. The shell waits for the end
// of its input, and has a session of its own so that the terminal's signals do not reach it.
func guardFolder(dir string) (stop func(), err error) {
	cmd := exec.Command("/bin/sh", "-c", `read -r line; command -p rm -rf -- "$1"`, "sh", dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stop = func() {
		_ = input.Close()
		_ = cmd.Wait()
	}
	return stop, cmd.Start()
}

func keepOwner(path string, before fs.FileInfo) error {
	stat, ok := before.Sys().(*syscall.Stat_t)
	if !ok {
		return nil
	}
	// A user who cannot give a file away may still give it one of their groups.
	_ = os.Chown(path, -1, int(stat.Gid))
	return os.Chown(path, int(stat.Uid), int(stat.Gid))
}
