//go:build unix

package command

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// run runs the command until it or ctx ends.
func (c Command) run(ctx context.Context) (Result, error) {
	if c.Line != "" {
		return Result{}, errors.New("only Windows takes a command line as it stands")
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return Result{}, err
	}
	// The guard comes first, so that the command is never without it.
	dismissGuard := func() {}
	if c.MustFinish {
		dismissGuard = guardOutput(reader)
	}
	defer dismissGuard()
	process, err := c.start(writer)
	_ = writer.Close()
	if err != nil {
		return Result{}, errors.Join(err, reader.Close())
	}
	output := make(chan string)
	go collect(reader, c.OnLine, output)
	result, err := c.wait(ctx, child{
		process: process,
		end:     func() { endGroup(process.Process.Pid) },
		guard:   func() func() { return guardOutput(reader) },
	})
	// The deadline tells collect that the command has ended, even if a daemon still holds the pipe.
	_ = reader.SetReadDeadline(time.Now())
	result.Output = <-output
	return result, err
}

// spellings returns the files that a program's path may stand for.
func spellings(path string) []string { return []string{path} }

func mayExecute(mode os.FileMode) bool { return mode&0o111 != 0 }

func (c Command) start(output *os.File) (*exec.Cmd, error) {
	program, err := c.program()
	if err != nil {
		return nil, err
	}
	if c.Umask == "" {
		process := c.newProcess(program, c.Args, output)
		err = process.Start()
		if !errors.Is(err, syscall.ENOEXEC) {
			return process, err
		}
	}
	// A shell is needed to set the umask, which in this process would affect every
	// thread, and to run a script that has no #! line.
	args := append(Shell(`{ [ -z "$1" ] || umask "$1"; } && shift && exec "$@"`), "sh", c.Umask, program)
	process := c.newProcess(args[0], append(args, c.Args[1:]...), output)
	return process, process.Start()
}

func (c Command) program() (string, error) {
	if len(c.Args) == 0 {
		return "", errors.New("the command is empty")
	}
	if name := c.Args[0]; !filepath.IsAbs(name) && strings.Contains(name, "/") {
		return name, nil
	}
	path := "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	for _, setting := range c.Env {
		if given, ok := strings.CutPrefix(setting, "PATH="); ok {
			path = given
		}
	}
	return Find(c.Args[0], filepath.SplitList(path))
}

// newProcess returns the process to start, with its output, its folder and its user set.
func (c Command) newProcess(program string, args []string, output *os.File) *exec.Cmd {
	process := &exec.Cmd{
		Path:      program,
		Args:      args,
		Env:       c.Env,
		Dir:       c.Dir,
		Stdin:     c.Stdin,
		Stdout:    c.Stdout,
		Stderr:    output,
		WaitDelay: killGrace,
		// A session of its own keeps it from the terminal, and makes it and its children one group.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	switch {
	case c.Stdout == nil:
		process.Stdout = output
	case c.Combine:
		process.Stderr = c.Stdout
	case c.Stderr != nil:
		process.Stderr = c.Stderr
	}
	if c.As != nil {
		credential := &syscall.Credential{Uid: uint32(c.As.UID), Gid: uint32(c.As.GID), NoSetGroups: c.As.Groups == nil}
		for _, gid := range c.As.Groups {
			credential.Groups = append(credential.Groups, uint32(gid))
		}
		process.SysProcAttr.Credential = credential
	}
	return process
}

// endGroup sends SIGTERM to a process group, and SIGKILL to any processes that remain after killGrace.
func endGroup(leader int) {
	err := syscall.Kill(-leader, syscall.SIGTERM)
	deadline := time.Now().Add(killGrace)
	for err == nil {
		if time.Now().After(deadline) {
			_ = syscall.Kill(-leader, syscall.SIGKILL)
			return
		}
		// There is no call that waits for a process group to be empty, so this polls.
		time.Sleep(5 * time.Millisecond)
		// Signal 0 only tests whether the group still has a process.
		err = syscall.Kill(-leader, 0)
	}
}

// collect reads a command's output until the pipe is closed, or until its read deadline signals that the command has exited.
func collect(pipe *os.File, onLine func(string), output chan<- string) {
	defer func() { _ = pipe.Close() }()
	c := &collector{onLine: onLine}
	buffer := make([]byte, 32<<10)
	var err error
	for err == nil {
		var length int
		length, err = pipe.Read(buffer)
		c.add(buffer[:length])
	}
	_ = pipe.SetReadDeadline(time.Time{})
	if raw, err := pipe.SyscallConn(); err == nil {
		// Take any output that the command left in the pipe, without waiting for more. No pipe holds over a megabyte.
		_ = raw.Read(func(fd uintptr) bool {
			for total := 0; total <= 1<<20; {
				length, _ := syscall.Read(int(fd), buffer)
				if length <= 0 {
					break
				}
				c.add(buffer[:length])
				total += length
			}
			return true
		})
	}
	output <- c.finish()
	// A daemon that still holds the pipe would die of SIGPIPE if it were closed.
	_, _ = io.Copy(io.Discard, pipe)
}
