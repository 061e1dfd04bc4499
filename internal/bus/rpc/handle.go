package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
)

const (
	// DefaultWorkers suits a handler that mostly waits for JetStream.
	DefaultWorkers = 32
	// callsPerSecond is how often one node or operator may call one instance of a service.
	callsPerSecond = 2000
	// maxActiveCalls is how many calls of one kind a node or operator may have at an
	// instance, so that no one caller can fill its queue.
	maxActiveCalls = 16
)

// callHandler answers a call, given the caller's name as the subject states it.
type callHandler func(ctx context.Context, caller string, msg *nats.Msg) (*nats.Msg, error)

// Handle has a service answer the method's calls, up to workers of them at once.
// The handler is given the caller's name, as the subject states it.
func (m Method[Request, Reply]) Handle(
	s *Server,
	workers int,
	handle func(ctx context.Context, caller string, request Request) (Reply, error),
) {
	s.serveRoute(m.route)
	s.serve(m.Endpoint(), workers, m.timeout, func(ctx context.Context, caller string, msg *nats.Msg) (*nats.Msg, error) {
		// An uploader chooses a chunk's bytes. By forging a reply subject, it could have a service send that chunk to
		// another subject, where it must not pass for a call.
		if msg.Header.Get(headerContentType) == contentTypeChunk {
			return nil, Refuse("a chunk is not a call")
		}
		e, err := events.Decode(msg.Data)
		if err != nil {
			return nil, Refuse("%v", err)
		}
		open := func(staged Staged) (io.Reader, error) { return s.openBody(ctx, caller, staged) }
		body, err := unpack(e, m.eventType(), open)
		if err != nil {
			return nil, err
		}
		if err := s.reserveItems(ctx, body); err != nil {
			return nil, err
		}
		var request Request
		if err := decodeBody(body, &request); err != nil {
			return nil, err
		}
		reply, err := handle(ctx, caller, request)
		if err != nil {
			return nil, err
		}
		if chunk, ok := any(reply).(Chunk); ok {
			return &nats.Msg{Header: nats.Header{headerContentType: {contentTypeChunk}}, Data: chunk}, nil
		}
		stage := func(body io.Reader) (Staged, error) { return s.stage(ctx, caller, body) }
		return pack(typeReplied, s.Source(), reply, stage)
	})
}

// serveRoute answers the verbs that every noun has, unless they already have handlers.
func (s *Server) serveRoute(r route) {
	if s.routes[r] {
		return
	}
	s.routes[r] = true
	s.serveTransfers(r)
	probe := r.subject(verbProbe, "")
	s.listen(probe+">", "", func(msg *nats.Msg) {
		id := callID{caller: strings.TrimPrefix(msg.Subject, probe), id: msg.Header.Get(headerCall)}
		if msg.Header.Get(headerWithdrawn) != "" {
			s.calls.withdraw(id)
		} else if s.calls.holds(id) {
			s.respond(msg, s.done())
		}
	})
}

// serve answers one kind of call. The time-out starts when a worker takes the call from the queue.
func (s *Server) serve(e Endpoint, workers int, timeout time.Duration, handle callHandler) {
	prefix := e.subject(e.verb, "")
	// Services are spared the limits, since each calls on behalf of many nodes at once.
	limited := !s.isServicesOnly(e)
	p := &pool{server: s, workers: workers}
	call := e.noun + "." + e.verb
	active := s.meters.active.WithLabelValues(call)
	seconds := s.meters.seconds.WithLabelValues(call)
	reject := func(msg *nats.Msg, err error) {
		s.meters.count(call, err)
		s.respond(msg, s.report(msg, err))
	}
	s.listen(prefix+">", s.name, func(msg *nats.Msg) {
		arrived := time.Now()
		id := callID{caller: strings.TrimPrefix(msg.Subject, prefix), id: msg.Header.Get(headerCall)}
		if err := events.CheckNode(id.caller); err != nil {
			reject(msg, Refuse("%v", err))
			return
		}
		if limited && !s.rates.Allow(id.caller, 1) {
			reject(msg, fmt.Errorf("%w: %s is over its limit of %d calls a second", errBusy, id.caller, callsPerSecond))
			return
		}
		release, ok := s.calls.admit(prefix, id, limited)
		if !ok {
			reject(msg, fmt.Errorf("%w: %s is over its limit of %d such calls at once", errBusy, id.caller, maxActiveCalls))
			return
		}
		// Even a call that nobody waits for is answered, since the bus remembers the route for a reply until one is
		// sent.
		drop := func() {
			active.Dec()
			release()
			reject(msg, errBusy)
		}
		run := func() {
			if !s.calls.holds(id) {
				drop()
				return
			}
			defer release()
			// Once a handler has overrun its time-out, probes for its call go unanswered, so that the caller gives up.
			overrun := time.AfterFunc(timeout+stopGrace, release)
			defer overrun.Stop()
			s.answer(msg, func(ctx context.Context, msg *nats.Msg) *nats.Msg {
				ctx, cancel := context.WithTimeout(ctx, timeout)
				defer cancel()
				defer active.Dec()
				reply, err := handle(ctx, id.caller, msg)
				s.meters.count(call, err)
				seconds.Observe(time.Since(arrived).Seconds())
				if err != nil {
					return s.report(msg, err)
				}
				return reply
			})
		}
		active.Inc()
		p.offer(task{size: msg.Size(), arrived: arrived, run: run, reject: drop})
	})
}

// report logs why a call failed, and returns the reply that says so.
func (s *Server) report(call *nats.Msg, err error) *nats.Msg {
	if IsRefusal(err) {
		s.Log.Warn().Err(err).Str("subject", call.Subject).Msg("refused a message")
	} else if !errors.Is(err, errBusy) {
		s.Log.Error().Err(err).Str("subject", call.Subject).Msg("could not answer a call")
	}
	return s.failed(err)
}

func (s *Server) failed(cause error) *nats.Msg {
	// A short struct of plain values always encodes, and is never staged.
	msg, _ := pack(typeFailed, s.Source(), failure{
		Message: fmt.Sprintf("%.4000s", cause),
		Refused: IsRefusal(cause),
		Busy:    errors.Is(cause, errBusy),
	}, nil)
	return msg
}

// done returns the reply of a call that has succeeded and has no result.
func (s *Server) done() *nats.Msg {
	// An empty struct always encodes, and is never staged.
	msg, _ := pack(typeReplied, s.Source(), Empty{}, nil)
	return msg
}

// callID is a caller's name, and the ID that it gave its call.
type callID struct{ caller, id string }

// activeCalls are the calls that an instance has queued or is working on.
type activeCalls struct {
	mu sync.Mutex
	// byID counts the calls by caller and ID. byKind counts them by caller and kind, with the subject's prefix in
	// place of the ID.
	byID, byKind map[callID]int
}

// admit counts a call until release is called. If limited is set, it refuses a caller that has too many calls of this
// kind.
func (c *activeCalls) admit(kind string, id callID, limited bool) (release func(), ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ofKind := callID{caller: id.caller, id: kind}
	if limited && c.byKind[ofKind] >= maxActiveCalls {
		return nil, false
	}
	c.byID[id]++
	c.byKind[ofKind]++
	release = sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		countDown(c.byID, id)
		countDown(c.byKind, ofKind)
	})
	return release, true
}

func (c *activeCalls) holds(id callID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byID[id] > 0
}

// withdraw makes the workers skip a call that is still queued. It counts against its caller's limit until a worker takes it from the queue.
func (c *activeCalls) withdraw(id callID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byID, id)
}

func countDown(counts map[callID]int, key callID) {
	counts[key]--
	if counts[key] <= 0 {
		delete(counts, key)
	}
}
