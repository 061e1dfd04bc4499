package exports

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
)

const (
	ledgerKey = "ledger"
	// absentPause is how long a node that did not take up a request is left alone.
	absentPause = time.Minute
)

// ledger lists the runs that have been requested and have not ended. There is one for the fleet.
// A round is written to it before its job is requested, so that any compiler can request the same job.
type ledger struct {
	// Last is the number of the latest round.
	Last   uint64  `json:"last"`
	Rounds []round `json:"rounds,omitempty"`
}

// round is one job that runs nodes which are due.
type round struct {
	Number      uint64    `json:"number"`
	EventID     string    `json:"event_id"`
	JobID       string    `json:"job_id,omitempty"`
	Concurrency int       `json:"concurrency"`
	Requests    []request `json:"requests"`
}

// request is one node's part in a round.
type request struct {
	Node string `json:"node"`
	// Had is the digest of the exports that the node had collected. Wanted is the digest of the exports that it should collect in this run.
	// Depth is as in [record].
	Had    string `json:"had"`
	Wanted string `json:"wanted"`
	Depth  int    `json:"depth"`

	// round is the number of the round. It is not stored, and is set by [Store.requestFor].
	round uint64
}

func (r round) nodes() []string {
	nodes := make([]string, len(r.Requests))
	for i, asked := range r.Requests {
		nodes[i] = asked.Node
	}
	return nodes
}

// requestFor returns the request that led to a run, or the zero request if it had another cause.
func (s *Store) requestFor(ctx context.Context, node string, run api.Run) (request, error) {
	if run.JobID == "" {
		return request{}, nil
	}
	l, _, err := s.ledgers.Get(ctx, ledgerKey)
	for _, r := range l.Rounds {
		// A run can begin before its job's ID is in the ledger.
		mayBeItsJob := r.JobID == run.JobID || r.JobID == ""
		if at := slices.Index(r.nodes(), node); at >= 0 && mayBeItsJob {
			r.Requests[at].round = r.Number
			return r.Requests[at], nil
		}
	}
	return request{}, err
}

// advance makes sure that each round has its job, and takes out the runs that have ended.
func (s *Store) advance(ctx context.Context, l *ledger) (changed bool, err error) {
	for i := range l.Rounds {
		r := &l.Rounds[i]
		jobID := r.JobID
		requests := len(r.Requests)
		err := s.advanceRound(ctx, r)
		if errors.Is(err, events.ErrRefused) {
			s.bus.Log.Warn().Err(err).Msg("could not have the collectors of changed exports run; will try again")
			// In an empty job no node is running, so this ends the round, and its nodes are asked again after a pause.
			err = s.settle(ctx, r, events.Job{})
		}
		if err != nil {
			return false, err
		}
		changed = changed || r.JobID != jobID || len(r.Requests) != requests
	}
	l.Rounds = slices.DeleteFunc(l.Rounds, func(r round) bool { return len(r.Requests) == 0 })
	return changed, nil
}

func (s *Store) advanceRound(ctx context.Context, r *round) error {
	if r.JobID == "" {
		runs := events.RunRequest{Nodes: r.nodes(), Concurrency: r.Concurrency}
		subject := events.RequestRunSubject(api.RequesterExports)
		accepted, err := bus.AskDispatcher[events.JobAccepted](ctx, s.bus, subject, events.TypeRunRequested, r.EventID, runs)
		if err != nil {
			return err
		}
		r.JobID = accepted.JobID
	}
	subject := events.ShowJobSubject(api.RequesterExports)
	job, err := bus.AskDispatcher[events.Job](ctx, s.bus, subject, events.TypeJobShow, r.EventID, events.JobRef{JobID: r.JobID})
	if err != nil {
		return err
	}
	return s.settle(ctx, r, job)
}

// settle takes the runs that have ended out of a round. It first marks each node whose run collected nothing new, as
// when the node is set to noop or fails to compile, so that it is not asked again and again.
func (s *Store) settle(ctx context.Context, r *round, job events.Job) error {
	states := map[string]events.NodeState{}
	for state, nodes := range job.Nodes {
		for _, node := range nodes {
			states[node] = state
		}
	}
	var open []request
	for _, asked := range r.Requests {
		state := states[asked.Node]
		if state == events.NodeWaiting || state == events.NodeRunning {
			open = append(open, asked)
			continue
		}
		statesAfterRun := []events.NodeState{events.NodeUnchanged, events.NodeChanged, events.NodeFailed, events.NodeNoop}
		didRun := slices.Contains(statesAfterRun, state)
		isCancelled := job.Reason != ""
		err := s.updateRecord(ctx, asked.Node, func(current *record) bool {
			if didRun || isCancelled {
				current.Tried = asked.Wanted
			} else {
				current.NotBefore = time.Now().Add(absentPause).UTC()
			}
			// The mark is stored only if the node has collected nothing new.
			hadWholeCatalog := current.Ran >= r.Number && !current.IsPartial
			return current.Collected == asked.Had && !hadWholeCatalog
		})
		if err != nil {
			return err
		}
	}
	r.Requests = open
	return nil
}
