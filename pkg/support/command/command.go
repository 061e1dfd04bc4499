// Package command runs programs for providers. [Command.Run] takes arguments and never shell text, ends a command together with
// its children, keeps a bounded amount of output, and is not held up by a daemon that the command leaves running.
//
// The context carries two things that belong to a run: its changes to the environment ([Changes]), and
// the agent's own service ([OwnService]), which a command may ask to stop.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

const (
	// maxOutputBytes is how much of the end of the output is kept.
	maxOutputBytes = 256 << 10
	// maxLineBytes is how much of one line is passed to OnLine.
	maxLineBytes = 8 << 10
	// killGrace is how long a command has to end after it is asked to, before it is killed.
	killGrace = 3 * time.Second
)

// ErrTimeout says that a command was stopped for taking too long.
var ErrTimeout = errors.New("the command timed out")

// ErrNoProgram says that a program was not found.
var ErrNoProgram = errors.New("there is no program")

// Command is a program to run.
type Command struct {
	// Args starts with the program, which is looked for in the PATH of Env unless it has a slash.
	Args []string
	// Line, on Windows, is the whole command line, program and all, in place of the one that
	// quoting Args would give. It suits programs with rules of their own, as cmd.exe and msiexec.exe have.
	Line string
	// Env is the whole environment, in which the last entry for a name wins. It defaults to [RunEnvironment] in the C locale.
	Env []string
	Dir string
	// As is the user and groups to run as, or nil for this process's own.
	As *Identity
	// Umask is in octal, or empty for this process's.
	Umask string
	// Timeout is 0 for no limit.
	Timeout time.Duration
	// MustFinish lets the command run to its end once it has started, even if the context or this process ends first.
	MustFinish bool
	// MayManagePackages makes the command count as MustFinish if it is running a
	// package manager or an account tool when the context ends.
	MayManagePackages bool
	// Service names the service that the command may start, stop or restart. See [OwnService].
	Service string
	Stdin   io.Reader
	// Stdout, if set, receives standard output. [Result.Output] and OnLine then get only standard error.
	Stdout io.Writer
	// Stderr, if set together with Stdout, receives standard error. [Result.Output] and OnLine then get nothing.
	Stderr io.Writer
	// Combine sends standard error to Stdout too.
	Combine bool
	// OnLine, if set, is given the output as it comes, on another goroutine.
	OnLine func(line string)
}

// Identity is who a command runs as.
type Identity struct {
	UID, GID int
	// Groups are the supplementary groups. If it is nil, the command keeps this process's groups.
	Groups []int
}

// Result is how a command ended.
type Result struct {
	Status int
	// Output is standard output and error together, as valid UTF-8, cut to its end if it was long.
	Output string
}

// Run runs the command to its end. Any exit status is a result. An error means
// that it could not start, timed out, died of a signal, or was stopped because ctx ended.
func (c Command) Run(ctx context.Context) (Result, error) {
	if ctx.Err() != nil {
		return Result{}, stopped(ctx)
	}
	if c.Dir != "" {
		if info, err := os.Stat(c.Dir); err != nil || !info.IsDir() {
			return Result{}, fmt.Errorf("there is no directory %s to run in", c.Dir)
		}
	}
	if c.Env == nil {
		c.Env = RunEnvironment(ctx)
		if runtime.GOOS != "windows" {
			c.Env = append(c.Env, "LANG=C", "LC_ALL=C")
		}
	}
	own := ownServiceIn(ctx)
	if own == nil {
		return c.run(ctx)
	}
	forget := own.track(c)
	defer forget()
	return own.postpone(c).run(ctx)
}

func stopped(ctx context.Context) error {
	return fmt.Errorf("the command was stopped: %w", context.Cause(ctx))
}

// Shell returns the arguments that give a line to the shell.
func Shell(line string) []string { return []string{"/bin/sh", "-c", line} }

// Find returns the path of a program. It looks in dirs unless the name is absolute.
// On Windows the name may lack an extension that PATHEXT lists.
func Find(program string, dirs []string) (string, error) {
	if filepath.IsAbs(program) {
		return findSpelling(program)
	}
	for _, dir := range dirs {
		if !filepath.IsAbs(dir) {
			continue
		}
		if path, err := findSpelling(filepath.Join(dir, program)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%w '%s' in %s", ErrNoProgram, program, strings.Join(dirs, string(filepath.ListSeparator)))
}

func findSpelling(path string) (_ string, err error) {
	for _, spelling := range spellings(path) {
		err = checkExecutable(spelling)
		if err == nil {
			return spelling, nil
		}
	}
	return path, err
}

func checkExecutable(path string) error {
	switch info, err := os.Stat(path); {
	case errors.Is(err, os.ErrNotExist):
		return fmt.Errorf("%w %s", ErrNoProgram, path)
	case err != nil:
		return err
	case !info.Mode().IsRegular() || !mayExecute(info.Mode()):
		return fmt.Errorf("%s is not an executable file", path)
	}
	return nil
}
