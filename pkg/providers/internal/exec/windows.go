package exec

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

const onWindows = runtime.GOOS == "windows"

// runOnWindows gives a line to its program as it stands, with no shell between, or else to PowerShell.
func (e *instance) runOnWindows(ctx context.Context, i invocation, c command.Command) (command.Result, error) {
	if e.implementation == "windows" || i.args != nil {
		c.Args = i.args
		if i.args == nil {
			c.Args, c.Line = command.Verbatim(i.line)
		}
		return c.Run(ctx)
	}
	// In a private file, a script can be of any length, and its secrets show in no list of processes.
	dir := filepath.Join(os.TempDir(), "bunraku-"+rand.Text())
	if err := winacl.MakePrivate(dir); err != nil {
		return command.Result{}, err
	}
	script := filepath.Join(dir, "exec.ps1")
	defer func() {
		_ = os.Remove(script)
		_ = os.Remove(dir)
	}()
	// Without a byte order mark, Windows PowerShell reads the file in the machine's code page. The added line makes a
	// script that does not exit by itself end with the status of the last program that it ran.
	text := "\uFEFF" + strings.TrimSpace(i.line) + "\r\n\r\nexit $LASTEXITCODE\r\n"
	err := os.WriteFile(script, []byte(text), 0o600)
	if err == nil {
		c.Args, err = command.PowerShell(ctx, e.implementation, script, e.path)
	}
	if err != nil {
		return command.Result{}, err
	}
	return c.Run(ctx)
}
