package command

// This file decides what becomes of a running command when its time is up, its run is stopped, or the agent's own service is stopped.

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"time"
)

// pollInterval is how often a command is checked, once this process's service is stopping, for whether it waits for that stop.
// The first check comes only after one interval, so a command that ends quickly reports its own status.
const pollInterval = time.Second

// child is a command that has started.
type child struct {
	process *exec.Cmd
	// end ends the command and its children.
	end func()
	// guard keeps the command's output pipe open after this process has ended, unless dismiss is called first.
	guard func() (dismiss func())
}

// wait returns how the command ended, without its output.
func (c Command) wait(ctx context.Context, started child) (Result, error) {
	pid := started.process.Process.Pid
	exited := make(chan error, 1)
	go func() { exited <- started.process.Wait() }()
	end := func(cause error) (Result, error) {
		started.end()
		<-exited //nolint:errcheck // the cause says more than that the command was killed
		return Result{Status: started.process.ProcessState.ExitCode()}, cause
	}

	// Each of these channels is nil while its case cannot happen.
	var timeout, poll <-chan time.Time
	if c.Timeout > 0 {
		timeout = time.After(c.Timeout)
	}
	own := ownServiceIn(ctx)
	runStopped := ctx.Done()
	serviceStopped := own.stopping()
	startedBeforeStop := !own.isStopping()
	for {
		select {
		case err := <-exited:
			return resultOf(started.process, err)
		case <-timeout:
			return end(fmt.Errorf("%w after %v", ErrTimeout, c.Timeout))
		case <-runStopped:
			runStopped = nil
			if !c.mustFinish(pid) {
				return end(stopped(ctx))
			}
			if !c.MustFinish {
				dismissGuard := started.guard()
				defer dismissGuard()
			}
		case <-serviceStopped:
			serviceStopped = nil
			poll = time.Tick(pollInterval)
		case <-poll:
			if c.mayBeLeft(pid) && own.isAwaitedBy(c, pid, startedBeforeStop) {
				// The guard is never dismissed, because the command is to outlive this process.
				started.guard()
				own.abandon(pid)
				return Result{}, nil
			}
		}
	}
}

func (c Command) mustFinish(pid int) bool {
	return c.MustFinish || c.MayManagePackages && anyRuns(processTree(pid, nil), databaseTools())
}

// mayBeLeft reports whether the run can go on without waiting for the command. It cannot if it needs the command's
// output. It also waits for a package manager, whose lock later resources need; systemd ends that wait with a time-out.
// Windows has no such time-out, so there even a package manager is left running.
func (c Command) mayBeLeft(pid int) bool {
	return c.Stdout == nil && (runtime.GOOS == "windows" || !c.mustFinish(pid))
}

// databaseTools are the programs that damage a database of packages or accounts if they are ended half-way.
func databaseTools() []string {
	return []string{
		"apt", "apt-get", "aptitude", "dpkg", "dpkg-reconfigure", "unattended-upgrade",
		"dnf", "dnf-3", "dnf5", "microdnf", "yum", "rpm", "zypper", "apk", "pacman", "pip", "pip2", "pip3", "gem",
		"useradd", "usermod", "userdel", "adduser", "deluser", "groupadd", "groupmod", "groupdel", "gpasswd", "chpasswd", "chage",
	}
}

// resultOf turns the end of a process into a result. It is not an error if a child that was left running still holds a pipe.
func resultOf(process *exec.Cmd, waitErr error) (Result, error) {
	result := Result{Status: process.ProcessState.ExitCode()}
	switch {
	case result.Status < 0 && runtime.GOOS != "windows":
		return result, fmt.Errorf("the command died (%w)", waitErr)
	case result.Status == 0 && !errors.Is(waitErr, exec.ErrWaitDelay):
		return result, waitErr
	}
	return result, nil
}
