package web

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// maxListed is how many bytes of nodes' names are put in one request. It leaves room to spare in a message on the bus.
const maxListed = 512 << 10

// confirmation ties a job to the plan that a person was shown.
type confirmation struct {
	// ID is the request's event ID, so that a request which is sent twice makes only one job.
	ID string `json:"id"`
	// Nodes is a digest of the nodes, and of which are the canaries.
	Nodes string `json:"nodes"`
}

// plan is the dispatcher's plan, with the revoked nodes added, which only the ca knows.
type plan struct {
	api.JobPlan
	Canaries []string `json:"canaries,omitempty"`
	// Revoked are the nodes whose certificates have all been revoked or have expired.
	Revoked      []string     `json:"revoked,omitempty"`
	Confirmation confirmation `json:"confirmation"`
}

func (s *site) planJob(ctx context.Context, r request) (plan, error) {
	wanted, err := decode[json.RawMessage](r.Request)
	if err != nil {
		return plan{}, err
	}
	p, err := s.plan(ctx, wanted)
	if err != nil {
		return p, err
	}
	p.Revoked, err = s.revokedAmong(ctx, p.Request.Nodes)
	return p, err
}

// plan asks the dispatcher which nodes a request would run, and makes the confirmation that [site.startJob] will check.
func (s *site) plan(ctx context.Context, wanted json.RawMessage) (p plan, err error) {
	if p.JobPlan, err = api.PlanJob.Call(ctx, s.caller, api.PlanRequest{Request: wanted}); err != nil {
		return p, err
	}
	if p.Request.Changed {
		return p, rpc.Refuse("the nodes of a run of what has changed cannot be confirmed beforehand: use `bunraku run --changed`")
	}
	p.Canaries = p.Request.Nodes[:p.Request.Canary]
	// The digest ignores the order of the other nodes, which changes whenever an agent connects and is not promised.
	everyNode := slices.Sorted(slices.Values(p.Request.Nodes))
	digest := bus.StableID(strings.Join(p.Canaries, " "), strings.Join(everyNode, " "))
	p.Confirmation = confirmation{ID: uuid.NewString(), Nodes: digest}
	return p, nil
}

func (s *site) revokedAmong(ctx context.Context, nodes []string) ([]string, error) {
	if s.NoCertificates {
		return nil, nil
	}
	certificates, err := api.ListCertificates.Call(ctx, s.caller, rpc.Empty{})
	isValid := map[string]bool{}
	for _, c := range certificates {
		if c.Role == api.RoleNode && c.State != api.CertificateWaiting {
			isValid[c.Name] = isValid[c.Name] || c.State == api.CertificateValid
		}
	}
	var revoked []string
	for _, node := range nodes {
		if valid, hasAny := isValid[node]; hasAny && !valid {
			revoked = append(revoked, node)
		}
	}
	return revoked, err
}

// pinnedRequest names the plan's nodes in its order, so that no node which joins meanwhile is run unconfirmed. If they are too many to
// list, it returns the request that was planned.
func (p plan) pinnedRequest(planned json.RawMessage) (json.RawMessage, error) {
	if len(strings.Join(p.Request.Nodes, `","`)) >= maxListed {
		return planned, nil
	}
	return json.Marshal(p.Request)
}

// confirmedRequest is a request that a person has confirmed.
type confirmedRequest struct {
	Request      json.RawMessage `json:"request"`
	Confirmation confirmation    `json:"confirmation"`
}

// startJob plans the request again, and starts the job only if it still has the nodes that the person confirmed.
func (s *site) startJob(ctx context.Context, r request) (none events.JobRef, err error) {
	confirmed, err := decode[confirmedRequest](r.Request)
	if err != nil {
		return none, err
	}
	p, err := s.plan(ctx, confirmed.Request)
	if err != nil {
		return none, err
	}
	if p.Confirmation.Nodes != confirmed.Confirmation.Nodes || uuid.Validate(confirmed.Confirmation.ID) != nil {
		return none, failf(http.StatusConflict, "the nodes or the canaries are no longer those that you confirmed: go back, and review the run again")
	}
	pinned, err := p.pinnedRequest(confirmed.Request)
	if err != nil {
		return none, err
	}
	e, err := events.New(events.TypeRunRequested, events.OperatorSource(r.person.Name), pinned)
	if err != nil {
		return none, err
	}
	e.ID = confirmed.Confirmation.ID
	return s.tellDispatcher(ctx, events.RequestRunSubject(r.person.Name), e)
}
