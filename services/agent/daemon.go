package agent

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/retry"
	"github.com/bunraku-project/bunraku/internal/sys/filelock"
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/services/agent/internal/schedule"
)

const (
	// pollInterval is about how often the agent looks for work unprompted, and so how long a lost wake-up message can delay a run.
	pollInterval = time.Minute
	// askTimeout keeps a dispatcher that always answers "busy" from holding up scheduled runs.
	askTimeout = time.Minute
)

// Agent is a running daemon.
type Agent struct {
	node *node
	stop context.CancelFunc
	done chan struct{}
	// unlock lets another daemon start. It may be called again.
	unlock func()
	// finished is the result of the last requested run, until the dispatcher has it. It is also on disk, but is kept here so that a
	// full disk does not make runs repeat.
	finished *api.FinishedRun
	// scheduled is when the last scheduled run began, which is kept here for the same reason. due is when the next one will begin, or zero
	// if it has not been worked out yet.
	scheduled, due time.Time
	// repeat is set while a scheduled run that was interrupted by a stop has yet to be done again. repeated is set once this
	// process has begun a scheduled run.
	repeat, repeated bool
	// drifted is set when a hand edit calls for a run.
	drifted atomic.Bool
}

// Start returns once the agent is listening for runs, or will be when the bus is
// reached. The context covers only the start.
func Start(ctx context.Context, cfg Config) (*Agent, error) {
	if cfg.OwnService == nil {
		cfg.OwnService = command.NewOwnService("")
	}
	n, err := newNode(cfg)
	if err != nil {
		return nil, err
	}
	unlock, err := filelock.Try(n.home.path(daemonLock))
	if err == nil && unlock == nil {
		err = fmt.Errorf("another agent is already running on %s", cfg.VarDir)
	}
	if err != nil {
		return nil, err
	}
	saved, err := n.home.readState()
	if err != nil {
		unlock()
		return nil, err
	}
	n.daemonID = uuid.NewString()
	sub, err := cfg.Conn.Subscribe(api.WakeSubject(cfg.Node), func(*nats.Msg) { n.wake.raise() })
	if err != nil {
		unlock()
		return nil, err
	}
	// The daemon's lock is released from more than one place, so only the first call counts.
	a := &Agent{node: n, done: make(chan struct{}), unlock: sync.OnceFunc(unlock), finished: saved.Finished, scheduled: saved.Scheduled}
	ctx, a.stop = context.WithCancel(context.WithoutCancel(ctx))
	const isDaemon = true
	n.startHelpers(ctx, isDaemon)
	var watching sync.WaitGroup
	if cfg.Watch {
		startRun := func() {
			a.drifted.Store(true)
			n.wake.raise()
		}
		watching.Go(func() { n.watchFiles(ctx, startRun) })
	}
	go func() {
		defer close(a.done)
		a.serve(ctx)
		watching.Wait()
		// This fails only if the subscription has ended already.
		_ = sub.Unsubscribe()
		a.sendLastResult(ctx)
		a.leave()
	}()
	return a, nil
}

// Stop interrupts the current run, unless that run itself asked for the stop. It waits for the run to end, and then a few
// seconds at most for its report to be delivered.
func (a *Agent) Stop() {
	a.stop()
	<-a.done
}

// serve is the daemon's main loop. It looks for work when the dispatcher wakes it, on connecting, when a run is due, and about
// once a minute.
func (a *Agent) serve(ctx context.Context) {
	conn := a.node.cfg.Conn
	log := a.node.cfg.Log
	connected := conn.StatusChanged(nats.CONNECTED)
	defer conn.RemoveStatusListener(connected)
	// isPoll says that the loop woke only because its timer ran out, and not for a wake, a reconnect or a retry.
	isPoll := false
	for failures := 0; ctx.Err() == nil; {
		// The wait is random, so that the fleet's agents do not all ask at the same time.
		wait := pollInterval/2 + rand.N(pollInterval)
		ran, err := a.work(ctx, isPoll)
		isPoll = false
		switch {
		case ran:
			a.node.spoolSender.flush(ctx)
			if a.node.cfg.AfterRun != nil {
				a.node.cfg.AfterRun()
			}
			continue
		case err == nil || ctx.Err() != nil:
			failures = 0
		default:
			// A lost connection is logged elsewhere.
			failures++
			if failures == 1 && conn.IsConnected() {
				log.Warn().Err(err).Msg("cannot ask for work; will keep trying")
			}
			wait = retry.Delay(failures)
		}
		if a.node.cfg.RunInterval > 0 && time.Until(a.nextScheduled()) > 0 {
			wait = min(wait, time.Until(a.due))
		} else if a.node.cfg.RunInterval > 0 {
			// A scheduled run is due already, so the next look comes soon.
			wait = min(wait, time.Second)
		}
		select {
		case <-ctx.Done():
		case <-a.node.wake:
		case <-connected:
		case <-a.node.cfg.Refusals:
			a.node.handleRefusal(ctx)
		case <-time.After(wait):
			isPoll = failures == 0
		}
	}
}

// work does one run, if one is requested, is scheduled, or is needed for a hand edit. It takes the run lock before it asks the
// dispatcher, since a node that has been given a run counts against the job's limit on concurrency.
func (a *Agent) work(ctx context.Context, isPoll bool) (ran bool, err error) {
	unlock, err := a.node.lockRuns(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	a.reloadState()
	if isPoll && a.hasNothingToAsk() {
		return false, nil
	}
	pending, err := a.askForRun(ctx)
	switch {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case pending != nil:
		a.runRequested(ctx, *pending)
		return true, nil
	case a.takeDriftRun():
		a.run(ctx, runSpec{retryTimeout: watchRetryTimeout})
		return true, nil
	case a.isScheduledRunDue():
		a.runScheduled(ctx)
		return true, nil
	}
	return false, err
}

// takeDriftRun reports whether to run now for a hand edit, and clears the request. During a pause the request is kept for
// later. A disabled agent drops it.
func (a *Agent) takeDriftRun() bool {
	if a.node.paused() != "" {
		return false
	}
	hasDrifted := a.drifted.Swap(false)
	return hasDrifted && a.node.disabled() == ""
}

func (a *Agent) isScheduledRunDue() bool {
	return a.node.cfg.RunInterval > 0 && (a.repeat || !time.Now().Before(a.nextScheduled()))
}

// hasNothingToAsk reports whether the daemon can leave it to the next heartbeat to find out about work.
func (a *Agent) hasNothingToAsk() bool {
	if !a.node.isHeard.Load() || a.finished != nil || a.node.paused() != "" {
		return false
	}
	return !a.drifted.Load() && !a.isScheduledRunDue()
}

// askForRun tells the dispatcher how the last requested run ended, and returns the next requested run, if there is one.
func (a *Agent) askForRun(ctx context.Context) (*api.PendingRun, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	reply, err := api.NextRun.Call(ctx, a.node.caller, api.NextRunRequest{Finished: a.finished, DaemonID: a.node.daemonID})
	if err == nil {
		a.node.notePause(reply.Paused)
	}
	// A result that the dispatcher refuses is dropped too. Otherwise every later call would be refused, and the node would get no
	// more requests.
	if a.finished != nil && (err == nil || rpc.IsRefusal(err)) {
		a.finished = nil
		a.node.update(func(s *state) { s.Finished = nil })
	}
	return reply.Pending, err
}

// sendLastResult tells the dispatcher how the last requested run ended, so that its job need not wait until the agent starts again.
// The result stays on disk, since the run lock is not held here; sending it twice is harmless.
func (a *Agent) sendLastResult(ctx context.Context) {
	if a.finished == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	if _, err := api.NextRun.Call(ctx, a.node.caller, api.NextRunRequest{Finished: a.finished, Leaving: true}); err != nil {
		a.node.cfg.Log.Warn().Err(err).Str("job", a.finished.JobID).Msg("the dispatcher will hear how the last run ended at the next start")
	}
}

// runRequested does a job's run, or declines it if the agent is disabled. Either way it sets the result for the dispatcher.
func (a *Agent) runRequested(ctx context.Context, pending api.PendingRun) {
	a.finished = &api.FinishedRun{JobID: pending.JobID, State: events.NodeDisabled}
	if reason := a.node.disabled(); reason != "" {
		a.node.cfg.Log.Info().Str("job", pending.JobID).Str("reason", reason).Msg("declined a requested run: the agent is disabled")
		a.node.update(func(s *state) { s.Finished = a.finished })
		return
	}
	spec := runSpec{PendingRun: pending, retryTimeout: requestedRetryTimeout}
	result := a.run(ctx, spec)
	a.finished.State = spec.outcome(result.RunFinished)
}

func (a *Agent) runScheduled(ctx context.Context) {
	// Round(0) drops the monotonic reading, so that the schedule goes by the wall clock.
	a.scheduled = time.Now().Round(0)
	a.due = time.Time{}
	isRepeat := a.repeat
	a.repeat = false
	a.repeated = true
	if reason := a.node.disabled(); reason != "" {
		a.node.cfg.Log.Info().Str("reason", reason).Msg("skipped a scheduled run: the agent is disabled")
		return
	}
	if reason := a.node.paused(); reason != "" {
		a.node.cfg.Log.Info().Str("reason", reason).Msg("skipped a scheduled run: the fleet is paused")
		return
	}
	// The time is saved before the run, so that a run that kills the agent is not begun again at each restart.
	a.node.update(func(s *state) {
		s.Scheduled = a.scheduled
		s.Repeat = false
	})
	result := a.run(ctx, runSpec{retryTimeout: scheduledRetryTimeout})
	// A run is repeated only once, since the catalog itself may be what stops the agent.
	if result.interrupted && !isRepeat {
		a.node.update(func(s *state) { s.Repeat = true })
	}
}

// nextScheduled returns when the next scheduled run is due, by the wall clock.
func (a *Agent) nextScheduled() time.Time {
	cfg := &a.node.cfg
	now := time.Now().Round(0)
	// A run is never scheduled more than two intervals ahead, so a longer wait means that the clock has been set back.
	clockSetBack := a.due.Sub(now)/2 > cfg.RunInterval
	if a.due.IsZero() || clockSetBack {
		own := schedule.Schedule{Node: cfg.Node, Interval: cfg.RunInterval, Splay: cfg.SplayLimit}
		a.due = own.Next(a.scheduled, now)
		if a.due.After(now) {
			cfg.Log.Info().Time("at", a.due).Msg("scheduled the next run")
		}
	}
	return a.due
}
