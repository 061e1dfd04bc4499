// Package tool runs the programs that manage a system's packages, services and accounts. [Runner] runs one and logs it, [Require] checks
// that one is installed, and [Memo] caches a program's output.
package tool

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/command"
)

// An error quotes no more than this many lines, from the end of the output.
const quotedLines = 20

// maxOutputBytes leaves room for the list of every package that a distribution has.
const maxOutputBytes = 64 << 20

// searchPath returns the directories of PATH, with /usr/sbin and /sbin added, since cron leaves those out.
func searchPath(ctx context.Context) []string {
	dirs := filepath.SplitList(command.Getenv(ctx, "PATH"))
	for _, dir := range []string{"/usr/sbin", "/sbin"} {
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Require says which of the programs, if any, is missing.
func Require(ctx context.Context, programs ...string) error {
	for _, program := range programs {
		if _, err := command.Find(program, searchPath(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// Has reports whether a program is there.
func Has(ctx context.Context, program string) bool { return Require(ctx, program) == nil }

// Runner runs programs in the C locale.
type Runner struct {
	Log resource.Logger
	// Env adds to the environment.
	Env   []string
	Stdin io.Reader
	// Secret keeps the arguments and the output out of logs and errors.
	Secret bool
	// KeepLocale is for programs whose output is not parsed, and which may pass their locale to a daemon.
	KeepLocale bool
	// MustFinish lets a program that changes something run to its end, even if the run is stopped.
	MustFinish bool
	// Service names the service that a program which changes something may start, stop or restart.
	Service string
}

// With returns a runner with more in its environment.
func (r Runner) With(settings ...string) Runner {
	r.Env = slices.Concat(r.Env, settings)
	return r
}

// Result is the exit status and the output of a program.
type Result struct {
	Status         int
	Stdout, Stderr string
	// what names the command in messages. If secret is set, the messages leave out the command's output.
	what   string
	secret bool
}

// Err returns an error, with the end of the output, unless the status is 0.
func (r Result) Err() error {
	if r.Status == 0 {
		return nil
	}
	lines := strings.Split(strings.TrimSpace(r.Stdout+r.Stderr), "\n")
	lastLines := lines[max(len(lines)-quotedLines, 0):]
	said := strings.Join(lastLines, "\n")
	if said != "" && !r.secret {
		return fmt.Errorf("%s ended with status %d: %s", r.what, r.Status, hideCredentials(said))
	}
	return fmt.Errorf("%s ended with status %d", r.what, r.Status)
}

// Run runs a program that changes something, and streams its output. Any status but 0 is an error.
func (r Runner) Run(ctx context.Context, args ...string) error {
	result, err := r.Try(ctx, args...)
	if err != nil {
		return err
	}
	return result.Err()
}

// RunEach runs commands in turn, until one fails.
func (r Runner) RunEach(ctx context.Context, commands ...[]string) error {
	for _, args := range commands {
		if err := r.Run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

// Try is like Run, but leaves the status to the caller. All of the output is in Stderr.
func (r Runner) Try(ctx context.Context, args ...string) (Result, error) {
	return r.change(ctx, command.Command{Args: args})
}

func (r Runner) change(ctx context.Context, c command.Command) (Result, error) {
	c.MustFinish = r.MustFinish
	c.Service = r.Service
	if !r.Secret {
		c.OnLine = r.Log.Output
	}
	if r.MustFinish && ctx.Err() == nil {
		cancelNotice := context.AfterFunc(ctx, func() {
			r.Log.Log(resource.Notice, "the run stops once "+filepath.Base(c.Args[0])+" has finished")
		})
		defer cancelNotice()
	}
	return r.run(ctx, c)
}

// Ask runs a program that changes nothing. Any status is a result.
func (r Runner) Ask(ctx context.Context, args ...string) (Result, error) {
	stdout := command.Capture{Limit: maxOutputBytes}
	result, err := r.run(ctx, command.Command{Args: args, Stdout: &stdout})
	if stdout.Err() != nil {
		return Result{}, fmt.Errorf("%s: %w", filepath.Base(args[0]), stdout.Err())
	}
	result.Stdout = stdout.String()
	return result, err
}

// Read returns the standard output of a program that changes nothing. Any status but 0 is an error.
func (r Runner) Read(ctx context.Context, args ...string) (string, error) {
	result, err := r.Ask(ctx, args...)
	if err != nil || result.Status == 0 {
		return result.Stdout, err
	}
	// The error quotes standard output only if there is nothing on standard error.
	if result.Stderr != "" {
		result.Stdout = ""
	}
	return "", result.Err()
}

// Succeeds reports whether a program that changes nothing ends with status 0.
func (r Runner) Succeeds(ctx context.Context, args ...string) (bool, error) {
	result, err := r.run(ctx, command.Command{Args: args})
	return err == nil && result.Status == 0, err
}

func (r Runner) run(ctx context.Context, c command.Command) (Result, error) {
	what := filepath.Base(c.Args[0])
	if !r.Secret {
		line := cmp.Or(c.Line, strings.Join(c.Args, " "))
		what = "'" + hideCredentials(line) + "'"
	}
	r.Log.Log(resource.Debug, "running "+what)
	path := "PATH=" + strings.Join(searchPath(ctx), string(filepath.ListSeparator))
	c.Env = append(command.RunEnvironment(ctx), path)
	if !r.KeepLocale {
		c.Env = append(c.Env, "LANG=C", "LC_ALL=C", "LANGUAGE=")
	}
	c.Env = append(c.Env, r.Env...)
	c.Stdin = r.Stdin
	ended, err := c.Run(ctx)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", what, err)
	}
	return Result{Status: ended.Status, Stderr: ended.Output, what: what, secret: r.Secret}, nil
}

// hideCredentials masks the user and password of every address in a text.
func hideCredentials(line string) string {
	parts := strings.Split(line, "://")
	for i := 1; i < len(parts); i++ {
		end := strings.IndexAny(parts[i]+" ", "/ \n")
		if at := strings.LastIndex(parts[i][:end], "@"); at >= 0 {
			parts[i] = "***" + parts[i][at:]
		}
	}
	return strings.Join(parts, "://")
}
