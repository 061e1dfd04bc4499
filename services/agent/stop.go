package agent

// This file handles a stop that arrives during a daemon's run. The run may outlast the start of the next daemon.

import (
	"context"

	"github.com/bunraku-project/bunraku/internal/sys/filelock"
)

// run does a run that a stop interrupts, unless the run itself asked for that stop. It needs the run lock.
func (a *Agent) run(ctx context.Context, spec runSpec) Result {
	own := a.node.cfg.OwnService
	// The run does not end with ctx by itself. The function below decides whether to interrupt it.
	runCtx := own.BeginRun(context.WithoutCancel(ctx))
	runCtx, interrupt := context.WithCancelCause(runCtx)
	defer interrupt(nil)
	unwatch := context.AfterFunc(ctx, func() {
		// A supervisor may start the next daemon before this run has ended. The new daemon then waits for the run lock.
		a.unlock()
		if !own.RunAskedToStop() {
			interrupt(context.Cause(ctx))
			return
		}
		a.node.cfg.Log.Info().Msg("the run has stopped or restarted the agent, which ends when the run does")
		own.BeginStop()
	})
	defer unwatch()
	return a.node.run(runCtx, spec)
}

// reloadState reads the state that the previous daemon saved after this one had started. The caller must hold the run lock.
func (a *Agent) reloadState() {
	saved, err := a.node.home.readState()
	if err != nil {
		return
	}
	if a.finished == nil {
		a.finished = saved.Finished
	}
	a.repeat = saved.Repeat && !a.repeated
}

// leave tells the dispatcher that the daemon has gone, unless another has already taken its place.
func (a *Agent) leave() {
	a.unlock()
	unlock, err := filelock.Try(a.node.home.path(daemonLock))
	isReplaced := err == nil && unlock == nil
	if unlock != nil {
		unlock()
	}
	// A daemon that has been replaced signs off as a single run does, which leaves the node online.
	asDaemon := !isReplaced
	a.node.leave(asDaemon)
}
