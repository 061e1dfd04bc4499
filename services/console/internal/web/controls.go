package web

import (
	"context"
	"errors"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// callerFor makes calls under a person's name, so that the record says who made them. The route has checked the role.
func (s *site) callerFor(r request) rpc.Caller { return rpc.OperatorCaller(s.Conn, r.person.Name) }

func (s *site) pauseFleet(ctx context.Context, r request) (api.PauseState, error) {
	wanted, err := decode[api.PauseRequest](r.Request)
	if err != nil {
		return api.PauseState{}, err
	}
	return api.PauseFleet.Call(ctx, s.callerFor(r), wanted)
}

func (s *site) resumeFleet(ctx context.Context, r request) (api.PauseState, error) {
	return api.ResumeFleet.Call(ctx, s.callerFor(r), rpc.Empty{})
}

func (s *site) listHolds(ctx context.Context, _ request) ([]events.Hold, error) {
	return api.ListHolds.Call(ctx, s.caller, rpc.Empty{})
}

func (s *site) releaseHolds(ctx context.Context, r request) ([]string, error) {
	wanted, err := decode[api.ReleaseRequest](r.Request)
	if err != nil {
		return nil, err
	}
	return api.ReleaseHolds.Call(ctx, s.callerFor(r), wanted)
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
	// Otherwise the request would wait in a buffer, and might be carried out long after the person was told that it failed.
	if !s.Conn.IsConnected() {
		return none, errNoBus
	}
	if msg, err = s.Conn.RequestMsgWithContext(ctx, msg); err != nil {
		return none, &rpc.CallError{Noun: "job", Verb: "send", Err: err}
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
