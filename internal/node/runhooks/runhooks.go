// Package runhooks runs the commands that the settings prerun_command and postrun_command put around a run.
package runhooks

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/support/command"
)

// afterStopLimit is how long the command after a run may take if the run was stopped.
const afterStopLimit = time.Minute

// Commands are two command lines, of which either may be empty.
type Commands struct{ Prerun, Postrun string }

// Before runs the command that must succeed for a catalog to be applied. If it fails, show is given its output.
func (c Commands) Before(ctx context.Context, show func(output string)) error {
	if err := run(ctx, c.Prerun, show); err != nil {
		return fmt.Errorf("nothing was applied, since prerun_command failed: %w", err)
	}
	return nil
}

// After runs the command that follows every run. If it fails, show is given its output.
// It also follows a run that was stopped, since it may have to undo what Before did.
func (c Commands) After(ctx context.Context, show func(output string)) error {
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), afterStopLimit)
		defer cancel()
	}
	if err := run(ctx, c.Postrun, show); err != nil {
		return fmt.Errorf("postrun_command failed: %w", err)
	}
	return nil
}

// run keeps the line and its output out of the error, since the error is sent off the node in a report.
func run(ctx context.Context, line string, show func(output string)) error {
	if line == "" {
		return nil
	}
	hook := command.Command{Args: command.Shell(line), MayManagePackages: true}
	if runtime.GOOS == "windows" {
		hook.Args, hook.Line = command.Verbatim(line)
	}
	result, err := hook.Run(ctx)
	if err == nil && result.Status != 0 {
		err = fmt.Errorf("it ended with status %d", result.Status)
	}
	output := strings.TrimSpace(result.Output)
	if err != nil && output != "" {
		show(output)
	}
	return err
}
