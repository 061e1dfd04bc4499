package events

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// subscriptionBacklog is how far a reader may fall behind before it loses events.
	subscriptionBacklog = 1 << 18
	// rememberedEvents is how many of the latest events' IDs are remembered, to drop second copies.
	rememberedEvents = 1 << 16
	// subscribeTimeout is how long the server may take to confirm a subscription.
	subscribeTimeout = 30 * time.Second
)

// Gap is a stretch of a run's events that never reached a subscription live. The missing events that are kept on the
// record may still come, later.
type Gap struct {
	Node, RunID string
	// First and Last are the [Event.Sequence] of the events that are missing.
	First, Last uint64
}

// Subscription is a live feed of progress and the record together, in the order
// of arrival, with each event once. It sees nothing from while its connection is
// down; [Client.Consume] misses nothing.
type Subscription struct {
	// OnGap, if set, is called by [Subscription.Next] for each gap, whatever the filter's types and outcomes.
	OnGap func(Gap)

	filter Filter
	// backlog holds the events from before the subscription began, if it was asked to catch up.
	backlog  []Event
	caughtUp bool
	// batched holds the remaining events of the batch that is being read.
	batched []Event
	// reached is how far each node's latest run has come.
	reached  map[string]runPosition
	client   *Client
	subs     []*nats.Subscription
	messages chan *nats.Msg
	closed   chan struct{}
	once     sync.Once
	// markers are the subscriptions to [BatchesSubject].
	markers []*nats.Subscription
	// The events seen lately, in two generations so that memory stays bounded.
	recent, older map[eventKey]bool
}

type eventKey struct{ source, id string }

// runPosition is the last event that was seen of a run.
type runPosition struct {
	runID    string
	sequence uint64
}

// Subscribe starts a subscription. Every event sent after it returns is seen.
// The context covers only the start.
func (c *Client) Subscribe(ctx context.Context, filter Filter) (*Subscription, error) {
	if err := filter.check(); err != nil {
		return nil, err
	}
	s := &Subscription{
		client:   c,
		filter:   filter,
		reached:  map[string]runPosition{},
		messages: make(chan *nats.Msg, subscriptionBacklog),
		closed:   make(chan struct{}),
		recent:   map[eventKey]bool{},
	}
	subjects := filter.recordSubjects()
	if filter.mayMatchProgress() {
		subjects = append(filter.progressSubjects(), subjects...)
	}
	for _, subject := range subjects {
		// One channel for all subjects keeps the order in which the server sent them.
		sub, err := c.conn.ChanSubscribe(subject, s.messages)
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		s.subs = append(s.subs, sub)
	}
	if err := s.acceptBatches(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	ctx, cancel := context.WithTimeout(ctx, subscribeTimeout)
	defer cancel()
	if err := c.flush(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// acceptBatches lets agents know that the subscription reads batches: see [BatchesSubject].
func (s *Subscription) acceptBatches() error {
	if !s.filter.mayMatchProgress() {
		return nil
	}
	for _, node := range s.filter.nodeTokens(maxSubjects) {
		marker, err := s.client.conn.QueueSubscribe(BatchesSubject(node), QueueBatches, func(*nats.Msg) {})
		if err != nil {
			return err
		}
		s.markers = append(s.markers, marker)
	}
	return nil
}

// flush waits until a server has received every message sent so far. If the connection moves meanwhile, it asks the next server.
func (c *Client) flush(ctx context.Context) error {
	for {
		err := c.conn.FlushWithContext(ctx)
		// The NATS client gives this error also for a connection that has only lost its server.
		if !errors.Is(err, nats.ErrConnectionClosed) || c.conn.IsClosed() {
			return err
		}
	}
}

// Join is like [Client.Subscribe], and first gives the events so far of the runs that are under way.
func (c *Client) Join(ctx context.Context, filter Filter) (*Subscription, error) {
	s, err := c.Subscribe(ctx, filter)
	if err != nil {
		return nil, err
	}
	if s.backlog, err = c.runsInProgress(ctx, filter); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.caughtUp = true
	return s, nil
}

// Next waits for an event. After [Subscription.Close] it returns the events that had already arrived, and then [io.EOF]. Only one goroutine
// may call it at a time.
func (s *Subscription) Next(ctx context.Context) (Event, error) {
	for {
		e, live, err := s.take(ctx)
		if err != nil {
			return Event{}, err
		}
		if live && !s.advance(e) {
			continue
		}
		if s.filter.Match(e) && s.isFirstCopy(e) {
			return e, nil
		}
	}
}

// take returns the next well-formed event that is not a batch, and whether it came as live progress.
func (s *Subscription) take(ctx context.Context) (e Event, live bool, err error) {
	for len(s.batched) == 0 {
		e, live, err = s.takeMessage(ctx)
		if err != nil || e.Type != TypeResourceBatched {
			return e, live, err
		}
		s.batched = s.client.unbatch(e)
	}
	e = s.batched[0]
	s.batched = s.batched[1:]
	return e, true, nil
}

// takeMessage is like take, but leaves a batch as it is.
func (s *Subscription) takeMessage(ctx context.Context) (e Event, live bool, err error) {
	if len(s.backlog) > 0 {
		e = s.backlog[0]
		s.backlog[0] = Event{} // This lets the event's data be freed.
		s.backlog = s.backlog[1:]
		return e, true, nil
	}
	for {
		msg, err := s.receive(ctx)
		if err != nil {
			return Event{}, false, err
		}
		if e, err = DecodeMessage(msg.Subject, msg.Data); err == nil {
			return e, strings.HasPrefix(msg.Subject, progressPrefix), nil
		}
		s.client.warn(fmt.Errorf("dropped a message on %s: %w", msg.Subject, err))
	}
}

// advance calls OnGap if events are missing before a progress event, and reports whether the event is new.
func (s *Subscription) advance(e Event) bool {
	if e.Sequence == 0 {
		return true
	}
	at, known := s.reached[e.Node]
	if at.runID != e.RunID {
		at = runPosition{runID: e.RunID, sequence: 0}
	}
	if e.Sequence <= at.sequence {
		// The event was in the backlog too.
		return false
	}
	ofRuns := Filter{Nodes: s.filter.Nodes, RunID: s.filter.RunID, JobID: s.filter.JobID}
	// Missing the start of a node's first run is not a gap: the subscription merely began during that run.
	isGap := e.Sequence > at.sequence+1 && (known || s.caughtUp)
	if isGap && ofRuns.Match(e) && s.OnGap != nil {
		s.OnGap(Gap{Node: e.Node, RunID: e.RunID, First: at.sequence + 1, Last: e.Sequence - 1})
	}
	s.reached[e.Node] = runPosition{runID: e.RunID, sequence: e.Sequence}
	return true
}

func (s *Subscription) receive(ctx context.Context) (*nats.Msg, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case msg := <-s.messages:
		return msg, nil
	case <-s.closed:
		if len(s.messages) == 0 {
			return nil, io.EOF
		}
		return <-s.messages, nil
	}
}

// isFirstCopy reports whether an event has not been seen before. A recorded event of a run arrives twice: live, and from the
// record.
func (s *Subscription) isFirstCopy(e Event) bool {
	if e.Type.FromAgent() && !e.Type.Recorded() {
		return true // These are sent only once, and are too many to remember.
	}
	key := eventKey{source: e.Source, id: e.ID}
	if s.recent[key] || s.older[key] {
		return false
	}
	if len(s.recent) == rememberedEvents {
		s.older = s.recent
		s.recent = map[eventKey]bool{}
	}
	s.recent[key] = true
	return true
}

// Close ends the subscription, once the messages that the server has already sent have arrived. Its error says if events were lost because
// the reader fell too far behind.
func (s *Subscription) Close() error {
	var err error
	s.once.Do(func() {
		defer close(s.closed)
		if s.client.conn.IsConnected() {
			err = s.client.conn.Flush()
		}
		for _, marker := range s.markers {
			_ = marker.Unsubscribe() // It fails only if the connection is closed.
		}
		lost := 0
		for _, sub := range s.subs {
			// Both fail only if the connection is closed, which has ended the subscription.
			dropped, _ := sub.Dropped()
			_ = sub.Unsubscribe()
			lost += max(dropped, 0)
		}
		if lost > 0 {
			err = errors.Join(err, fmt.Errorf("lost %d events: %w", lost, nats.ErrSlowConsumer))
		}
	})
	return err
}
