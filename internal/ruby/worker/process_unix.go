//go:build unix

package worker

import (
	"os"
	"os/exec"
	"syscall"
)

// detach keeps the terminal's Ctrl-C from the worker, so that we end it in good order.
func detach(process *exec.Cmd) { process.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// kill ends the worker and the programs that it is running.
func kill(process *os.Process) { _ = syscall.Kill(-process.Pid, syscall.SIGKILL) }
