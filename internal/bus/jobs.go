package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// AskDispatcher makes one attempt at a request about a job, on one of the dispatcher's public subjects. The dispatcher
// treats requests with the same ID as one, whichever instance sent them. A refusal wraps [events.ErrRefused].
func AskDispatcher[Reply any](ctx context.Context, s *Service, subject string, t events.Type, id string, payload any) (reply Reply, err error) {
	e, err := events.New(t, s.Source(), payload)
	if err != nil {
		return reply, err
	}
	e.ID = id
	msg, err := e.Message(subject)
	if err != nil {
		return reply, err
	}
	ctx, cancel := context.WithTimeout(ctx, rpc.QuickTimeout)
	defer cancel()
	if msg, err = s.conn.RequestMsgWithContext(ctx, msg); err != nil {
		return reply, fmt.Errorf("asking the dispatcher: %w", err)
	}
	if e, err = events.Decode(msg.Data); err != nil {
		return reply, err
	}
	if e.Type != events.TypeJobRefused {
		err = e.DataAs(&reply)
		return reply, err
	}
	var refusal events.JobRefused
	if err := e.DataAs(&refusal); err != nil || refusal.Retry {
		return reply, errors.Join(err, errors.New(refusal.Reason))
	}
	return reply, fmt.Errorf("%w: %s", events.ErrRefused, refusal.Reason)
}
