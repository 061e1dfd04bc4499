package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

// base is the back end with no service manager: there are only the manifest's commands and the process table.
type base struct{}

func (base) suitable(context.Context) error { return nil }

func (base) names(context.Context) ([]string, error) { return nil, nil }

func (base) running(ctx context.Context, s *instance) (bool, error) {
	pid, err := s.findProcess(ctx)
	return pid != 0, err
}

func (base) control(ctx context.Context, s *instance, verb string) error {
	return s.perform(ctx, verb, nil)
}

func (s *instance) launch(ctx context.Context) error {
	if s.binary == "" {
		return errors.New("there is no way to start it: give start or binary")
	}
	return s.run.Run(ctx, command.Shell(s.binary)...)
}

func (s *instance) terminate(ctx context.Context) error {
	pid, err := s.findProcess(ctx)
	if err != nil || pid == 0 {
		return err
	}
	found, err := os.FindProcess(pid)
	if err == nil {
		signalErr := found.Signal(syscall.SIGTERM)
		err = errors.Join(signalErr, found.Release())
	}
	if err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("process %d cannot be ended: %w", pid, err)
	}
	return nil
}

// process is a line of ps, all of which a pattern may match.
type process struct {
	pid  int
	line string
}

// findProcess returns the first process that matches the pattern, or 0.
func (s *instance) findProcess(ctx context.Context) (int, error) {
	if s.pattern == "" {
		return 0, errors.New("an empty pattern would match any process")
	}
	pattern, err := rubyregexp.Compile(s.pattern, 0)
	if err != nil {
		return 0, fmt.Errorf("the pattern is not a regular expression: %w", err)
	}
	processes, err := s.provider.processes.Get("", func() ([]process, error) {
		args := []string{"ps", "-ef"}
		if runtime.GOOS != "linux" {
			args[1] = "auxwww"
		}
		// A wide screen keeps ps from cutting lines short.
		table, err := s.run.With("COLUMNS=65535").Read(ctx, args...)
		return parseProcesses(table, os.Getpid(), strings.Join(args, " ")), err
	})
	for _, p := range processes {
		if matches, err := pattern.MatchString(p.line); err != nil || matches {
			return p.pid, err
		}
	}
	return 0, err
}

// parseProcesses reads the output of ps. It leaves out zombies, ps itself, and
// this process, whose arguments may well name the service.
func parseProcesses(table string, self int, ps string) (processes []process) {
	column := 1
	for line := range strings.Lines(strings.ToValidUTF8(table, "\uFFFD")) {
		fields := strings.Fields(line)
		isPs := strings.HasSuffix(line, " "+ps+"\n")
		isZombie := strings.HasSuffix(line, " <defunct>\n")
		if len(fields) < 2 || isPs || isZombie {
			continue
		}
		// BusyBox's ps has the process ID in the first column.
		if fields[0] == "PID" {
			column = 0
		}
		if pid, err := strconv.Atoi(fields[column]); err == nil && pid > 0 && pid != self {
			processes = append(processes, process{pid: pid, line: line})
		}
	}
	return processes
}
