package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// run runs the command until it or ctx ends. A job holds it and its children, so that they can be ended together.
func (c Command) run(ctx context.Context) (Result, error) {
	process, err := c.newProcess(ctx)
	if err != nil {
		return Result{}, err
	}
	job, err := newJob()
	if err != nil {
		return Result{}, err
	}
	defer func() { _ = windows.CloseHandle(job) }()
	reader, writer, err := os.Pipe()
	if err != nil {
		return Result{}, err
	}
	process.Stderr = writer
	switch {
	case c.Stdout == nil:
		process.Stdout = writer
	case c.Combine:
		process.Stderr = c.Stdout
	case c.Stderr != nil:
		process.Stderr = c.Stderr
	}
	err = startIn(job, process)
	_ = writer.Close()
	if err != nil {
		return Result{}, errors.Join(err, reader.Close())
	}
	output := make(chan string)
	exited := make(chan struct{})
	go collect(reader, c.OnLine, exited, output)
	result, err := c.wait(ctx, child{
		process: process,
		end:     func() { _ = windows.TerminateJobObject(job, 1) },
		// On Windows a write to a broken pipe fails, and does not end the writer.
		guard: func() func() { return func() {} },
	})
	close(exited)
	result.Output = <-output
	return result, err
}

func (c Command) newProcess(ctx context.Context) (*exec.Cmd, error) {
	switch {
	case len(c.Args) == 0:
		return nil, errors.New("the command is empty")
	case c.As != nil:
		return nil, errors.New("running a command as another user is not implemented on Windows")
	case c.Umask != "":
		return nil, errors.New("there is no umask on Windows")
	}
	name := c.Args[0]
	path := Getenv(ctx, "PATH")
	for _, setting := range c.Env {
		if variable, given, _ := strings.Cut(setting, "="); strings.EqualFold(variable, "PATH") {
			path = given
		}
	}
	if !filepath.IsAbs(name) && strings.ContainsAny(name, `/\`) {
		name, _ = filepath.Abs(filepath.Join(c.Dir, name))
	}
	program, err := Find(name, filepath.SplitList(path))
	if err != nil {
		return nil, err
	}
	// Programs such as cmd.exe take a forward slash in their own name for an option.
	args := append([]string{filepath.Clean(program)}, c.Args[1:]...)
	extension := strings.ToLower(filepath.Ext(program))
	isBatchFile := extension == ".bat" || extension == ".cmd"
	if isBatchFile && c.Line == "" {
		if strings.ContainsAny(strings.Join(args[1:], ""), "\"%&|<>^\r\n") {
			return nil, fmt.Errorf(`%s is a batch file, and cannot safely be given arguments with a line break or any of "%%&|<>^`, program)
		}
	}
	return &exec.Cmd{
		Path:      args[0],
		Args:      args,
		Env:       c.Env,
		Dir:       c.Dir,
		Stdin:     c.Stdin,
		Stdout:    c.Stdout,
		WaitDelay: killGrace,
		// A hidden console of its own keeps Ctrl-C from it.
		SysProcAttr: &syscall.SysProcAttr{CmdLine: c.Line, CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NO_WINDOW},
	}, nil
}

// newJob returns a job that an installer may leave, and whose processes outlive it.
func newJob() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, os.NewSyscallError("CreateJobObject", err)
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK
	size := uint32(unsafe.Sizeof(limits))
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), size)
	if err != nil {
		return 0, errors.Join(os.NewSyscallError("SetInformationJobObject", err), windows.CloseHandle(job))
	}
	return job, nil
}

// startIn lets the process run only once it is in the job, so that no child of it is missed.
func startIn(job windows.Handle, process *exec.Cmd) error {
	if err := process.Start(); err != nil {
		return err
	}
	const rights = windows.PROCESS_SET_QUOTA | windows.PROCESS_TERMINATE | windows.PROCESS_SUSPEND_RESUME
	const inheritHandle = false
	handle, err := windows.OpenProcess(rights, inheritHandle, uint32(process.Process.Pid))
	if err == nil {
		defer func() { _ = windows.CloseHandle(handle) }()
		err = windows.AssignProcessToJobObject(job, handle)
	}
	if err == nil {
		resume := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")
		if status, _, _ := resume.Call(uintptr(handle)); status != 0 {
			err = windows.NTStatus(status)
		}
	}
	if err != nil {
		_ = process.Process.Kill()
		_ = process.Wait()
		return fmt.Errorf("starting %s: %w", process.Path, err)
	}
	return nil
}

// collect reads until the pipe ends, or the command has exited and left nothing in it. A read of such a pipe cannot be interrupted, so it
// reads only the bytes that are known to be there.
func collect(pipe *os.File, onLine func(string), exited <-chan struct{}, output chan<- string) {
	defer func() { _ = pipe.Close() }()
	c := &collector{onLine: onLine}
	buffer := make([]byte, 64<<10)
	peek := windows.NewLazySystemDLL("kernel32.dll").NewProc("PeekNamedPipe")
	var pause time.Duration
	hasExited := false
	for !hasExited {
		select {
		case <-exited:
			hasExited = true
		case <-time.After(pause):
		}
		var waiting uint32
		if open, _, _ := peek.Call(pipe.Fd(), 0, 0, 0, uintptr(unsafe.Pointer(&waiting)), 0); open == 0 {
			break
		}
		// The pause between two looks grows while the pipe stays empty.
		pause = min(2*pause+50*time.Microsecond, 50*time.Millisecond)
		if waiting > 0 {
			pause = 0
		}
		for left := int(waiting); left > 0; {
			length, err := pipe.Read(buffer[:min(left, len(buffer))])
			c.add(buffer[:length])
			if err != nil {
				break
			}
			left -= length
		}
	}
	output <- c.finish()
	// A daemon may still be writing.
	_, _ = io.Copy(io.Discard, pipe)
}

// spellings returns the files that a program's path may stand for.
func spellings(path string) (paths []string) {
	given := filepath.Ext(path)
	for _, extension := range filepath.SplitList(cmp.Or(os.Getenv("PATHEXT"), ".COM;.EXE;.BAT;.CMD")) {
		if strings.EqualFold(extension, given) {
			return []string{path}
		}
		paths = append(paths, path+strings.ToLower(extension))
	}
	return append(paths, path)
}

func mayExecute(os.FileMode) bool { return true }
