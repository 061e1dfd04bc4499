package actions

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/ack"
	"github.com/bunraku-project/bunraku/internal/client/retry"
	"github.com/bunraku-project/bunraku/internal/model/formatversion"
)

const (
	streamName    = "BUNRAKU_DELIVERIES"
	subjectPrefix = "bunraku.delivery."
	storeTimeout  = 10 * time.Second
)

// Queue holds the deliveries of all actions, and works on the deliveries of the actions in use.
type Queue struct {
	bus      *bus.Service
	record   jetstream.Stream
	dead     store.Table[deadLetter]
	attempts *prometheus.CounterVec

	mu      sync.Mutex
	actions map[string]Action
	// stops holds, for each action in use, the function that ends its goroutine.
	stops map[string]context.CancelFunc
}

// storedDelivery is a delivery as it is queued. For a report, Event holds only the summary, and Report is the report's place on
// the record.
type storedDelivery struct {
	Version int          `json:"version"`
	Event   events.Event `json:"event"`
	Report  uint64       `json:"report,omitempty"`
}

// Open opens the queue, and registers the calls about actions. It must come before [bus.Service.Ready].
func Open(ctx context.Context, s *bus.Service) (q *Queue, err error) {
	q = &Queue{bus: s, stops: map[string]context.CancelFunc{}}
	err = store.OpenStream(ctx, s.JetStream, jetstream.StreamConfig{
		Name:        streamName,
		Description: "reporter: what each action has yet to be given",
		Subjects:    []string{subjectPrefix + "*"},
		Retention:   jetstream.WorkQueuePolicy,
		MaxAge:      store.Retention,
		Duplicates:  time.Hour,
	})
	if err != nil {
		return nil, err
	}
	if q.record, err = s.JetStream.Stream(ctx, events.StreamRecord); err != nil {
		return nil, err
	}
	deadLetters := store.NewBucket("BUNRAKU_DEAD_LETTERS", "reporter: deliveries that were given up", store.Retention)
	if q.dead, err = store.OpenTable[deadLetter](ctx, s.JetStream, deadLetters); err != nil {
		return nil, err
	}
	q.attempts = s.NewMetric().NewCounterVec(prometheus.CounterOpts{
		Name: "action_attempts_total",
		Help: "Attempts at a delivery, by result: delivered, retried or dead.",
	}, []string{"action", "result"})
	const workers = 2
	api.ListActions.Handle(s.Server, workers, q.list)
	api.SettleDeadLetters.Handle(s.Server, workers, q.settle)
	return q, nil
}

// Use replaces the actions. Deliveries for an action that has been removed stay queued until it is added again.
func (q *Queue) Use(actions map[string]Action) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.actions = actions
	for name, stop := range q.stops {
		if _, kept := actions[name]; !kept {
			stop()
			delete(q.stops, name)
		}
	}
	for name := range actions {
		if q.stops[name] == nil {
			inUse, stop := context.WithCancel(context.Background())
			q.stops[name] = stop
			q.bus.Go(func(ctx context.Context) {
				// The work ends when the action is removed, and also when the service stops.
				stopWatching := context.AfterFunc(ctx, stop)
				defer stopWatching()
				q.work(inUse, name)
			})
		}
	}
}

func (q *Queue) action(name string) (Action, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	a, known := q.actions[name]
	return a, known
}

// Enqueue stores a delivery of an alert's event or a report's. The argument report is the report's place on the record, or 0.
// Repeating the call within an hour adds nothing.
func (q *Queue) Enqueue(ctx context.Context, action string, e events.Event, report uint64) error {
	if a, known := q.action(action); known && !slices.Contains(a.on, e.Type) {
		return nil
	}
	var summary events.RunFinished
	if e.Type == events.TypeReportStored && e.DataAs(&summary) == nil {
		summary.Error = nil
		// This cannot fail, since it was just decoded from JSON.
		e.Data, _ = json.Marshal(summary)
	}
	queued := storedDelivery{Version: store.FormatVersion, Event: e, Report: report}
	return q.put(ctx, action, queued, bus.StableID(action, e.Source, e.ID))
}

func (q *Queue) put(ctx context.Context, action string, queued storedDelivery, id string) error {
	body, err := json.Marshal(queued)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	_, err = q.bus.JetStream.Publish(ctx, subjectPrefix+action, body, jetstream.WithMsgID(id))
	return err
}

// work makes one action's deliveries in order, until ctx ends.
func (q *Queue) work(ctx context.Context, name string) {
	warn := func(err error) { q.bus.Log.Warn().Err(err).Str("action", name).Msg("trouble with an action") }
	consume := func() error {
		// Only one delivery is in progress across all reporters, so that an alert's clearing never overtakes its raising.
		consumer, err := q.bus.JetStream.CreateOrUpdateConsumer(ctx, streamName, jetstream.ConsumerConfig{
			Durable:       name,
			FilterSubject: subjectPrefix + name,
			AckPolicy:     jetstream.AckExplicitPolicy,
			AckWait:       15 * time.Second,
			MaxAckPending: 1,
		})
		if err != nil {
			return err
		}
		return ack.Loop{
			Consumer: consumer,
			OnError:  warn,
			Handle:   func(ctx context.Context, msg jetstream.Msg) error { return q.attempt(ctx, name, msg) },
			Delay: func(attempts uint64, cause error) time.Duration {
				a, _ := q.action(name)
				return max(a.delay(attempts), requestedPause(cause))
			},
		}.Run(ctx)
	}
	notify := backoff.WithNotify(func(err error, _ time.Duration) { warn(err) })
	// This returns only when ctx ends, so its error says nothing.
	_ = retry.Do(ctx, retry.Backoff(retry.ShortestDelay, retry.LongestDelay), consume, notify)
}

// attempt returns nil once a delivery has been made, or is a dead letter.
func (q *Queue) attempt(ctx context.Context, name string, msg jetstream.Msg) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	var queued storedDelivery
	if err := json.Unmarshal(msg.Data(), &queued); err != nil {
		return markPermanent(err)
	}
	a, known := q.action(name)
	if !known {
		return errors.New("this reporter no longer has the action")
	}
	if err := formatversion.Check("the delivery", queued.Version, store.FormatVersion); err != nil {
		return err
	}
	err = q.deliver(ctx, a, queued)
	mayRetry := !errors.Is(err, ack.ErrPoison) && meta.NumDelivered < uint64(a.attempts)
	switch {
	case err == nil:
		q.attempts.WithLabelValues(name, "delivered").Inc()
		return nil
	case ctx.Err() != nil || mayRetry:
		q.attempts.WithLabelValues(name, "retried").Inc()
		// The error is copied so that it no longer counts as permanent, which would drop the delivery without a dead letter.
		return retryError{message: err.Error(), after: requestedPause(err)}
	}
	q.attempts.WithLabelValues(name, "dead").Inc()
	return q.storeDeadLetter(ctx, name, queued, meta, err)
}

func (q *Queue) deliver(ctx context.Context, a Action, queued storedDelivery) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = markPermanent(fmt.Errorf("internal error: %v", cause))
		}
	}()
	if !slices.Contains(a.on, queued.Event.Type) {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	err = a.deliver(limited, &delivery{
		Event:       queued.Event,
		action:      a.name,
		bus:         q.bus,
		aboutReport: queued.Report > 0,
		report:      func(ctx context.Context) (*events.Report, error) { return q.report(ctx, queued.Report) },
	})
	if err != nil && errors.Is(limited.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("it took more than %v", a.timeout)
	}
	return err
}

// report reads the report at a place on the record. It returns nil for the place 0, or if the record has dropped it.
func (q *Queue) report(ctx context.Context, place uint64) (*events.Report, error) {
	if place == 0 {
		return nil, nil
	}
	msg, err := q.record.GetMsg(ctx, place)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	e, err := events.DecodeMessage(msg.Subject, msg.Data)
	if err != nil {
		return nil, markPermanent(err)
	}
	report, err := events.NewClient(q.bus.JetStream.Conn()).Report(ctx, e)
	return &report, err
}
