package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

const (
	// maxNames is how many nodes a browser is told the names of, in a plan and in each state of a job.
	maxNames = 100
	// maxListed is how many bytes of names a request can take with room to spare.
	maxListed = 512 << 10
)

// names is the number of nodes in a list, and the first few of them.
type names struct {
	Count int      `json:"count"`
	First []string `json:"first"`
}

func namesOf(all []string) names {
	return names{Count: len(all), First: append([]string{}, all[:min(len(all), maxNames)]...)}
}

// confirmation ties a job to the plan that a person was shown.
type confirmation struct {
	// ID is the request's event ID, so that a request which is sent twice makes only one job.
	ID string `json:"id"`
	// Nodes is a digest of the names.
	Nodes string `json:"nodes"`
}

type plan struct {
	names
	Offline      int          `json:"offline"`
	Disabled     int          `json:"disabled"`
	Confirmation confirmation `json:"confirmation"`

	all []string
}

func (s *site) planJob(ctx context.Context, r request) (plan, error) {
	wanted, err := decode[events.RunRequest](r.Request)
	if err != nil {
		return plan{}, err
	}
	return s.plan(ctx, wanted)
}

func (s *site) plan(ctx context.Context, wanted events.RunRequest) (p plan, err error) {
	if wanted.Nodes == nil && wanted.Facts == nil && wanted.Classes == nil && wanted.Environment == "" {
		return p, rpc.Refuse("say which nodes to run: * is all of them")
	}
	nodes, err := api.ListNodes.Call(ctx, s.caller, wanted)
	for _, n := range nodes {
		p.all = append(p.all, n.Name)
		if n.Disabled != "" {
			p.Disabled++
		} else if !n.Online {
			p.Offline++
		}
	}
	p.names = namesOf(p.all)
	p.Confirmation = confirmation{ID: uuid.NewString(), Nodes: bus.StableID(p.all...)}
	return p, err
}

// narrow makes a request's target the plan's nodes, by name. If they are too many to list, it keeps
// the patterns and drops the names of unknown nodes, which a job would wait for though no plan counts them.
func (p plan) narrow(r events.RunRequest) events.RunRequest {
	if len(strings.Join(p.all, `","`)) < maxListed {
		r.Nodes = p.all
		r.Facts = nil
		r.Classes = nil
		r.Environment = ""
		return r
	}
	r.Nodes = slices.DeleteFunc(slices.Clone(r.Nodes), func(name string) bool {
		return events.CheckNode(name) == nil && !slices.Contains(p.all, name)
	})
	return r
}

type order struct {
	Request      events.RunRequest `json:"request"`
	Confirmation confirmation      `json:"confirmation"`
}

func (s *site) startJob(ctx context.Context, r request) (none events.JobRef, err error) {
	o, err := decode[order](r.Request)
	if err != nil {
		return none, err
	}
	p, err := s.plan(ctx, o.Request)
	switch {
	case err != nil:
		return none, err
	case p.Count == 0:
		return none, rpc.Refuse("no node fits")
	case p.Confirmation.Nodes != o.Confirmation.Nodes || uuid.Validate(o.Confirmation.ID) != nil:
		return none, failf(http.StatusConflict, "the nodes that fit are not those that you confirmed: review the run again")
	}
	e, err := events.New(events.TypeRunRequested, events.OperatorSource(r.person.Name), p.narrow(o.Request))
	if err != nil {
		return none, err
	}
	e.ID = o.Confirmation.ID
	return s.tellDispatcher(ctx, events.RequestRunSubject(r.person.Name), e)
}

func (s *site) cancelJob(ctx context.Context, r request) (events.JobRef, error) {
	e, err := events.New(events.TypeJobCancel, events.OperatorSource(r.person.Name), events.JobRef{JobID: r.PathValue("job")})
	if err != nil {
		return events.JobRef{}, err
	}
	return s.tellDispatcher(ctx, events.CancelJobSubject(r.person.Name), e)
}

// tellDispatcher sends a request on the subject of the person who is logged in. An [events.Client] cannot, since it
// uses only the name in its own certificate.
func (s *site) tellDispatcher(ctx context.Context, subject string, e events.Event) (none events.JobRef, err error) {
	msg, err := e.Message(subject)
	if err != nil {
		return none, err
	}
	if msg, err = s.Conn.RequestMsgWithContext(ctx, msg); err != nil {
		return none, fmt.Errorf("the dispatcher did not answer: %w", err)
	}
	reply, err := events.Decode(msg.Data)
	if err != nil || reply.Type != events.TypeJobRefused {
		return events.JobRef{JobID: reply.JobID}, err
	}
	var refused events.JobRefused
	if err := reply.DataAs(&refused); err != nil {
		return none, err
	}
	if refused.Retry {
		return none, errors.New(refused.Reason)
	}
	return none, rpc.Refuse("%s", refused.Reason)
}

type job struct {
	events.Job
	Nodes map[events.NodeState]names `json:"nodes"`
}

func (s *site) showJob(ctx context.Context, r request) (job, error) {
	whole, err := s.client.Job(ctx, r.PathValue("job"))
	j := job{Job: whole, Nodes: map[events.NodeState]names{}}
	for state, nodes := range whole.Nodes {
		j.Nodes[state] = namesOf(nodes)
	}
	return j, err
}
