//go:build unix

package command

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// guardScript waits for a line on descriptor 3. If that closes without one, this process has died, and the script
// reads the command's output in its place. It opens /dev/stdin anew, because the descriptor that it is given does not block.
const guardScript = `read -r line <&3 || exec cat /dev/stdin`

// guardOutput starts a process that keeps a pipe open if this one dies, so that no writer is killed by SIGPIPE.
// If the guard cannot be started, the command is no worse off for running without it.
func guardOutput(pipe *os.File) (dismiss func()) {
	nothing := func() {}
	input, err := duplicate(pipe)
	if err != nil {
		return nothing
	}
	defer func() { _ = input.Close() }()
	lifeline, held, err := os.Pipe()
	if err != nil {
		return nothing
	}
	defer func() { _ = lifeline.Close() }()
	guard := &exec.Cmd{
		Path: "/bin/sh", Args: Shell(guardScript), Env: []string{"PATH=/usr/bin:/bin"}, Dir: "/",
		Stdin: input, ExtraFiles: []*os.File{lifeline}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := guard.Start(); err != nil {
		_ = held.Close()
		return nothing
	}
	go func() {
		_ = guard.Wait()
		_ = held.Close()
	}()
	return func() { _, _ = held.WriteString("\n") }
}

// duplicate returns a copy of a pipe to hand to a process. Handing over the pipe itself would make it block, and so ignore its deadline.
func duplicate(pipe *os.File) (*os.File, error) {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return nil, err
	}
	var copied int
	var copyErr error
	err = raw.Control(func(fd uintptr) { copied, copyErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err != nil {
		return nil, err
	}
	if copyErr != nil {
		return nil, copyErr
	}
	return os.NewFile(uintptr(copied), pipe.Name()), nil
}
