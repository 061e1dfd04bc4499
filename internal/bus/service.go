package bus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/bunraku-project/bunraku/events"
)

// stopGrace is how long a stopping service lets its handlers finish.
const stopGrace = 5 * time.Second

// Service is one instance of a service on the bus. Instances of the same name
// share the messages between them.
type Service struct {
	// JetStream is the service's way to its stores. The streams that it opens repeat a request that gets no answer.
	JetStream jetstream.JetStream
	Log       zerolog.Logger

	guard    *guard
	restores Table[Restore]

	meters meters
	name   string
	conn   *nats.Conn
	routes map[route]bool
	subs   []*nats.Subscription
	err    error // the first failure to subscribe

	// direct, like stagingStream, asks only once.
	direct        jetstream.JetStream
	staging       jetstream.KeyValue
	stagingStream jetstream.Stream
	// bodies bounds the bytes of the staged requests that are in memory, and items their lists.
	bodies, items *semaphore.Weighted
	calls         callsInHand
	rates         *Limiter
	// lastTrial is when a trial write last succeeded.
	lastTrial atomic.Pointer[time.Time]

	ctx    context.Context
	cancel context.CancelFunc
	// chores is the context of background work, which ends first.
	chores    context.Context
	endChores context.CancelFunc

	mu       sync.Mutex
	stopping bool
	handlers sync.WaitGroup
}

// NewService opens the stores that every service needs. Add handlers, then call
// [Service.Ready]. The context covers only the opening.
func NewService(ctx context.Context, conn *nats.Conn, name string, log zerolog.Logger) (*Service, error) {
	if conn == nil {
		return nil, fmt.Errorf("the %s needs a connection to the bus", name)
	}
	if err := checkServerVersion(conn.ConnectedServerVersion()); err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	guard, err := newGuard(ctx, persistentJetStream{js}, log)
	if err != nil {
		return nil, err
	}
	if err := openRecord(ctx, guard); err != nil {
		return nil, err
	}
	s := &Service{
		JetStream: guard, guard: guard, direct: js, Log: log, name: name, conn: conn, routes: map[route]bool{}, meters: newMeters(name),
		bodies: semaphore.NewWeighted(MaxTransfer), items: semaphore.NewWeighted(maxItems),
		calls: callsInHand{byID: map[callID]int{}, byKind: map[callID]int{}},
		rates: NewLimiter(callsPerSecond, callsPerSecond, time.Second),
	}
	if s.restores, err = openWitnesses[Restore](ctx, persistentJetStream{js}); err != nil {
		return nil, err
	}
	if s.staging, err = staging.Open(ctx, js); err != nil {
		return nil, err
	}
	if s.stagingStream, err = js.Stream(ctx, "KV_"+staging.name); err != nil {
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.chores, s.endChores = context.WithCancel(s.ctx)
	return s, nil
}

// Go runs background work. Its context ends as soon as the service is told to stop,
// and [Service.Stop] waits for it.
func (s *Service) Go(work func(context.Context)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stopping {
		s.handlers.Go(func() { work(s.chores) })
	}
}

// Ready returns once the server knows of every handler. If one could not be
// added, it stops the service.
func (s *Service) Ready() error {
	if err := errors.Join(s.err, s.conn.Flush()); err != nil {
		s.Stop()
		return fmt.Errorf("starting the %s: %w", s.name, err)
	}
	s.Go(func(ctx context.Context) { (&Stranding{Conn: s.conn, Log: s.Log}).KeepLookout(ctx, s.reachesStores) })
	s.Go(s.guard.keepChecking)
	return nil
}

// Stop takes no more messages, and waits for the handlers that are at work. It
// cancels those that take more than a few seconds.
func (s *Service) Stop() {
	for _, sub := range s.subs {
		_ = sub.Unsubscribe() // fails only if it has ended already
	}
	s.mu.Lock()
	s.stopping = true
	s.mu.Unlock()
	s.endChores()
	impatience := time.AfterFunc(stopGrace, s.cancel)
	defer impatience.Stop()
	s.handlers.Wait()
	s.cancel()
}

// Caller returns the caller with which this service calls others.
func (s *Service) Caller() Caller { return Caller{s.conn, s.name, s.Source()} }

// Source is the source of the service's events.
func (s *Service) Source() string { return events.ServiceSource(s.name) }

// Record puts an event on the record, under its node, and returns once it is
// stored. A repeat within two minutes is not stored again.
func (s *Service) Record(ctx context.Context, e events.Event) error {
	node := e.Node
	if node == "" {
		node = events.Fleet
	}
	msg, err := e.Message(events.RecordSubject(e.Type, node))
	if err != nil {
		return err
	}
	// Message IDs are stream-wide: the source keeps a node from using up another's.
	id := jetstream.WithMsgID(Token(e.Source + " " + e.ID))
	err = persist(ctx, func(ctx context.Context) error {
		_, err := s.JetStream.PublishMsg(ctx, msg, id)
		return err
	})
	if err != nil {
		return fmt.Errorf("recording %s: %w", e.Type.Name(), err)
	}
	s.meters.recorded.WithLabelValues(e.Type.Name()).Inc()
	return nil
}

// Announce records an event of the service's own about a node. The event's ID
// follows from the other arguments, so that a repeated call repeats the event;
// key tells apart several events of one type in one run.
func (s *Service) Announce(ctx context.Context, t events.Type, node string, run Run, key string, payload any) error {
	e, err := events.New(t, s.Source(), payload)
	if err != nil {
		return err
	}
	e.ID = StableID(string(t), node, run.JobID, run.RunID, key)
	e.Node, e.RunID, e.JobID = node, run.RunID, run.JobID
	return s.Record(ctx, e)
}

// StableID returns a UUID that depends only on its arguments.
func StableID(parts ...string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "bunraku:%q", parts)).String()
}

// Check refuses IDs that are not UUIDs. They come from a node, and end up in
// events and keys.
func (r Run) Check() error {
	if uuid.Validate(r.RunID) != nil {
		return Refuse("the run ID %.80q is not a UUID", r.RunID)
	}
	if r.JobID != "" && uuid.Validate(r.JobID) != nil {
		return Refuse("the job ID %.80q is not a UUID", r.JobID)
	}
	return nil
}
