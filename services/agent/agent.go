// Package agent is the service that runs on a managed node. When a run is
// pending it sends the node's facts to the compiler, applies the catalog that
// comes back, streams an event for each resource, and delivers a report.
//
// An agent uses only core NATS, under subjects that end in its node's name. It
// believes nothing but the replies to its own calls.
package agent

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	// pollInterval is about how long a lost wake can delay a run.
	pollInterval = time.Minute
	// stopGrace is how long a stopping agent tries to deliver its last report.
	stopGrace = 5 * time.Second
)

// Config describes an agent.
type Config struct {
	// Conn is the agent's own connection. It remains the caller's to close.
	Conn *nats.Conn
	Log  zerolog.Logger
	// Node is the node's name.
	Node string
	// VarDir holds what lasts between runs, local backups included.
	VarDir string
	// Types are the resource types that the agent can apply.
	Types []resource.Type
	// Facts gathers the node's facts, once for each run. It is given the node's copy of its environment's plugins.
	Facts func(ctx context.Context, plugins *lang.Environment) (*value.Hash, error)
	// ForceNoop has every run change nothing, whatever its request and its resources say.
	ForceNoop bool
	// ShowDiff puts the changes to files that are not secret in events.
	ShowDiff bool
}

// Agent is a running agent.
type Agent struct {
	cfg    Config
	caller bus.Caller
	stop   context.CancelFunc
	done   chan struct{}
}

// Start returns once the agent is listening for runs. The context covers only the start.
func Start(ctx context.Context, cfg Config) (*Agent, error) {
	if err := events.CheckNode(cfg.Node); err != nil {
		return nil, err
	}
	if cfg.Conn == nil || cfg.Facts == nil || cfg.VarDir == "" {
		return nil, errors.New("an agent needs a connection, a source of facts and a folder for its state")
	}
	wake := make(chan struct{}, 1)
	sub, err := cfg.Conn.Subscribe(bus.WakeSubject(cfg.Node), func(*nats.Msg) {
		select {
		case wake <- struct{}{}:
		default: // one waiting wake stands for any number
		}
	})
	if err != nil {
		return nil, err
	}
	a := &Agent{cfg: cfg, caller: bus.NodeCaller(cfg.Conn, cfg.Node), done: make(chan struct{})}
	ctx, a.stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(a.done)
		a.serve(ctx, wake)
		_ = sub.Unsubscribe() // fails only if it has ended already
	}()
	return a, nil
}

// Stop interrupts the run in hand, if any, and waits a few seconds at most for
// its report to be delivered.
func (a *Agent) Stop() {
	a.stop()
	<-a.done
}

// serve does the pending runs, and asks again on a wake, on reconnecting, and now and then.
func (a *Agent) serve(ctx context.Context, wake <-chan struct{}) {
	reconnected := a.cfg.Conn.StatusChanged(nats.CONNECTED)
	defer a.cfg.Conn.RemoveStatusListener(reconnected)
	var request bus.NextRunRequest
	for failures := 0; ctx.Err() == nil; {
		wait := pollInterval/2 + rand.N(pollInterval)
		switch reply, err := bus.NextRun.Call(ctx, a.caller, request); {
		case ctx.Err() != nil:
			return
		case err != nil:
			if failures++; failures == 1 {
				a.cfg.Log.Warn().Err(err).Msg("cannot ask for work; will keep trying")
			}
			wait = bus.Backoff(failures)
		case reply.Pending != nil:
			a.run(ctx, *reply.Pending)
			failures, request.Finished = 0, &bus.FinishedRun{JobID: reply.Pending.JobID}
			continue
		default:
			failures, request.Finished = 0, nil
		}
		select {
		case <-ctx.Done():
		case <-wake:
		case <-reconnected:
		case <-time.After(wait):
		}
	}
}
