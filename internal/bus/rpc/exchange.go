package rpc

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/uuid"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/client/retry"
)

const (
	// ProbeInterval is how long a caller waits before it asks whether an instance still has its call. It gives up
	// after maxMissedProbes unanswered probes in a row. Each answer doubles the interval, up to maxProbeInterval, so
	// that a fleet's probes do not swamp the service that it waits for.
	ProbeInterval    = 1500 * time.Millisecond
	maxProbeInterval = 24 * time.Second
	maxMissedProbes  = 2
	// maxLag is the slowest round trip to the bus for which a probe makes allowance.
	maxLag = 10 * time.Second
)

var (
	// errBusy is the answer of a service that has no room for a call.
	errBusy = errors.New("the service is busy")
	// ErrLost means that no instance answered the probes for a call.
	ErrLost = errors.New("no service answered: it may have stopped")
)

// exchange sends a request and returns its reply, or an error if the reply reports a failure. It waits for as long as the
// service is busy. A bare chunk comes back as an event with only data.
func (c Caller) exchange(ctx context.Context, r route, request *nats.Msg) (reply events.Event, err error) {
	err = retry.Do(ctx, retry.Backoff(retry.ShortestDelay, retry.LongestDelay), func() error {
		msg, err := c.request(ctx, r, request)
		if err != nil {
			return backoff.Permanent(err)
		}
		var isBusy bool
		reply, isBusy, err = decodeReply(msg)
		if !isBusy {
			return backoff.Permanent(err)
		}
		return err
	})
	return reply, err
}

// decodeReply decodes a reply, and returns a reported failure as an error. isBusy is set if the failure is only that the service is busy.
func decodeReply(msg *nats.Msg) (reply events.Event, isBusy bool, err error) {
	if msg.Header.Get(headerContentType) == contentTypeChunk {
		return events.Event{Data: msg.Data}, false, nil
	}
	reply, err = events.Decode(msg.Data)
	if err != nil || reply.Type != typeFailed {
		return reply, false, err
	}
	var f failure
	if err := reply.DataAs(&f); err != nil {
		return reply, false, err
	}
	if f.Refused {
		return reply, false, &Refusal{f.Message}
	}
	return reply, f.Busy, errors.New(f.Message)
}

// request sends a message and waits for the reply, with no time-out. It fails when probes go unanswered, or as soon as
// the connection is down.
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
		reason := c.keepProbing(ctx, r, request.Subject, id, lost)
		cancel(reason)
	}()
	reply, err := c.conn.RequestMsgWithContext(ctx, request)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
		if IsRefusal(err) {
			return nil, err
		}
		// The call is withdrawn. Otherwise each retry would lengthen the queue that kept this attempt waiting.
		header := nats.Header{headerCall: {id}, headerWithdrawn: {"true"}}
		_ = c.conn.PublishMsg(&nats.Msg{Subject: r.subject(verbProbe, c.name), Header: header})
	}
	return reply, err
}

// keepProbing probes at intervals while a call waits. It returns the reason to stop waiting.
func (c Caller) keepProbing(ctx context.Context, r route, subject, id string, lost <-chan nats.Status) error {
	interval := ProbeInterval
	wait := interval
	missed := 0
	for missed < maxMissedProbes {
		select {
		case <-lost:
			return nats.ErrDisconnected
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
		if c.denied(subject) {
			return Refuse("the role of these credentials does not allow it")
		}
		// A service with a long queue is slow to answer probes, too.
		if c.probe(ctx, r, id, 2*ProbeInterval+interval/2) {
			interval = min(2*interval, maxProbeInterval)
			missed = 0
			wait = interval
		} else {
			missed++
			wait = ProbeInterval
		}
	}
	return ErrLost
}

// denied reports whether the bus has dropped a message because the caller may not publish to its subject. The bus
// reports that to the connection, and not to the request.
func (c Caller) denied(subject string) bool {
	last := c.conn.LastError()
	return errors.Is(last, nats.ErrPermissionViolation) && strings.Contains(last.Error(), `"`+subject+`"`)
}

// probe reports whether an instance answers in time that it has the call. When the timeout passes, probe measures a
// round trip to the bus and waits twice that long again, in case this process or its link is what is slow.
func (c Caller) probe(ctx context.Context, r route, id string, timeout time.Duration) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.AfterFunc(timeout, func() {
		began := time.Now()
		if c.conn.FlushTimeout(maxLag) == nil {
			time.AfterFunc(2*time.Since(began), cancel)
		} else {
			cancel()
		}
	})
	defer timer.Stop()
	msg := &nats.Msg{Subject: r.subject(verbProbe, c.name), Header: nats.Header{headerCall: {id}}}
	_, err := c.conn.RequestMsgWithContext(ctx, msg)
	return err == nil
}
