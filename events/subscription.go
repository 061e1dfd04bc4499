package events

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// subscriptionBacklog is how far a reader may fall behind before it loses events.
	subscriptionBacklog = 1 << 18
	// rememberedEvents is how many of the latest events a second copy is known by.
	rememberedEvents = 1 << 16
	// subscribeTimeout is how long the server may take to confirm a subscription.
	subscribeTimeout = 30 * time.Second
)

// Filter selects events. The zero value selects all.
type Filter struct {
	// Nodes, if not empty, keeps only the events about these nodes.
	Nodes []string
}

func (f Filter) subjects() ([]string, error) {
	if len(f.Nodes) == 0 {
		return []string{SubjectAllProgress, SubjectAllRecords}, nil
	}
	var subjects []string
	listed := map[string]bool{}
	for _, node := range f.Nodes {
		if err := CheckNode(node); err != nil {
			return nil, err
		}
		if !listed[node] {
			listed[node] = true
			subjects = append(subjects, ProgressSubject(node), recordPrefix+"*.*."+node)
		}
	}
	return subjects, nil
}

// Subscription is a live feed of progress and the record together, in the order
// of arrival, with each event once. It sees nothing from before it began or from
// while its connection is down; [Client.ConsumeReports] misses nothing.
type Subscription struct {
	client   *Client
	subs     []*nats.Subscription
	messages chan *nats.Msg
	closed   chan struct{}
	once     sync.Once
	// The events seen lately, in two generations so that memory stays bounded.
	recent, older map[eventKey]bool
}

type eventKey struct{ source, id string }

// Subscribe starts a subscription. Every event sent after it returns is seen.
// The context covers only the start.
func (c *Client) Subscribe(ctx context.Context, filter Filter) (*Subscription, error) {
	subjects, err := filter.subjects()
	if err != nil {
		return nil, err
	}
	s := &Subscription{
		client:   c,
		messages: make(chan *nats.Msg, subscriptionBacklog),
		closed:   make(chan struct{}),
		recent:   map[eventKey]bool{},
	}
	for _, subject := range subjects {
		// One channel for all subjects keeps the order in which the server sent them.
		sub, err := c.conn.ChanSubscribe(subject, s.messages)
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		s.subs = append(s.subs, sub)
	}
	ctx, cancel := context.WithTimeout(ctx, subscribeTimeout)
	defer cancel()
	if err := c.conn.FlushWithContext(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Next waits for an event. After [Subscription.Close] it returns those that had
// arrived, and then [io.EOF]. Only one goroutine may call it at a time.
func (s *Subscription) Next(ctx context.Context) (Event, error) {
	for {
		msg, err := s.receive(ctx)
		if err != nil {
			return Event{}, err
		}
		e, err := DecodeMessage(msg.Subject, msg.Data)
		if err != nil {
			s.client.warn(fmt.Errorf("dropped a message on %s: %w", msg.Subject, err))
		} else if s.firstSight(e) {
			return e, nil
		}
	}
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

func (s *Subscription) firstSight(e Event) bool {
	if e.Type.FromAgent() && !e.Type.Recorded() {
		return true // sent once, and the bulk of all events
	}
	key := eventKey{e.Source, e.ID}
	if s.recent[key] || s.older[key] {
		return false
	}
	if len(s.recent) == rememberedEvents {
		s.older, s.recent = s.recent, map[eventKey]bool{}
	}
	s.recent[key] = true
	return true
}

// Close ends the subscription, once what the server has sent so far has arrived.
// Its error says if events were lost because the reader fell too far behind.
func (s *Subscription) Close() error {
	var err error
	s.once.Do(func() {
		defer close(s.closed)
		if s.client.conn.IsConnected() {
			err = s.client.conn.Flush()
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
