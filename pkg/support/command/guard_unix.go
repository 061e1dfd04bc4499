//go:build unix

package command

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// guardScript waits for a line on descriptor 3, which tells it to exit. If the descriptor closes without a
// line, this process has died, and the script takes over reading the command's output. It opens /dev/stdin
// anew, because the descriptor that it is given is non-blocking.
const guardScript = `read -r line <&3 || exec cat /dev/stdin`

// guardOutput starts a shell that keeps a command's output pipe open if this process dies, so that SIGPIPE does not kill the
// command. Call dismiss when the command has ended. If the shell cannot be started, the command runs without it.
func guardOutput(pipe *os.File) (dismiss func()) {
	nothing := func() {}
	input, err := duplicate(pipe)
	if err != nil {
		return nothing
	}
	defer func() { _ = input.Close() }()
	controlReader, controlWriter, err := os.Pipe()
	if err != nil {
		return nothing
	}
	defer func() { _ = controlReader.Close() }()
	guard := &exec.Cmd{
		Path:        "/bin/sh",
		Args:        Shell(guardScript),
		Env:         []string{"PATH=/usr/bin:/bin"},
		Dir:         "/",
		Stdin:       input,
		ExtraFiles:  []*os.File{controlReader},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := guard.Start(); err != nil {
		_ = controlWriter.Close()
		return nothing
	}
	go func() {
		_ = guard.Wait()
		_ = controlWriter.Close()
	}()
	return func() { _, _ = controlWriter.WriteString("\n") }
}

// duplicate returns a copy of a pipe to give to a child process. Giving it the pipe itself would switch the pipe to blocking mode, in which
// deadlines do not work.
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
