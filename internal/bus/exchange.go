package bus

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
)

const (
	// A caller that has waited for probeInterval asks whether its call is still in
	// hand, and gives it up after maxMissedProbes in a row. The longer it has waited, the less
	// often it asks and the longer it listens, or a fleet's probes would swamp the service that it waits for.
	probeInterval    = 1500 * time.Millisecond
	maxProbeInterval = 10 * time.Second
	maxMissedProbes  = 2
)

var (
	// errBusy is the answer of a service that has no room for a call.
	errBusy = errors.New("the service is busy")
	// errLost is the end of a call that no instance admits to having.
	errLost = errors.New("no service answered: it may have stopped, or these credentials may not allow the call")
)

// exchange sends a request and returns its reply, unless that is a failure. It waits
// for as long as the service is busy. A bare chunk comes back as an event with only data.
func (c Caller) exchange(ctx context.Context, r route, request *nats.Msg) (events.Event, error) {
	for tries := 0; ; tries++ {
		msg, err := c.request(ctx, r, request)
		if err != nil {
			return events.Event{}, err
		}
		if msg.Header.Get(headerContentType) == contentTypeChunk {
			return events.Event{Data: msg.Data}, nil
		}
		reply, err := events.Decode(msg.Data)
		if err != nil || reply.Type != typeFailed {
			return reply, err
		}
		var f failure
		if err := reply.DataAs(&f); err != nil {
			return reply, err
		}
		if f.Refused {
			return reply, &Refusal{f.Message}
		}
		if !f.Busy || !Pause(ctx, tries) {
			return reply, errors.New(f.Message)
		}
	}
}

// request has no time-out. It waits while an instance vouches for the call, and fails
// as soon as the connection is down.
func (c Caller) request(ctx context.Context, r route, request *nats.Msg) (*nats.Msg, error) {
	lost := c.conn.StatusChanged(nats.RECONNECTING, nats.DISCONNECTED)
	defer c.conn.RemoveStatusListener(lost)
	if !c.conn.IsConnected() {
		return nil, nats.ErrDisconnected
	}
	id := uuid.NewString()
	request.Header.Set(headerCall, id)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for missed, began := 0, time.Now(); missed < maxMissedProbes; {
			interval := min(max(time.Since(began)/2, probeInterval), maxProbeInterval)
			select {
			case <-lost:
				cancel(nats.ErrDisconnected)
				return
			case <-ctx.Done():
				return
			case <-time.After(interval):
			}
			if missed++; c.probe(ctx, r, id, 2*interval) {
				missed = 0
			}
		}
		cancel(errLost)
	}()
	reply, err := c.conn.RequestMsgWithContext(ctx, request)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return reply, err
}

func (c Caller) probe(ctx context.Context, r route, id string, timeout time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, err := c.conn.RequestMsgWithContext(ctx, &nats.Msg{Subject: r.subject(verbProbe, c.name), Header: nats.Header{headerCall: {id}}})
	return err == nil
}
