package exec

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// notFound is the status with which a shell says that it found no such program.
const notFound = 127

// Suitable fails the providers of other systems by name.
func (e *instance) Suitable(context.Context) error {
	forUnix := e.implementation == "posix" || e.implementation == "shell"
	switch {
	case onWindows && forUnix, !onWindows && !forUnix:
		return fmt.Errorf("the exec provider %s is not implemented on this system", e.implementation)
	case onWindows && (e.user != "" || e.group != "" || e.umask != ""):
		return errors.New("an exec's user, group and umask are not implemented on Windows")
	}
	return nil
}

// Read checks creates, unless and onlyif. Their commands are run even in noop, since they are meant to change nothing.
func (e *instance) Read(ctx context.Context) ([]resource.Property, error) {
	if e.refreshOnly {
		return nil, nil
	}
	due, err := e.isDue(ctx)
	if err != nil {
		return nil, err
	}
	returns := resource.Property{
		Name:    "returns",
		Current: value.String("notrun"),
		Desired: value.String(strings.Join(e.returns, ", ")),
		Message: "ran",
		Action:  len(e.creates)+len(e.onlyif)+len(e.unless) == 0,
	}
	if !due {
		returns.Current = returns.Desired
	}
	return []resource.Property{returns}, nil
}

// isDue reports whether creates, unless and onlyif all let the command run.
func (e *instance) isDue(ctx context.Context) (bool, error) {
	for _, path := range e.creates {
		if _, err := os.Stat(path); err == nil {
			return false, nil
		}
	}
	if due, err := e.check(ctx, "unless", e.unless, allFail); !due {
		return false, err
	}
	return e.check(ctx, "onlyif", e.onlyif, allSucceed)
}

// These are the values of the argument mustSucceed of [instance.check].
const (
	allSucceed = true
	allFail    = false
)

// check runs the commands of onlyif or unless, and reports whether all succeed or, without mustSucceed, all fail.
func (e *instance) check(ctx context.Context, name string, guards []invocation, mustSucceed bool) (bool, error) {
	for _, guard := range guards {
		result, err := e.run(ctx, guard, nil)
		e.logResult(resource.Debug, result)
		if err != nil {
			return false, fmt.Errorf("%s: %w", name, err)
		}
		if (result.Status == 0) != mustSucceed {
			return false, nil
		}
	}
	return true, nil
}

// Change runs the command.
func (e *instance) Change(ctx context.Context, _ resource.Property) error {
	result, err := e.run(ctx, e.command, e.liveOutput())
	for try := 1; err == nil && !e.accepts(result) && try < e.tries; try++ {
		select {
		case <-time.After(e.trySleep):
		case <-ctx.Done():
		}
		result, err = e.run(ctx, e.command, e.liveOutput())
	}
	if err == nil && !e.accepts(result) {
		err = fmt.Errorf("the command ended with status %d, not %s", result.Status, strings.Join(e.returns, " or "))
	}
	e.report(result, err != nil)
	return err
}

// Refresh runs the refresh command, or else the main one, if creates, unless and onlyif allow.
func (e *instance) Refresh(ctx context.Context) error {
	if due, err := e.isDue(ctx); !due {
		return err
	}
	if e.refresh == nil {
		return e.Change(ctx, resource.Property{})
	}
	result, err := e.run(ctx, *e.refresh, e.liveOutput())
	e.report(result, err != nil || result.Status != 0)
	if err == nil && result.Status != 0 {
		// Puppet does not look at this status, so manifests do not expect it to fail them.
		e.log.Log(resource.Warning, fmt.Sprintf("the refresh command ended with status %d", result.Status))
	}
	return err
}

func (e *instance) accepts(result command.Result) bool {
	return slices.Contains(e.returns, strconv.Itoa(result.Status))
}

// liveOutput returns the function that receives each line as the command prints it, or nil if the output must not be shown.
func (e *instance) liveOutput() func(string) {
	if e.secret || e.logOutput == "false" {
		return nil
	}
	return e.log.Output
}

// report logs a command's output if logoutput asks for that.
func (e *instance) report(result command.Result, failed bool) {
	if e.logOutput == "true" || failed && e.logOutput == "on_failure" {
		e.logResult(resource.Notice, result)
	}
}

func (e *instance) logResult(level resource.Level, result command.Result) {
	switch output := strings.TrimRight(result.Output, "\n"); {
	case output == "":
	case e.secret:
		e.log.Log(level, "[output redacted]")
	default:
		e.log.Log(level, output)
	}
}

func (e *instance) quote(text string) string {
	if e.secret {
		return "[redacted]"
	}
	return "'" + text + "'"
}

func (e *instance) run(ctx context.Context, i invocation, onLine func(string)) (command.Result, error) {
	identity, err := e.identity(ctx)
	if err != nil {
		return command.Result{}, err
	}
	if e.implementation == "posix" || e.implementation == "windows" {
		if _, err := command.Find(i.program(), e.path); err != nil {
			return command.Result{}, e.hide(err)
		}
	}
	environment := command.RunEnvironment(ctx)
	if e.path != nil {
		environment = append(environment, "PATH="+strings.Join(e.path, string(filepath.ListSeparator)))
	}
	c := command.Command{
		Env:     append(environment, e.environment...),
		Dir:     e.cwd,
		As:      identity,
		Umask:   e.umask,
		Timeout: e.timeout,
		OnLine:  onLine,
	}
	c.MayManagePackages = true
	var result command.Result
	if onWindows {
		result, err = e.runOnWindows(ctx, i, c)
		result.Output = strings.ReplaceAll(result.Output, "\r\n", "\n")
	} else {
		c.Args = i.arguments(e.implementation == "shell")
		result, err = c.Run(ctx)
	}
	switch {
	case err == nil && !onWindows && result.Status == notFound && e.logOutput == "false":
		err = fmt.Errorf("a program was not found (status %d)", notFound)
	case err == nil && !onWindows && result.Status == notFound:
		lastLine := strings.TrimSpace(result.Output)
		lastLine = lastLine[strings.LastIndexByte(lastLine, '\n')+1:]
		err = fmt.Errorf("a program was not found (status %d): %s", notFound, e.quote(lastLine))
	case err != nil && result == command.Result{} && ctx.Err() == nil:
		// With an error and no result, the command did not start.
		err = e.hide(err)
	}
	return result, err
}

// hide replaces the error from starting a sensitive command, because that error names the program.
func (e *instance) hide(err error) error {
	if e.secret {
		return errors.New("the command, which is sensitive, could not be started; check its program and cwd")
	}
	return err
}

// identity returns the user and groups to run as, or nil for this process's own. It looks them up for each command, since the run may only
// just have made the accounts.
func (e *instance) identity(ctx context.Context) (_ *command.Identity, err error) {
	identity := command.Identity{UID: os.Geteuid(), GID: os.Getegid()}
	if e.user != "" {
		user, err := e.users.Find(ctx, e.user)
		switch {
		case err != nil:
			return nil, err
		case identity.UID == 0:
			memberships, err := e.groups.Of(ctx, user)
			if err != nil {
				return nil, err
			}
			identity = command.Identity{UID: user.ID, GID: user.GID, Groups: memberships}
		case user.ID != identity.UID:
			return nil, fmt.Errorf("only root can run a command as %s", e.user)
		}
	}
	if e.group != "" {
		if identity.GID, err = e.groups.ID(ctx, e.group); err != nil {
			return nil, err
		}
	}
	if identity.Groups == nil && identity.GID == os.Getegid() {
		// Nothing differs from this process.
		return nil, nil
	}
	return &identity, nil
}
