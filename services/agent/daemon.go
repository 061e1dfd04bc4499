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
	// pollInterval is about how long a lost wake can delay a run.
	pollInterval = time.Minute
	// askTimeout keeps a dispatcher that is for ever busy from holding up the schedule.
	askTimeout = time.Minute
)

// Agent is a running daemon.
type Agent struct {
	node *node
	stop context.CancelFunc
	done chan struct{}
	// unlock lets another daemon start. It may be called again.
	unlock func()
	// finished and scheduled are also on disk, but a full disk must not make runs repeat.
	finished       *api.FinishedRun
	scheduled, due time.Time
	// repeat is set while a scheduled run that a stop cut short is yet to be done again, and repeated once it has been.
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
	wake := newSignal()
	sub, err := cfg.Conn.Subscribe(api.WakeSubject(cfg.Node), func(*nats.Msg) { wake.raise() })
	if err != nil {
		unlock()
		return nil, err
	}
	a := &Agent{node: n, done: make(chan struct{}), unlock: sync.OnceFunc(unlock), finished: saved.Finished, scheduled: saved.Scheduled}
	ctx, a.stop = context.WithCancel(context.WithoutCancel(ctx))
	n.startHelpers(ctx, true)
	var watching sync.WaitGroup
	if cfg.Watch {
		watching.Go(func() { n.watchFiles(ctx, func() { a.drifted.Store(true); wake.raise() }) })
	}
	go func() {
		defer close(a.done)
		a.serve(ctx, wake)
		watching.Wait()
		_ = sub.Unsubscribe() // fails only if it has ended already
		a.signOff(ctx)
		a.leave()
	}()
	return a, nil
}

// Stop interrupts the run in hand, unless that run asked for the stop. It waits for the run
// to end, and then a few seconds at most for its report to be delivered.
func (a *Agent) Stop() {
	a.stop()
	<-a.done
}

// serve looks for work on a wake, on connecting, when the schedule says, and now and then.
func (a *Agent) serve(ctx context.Context, wake signal) {
	conn, log := a.node.cfg.Conn, a.node.cfg.Log
	connected := conn.StatusChanged(nats.CONNECTED)
	defer conn.RemoveStatusListener(connected)
	for failures := 0; ctx.Err() == nil; {
		wait := pollInterval/2 + rand.N(pollInterval)
		switch ran, err := a.work(ctx); {
		case ran:
			a.node.spoolSender.flush(ctx)
			if a.node.cfg.AfterRun != nil {
				a.node.cfg.AfterRun()
			}
			continue
		case err == nil || ctx.Err() != nil:
			failures = 0
		default:
			// The connection tells of its own troubles.
			failures++
			if failures == 1 && conn.IsConnected() {
				log.Warn().Err(err).Msg("cannot ask for work; will keep trying")
			}
			wait = retry.Delay(failures)
		}
		if a.node.cfg.RunInterval > 0 && time.Until(a.nextScheduled()) > 0 {
			wait = min(wait, time.Until(a.due))
		} else if a.node.cfg.RunInterval > 0 {
			wait = min(wait, time.Second)
		}
		select {
		case <-ctx.Done():
		case <-wake:
		case <-connected:
		case <-a.node.cfg.Refusals:
			a.node.heedRefusal(ctx)
		case <-time.After(wait):
		}
	}
}

// work does one run, if one is requested, due or called for by an edit. It asks only once it holds the
// run lock, since an answer takes a place under the job's limits.
func (a *Agent) work(ctx context.Context) (ran bool, err error) {
	unlock, err := a.node.takeTurn(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	a.catchUp()
	pending, err := a.ask(ctx)
	switch {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case pending != nil:
		a.runRequested(ctx, *pending)
		return true, nil
	case a.node.paused() == "" && a.drifted.Swap(false) && a.node.disabled() == "":
		a.run(ctx, order{retryTimeout: watchRetryTimeout})
		return true, nil
	case a.node.cfg.RunInterval > 0 && (a.repeat || !time.Now().Before(a.nextScheduled())):
		a.runScheduled(ctx)
		return true, nil
	}
	return false, err
}

// ask says what became of the last requested run, and returns the next.
func (a *Agent) ask(ctx context.Context) (*api.PendingRun, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	reply, err := api.NextRun.Call(ctx, a.node.caller, api.NextRunRequest{Finished: a.finished, DaemonID: a.node.daemonID})
	if err == nil {
		a.node.notePause(reply.Paused)
	}
	// What is refused once would be refused for ever, and no other request would be heard.
	if a.finished != nil && (err == nil || rpc.IsRefusal(err)) {
		a.finished = nil
		a.node.update(func(s *state) { s.Finished = nil })
	}
	return reply.Pending, err
}

// signOff says what became of the last requested run, so that its job need not wait for the
// agent's return. The outcome stays on disk, since the run lock is not held, and to say it twice is harmless.
func (a *Agent) signOff(ctx context.Context) {
	if a.finished == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	if _, err := api.NextRun.Call(ctx, a.node.caller, api.NextRunRequest{Finished: a.finished, Leaving: true}); err != nil {
		a.node.cfg.Log.Warn().Err(err).Str("job", a.finished.JobID).Msg("the dispatcher will hear how the last run ended at the next start")
	}
}

func (a *Agent) runRequested(ctx context.Context, pending api.PendingRun) {
	a.finished = &api.FinishedRun{JobID: pending.JobID, State: events.NodeDisabled}
	if reason := a.node.disabled(); reason != "" {
		a.node.cfg.Log.Info().Str("job", pending.JobID).Str("reason", reason).Msg("declined a requested run: the agent is disabled")
		a.node.update(func(s *state) { s.Finished = a.finished })
		return
	}
	o := order{PendingRun: pending, retryTimeout: requestedRetryTimeout}
	a.finished.State = o.outcome(a.run(ctx, o).RunFinished)
}

func (a *Agent) runScheduled(ctx context.Context) {
	a.scheduled, a.due = time.Now().Round(0), time.Time{}
	isRepeat := a.repeat
	a.repeat, a.repeated = false, true
	if reason := a.node.disabled(); reason != "" {
		a.node.cfg.Log.Info().Str("reason", reason).Msg("skipped a scheduled run: the agent is disabled")
		return
	}
	if reason := a.node.paused(); reason != "" {
		a.node.cfg.Log.Info().Str("reason", reason).Msg("skipped a scheduled run: the fleet is paused")
		return
	}
	// Noted first, so that a run that kills the agent is not begun again by each restart.
	a.node.update(func(s *state) { s.Scheduled, s.Repeat = a.scheduled, false })
	result := a.run(ctx, order{retryTimeout: scheduledRetryTimeout})
	// A run is repeated only once, since the catalog itself may be what stops the agent.
	if result.interrupted && !isRepeat {
		a.node.update(func(s *state) { s.Repeat = true })
	}
}

// nextScheduled returns when the next scheduled run is due, by the wall clock.
func (a *Agent) nextScheduled() time.Time {
	cfg, now := &a.node.cfg, time.Now().Round(0)
	if clockSetBack := a.due.Sub(now)/2 > cfg.RunInterval; a.due.IsZero() || clockSetBack {
		a.due = schedule.Schedule{Node: cfg.Node, Interval: cfg.RunInterval, Splay: cfg.SplayLimit}.Next(a.scheduled, now)
		if a.due.After(now) {
			cfg.Log.Info().Time("at", a.due).Msg("scheduled the next run")
		}
	}
	return a.due
}
