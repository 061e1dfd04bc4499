package bus

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/retry"
)

// Service is one instance of a service on the bus. Instances of the same name
// share the messages between them.
type Service struct {
	*rpc.Server
	*store.Stores

	meters meters
	name   string
	conn   *nats.Conn

	// direct and stagingStream do not retry their requests, so that a health check reports the present state.
	direct        jetstream.JetStream
	stagingStream jetstream.Stream
	// lastTrial is when a trial write last succeeded.
	lastTrial atomic.Pointer[time.Time]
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
	s := &Service{meters: newMeters(name), name: name, conn: conn, direct: js}
	if s.Stores, err = store.Open(ctx, js, log); err != nil {
		return nil, err
	}
	staging, err := store.Staging.Open(ctx, js)
	if err != nil {
		return nil, err
	}
	if s.stagingStream, err = js.Stream(ctx, "KV_"+staging.Bucket()); err != nil {
		return nil, err
	}
	s.Server = rpc.NewServer(ctx, rpc.Config{
		Conn:           conn,
		Name:           name,
		Log:            log,
		Metrics:        s.meters.factory,
		Staging:        staging,
		StagingStream:  s.stagingStream,
		IsServicesOnly: api.IsServicesOnly,
	})
	return s, nil
}

// Ready returns once the server knows of every handler. If one could not be
// added, it stops the service.
func (s *Service) Ready() error {
	if err := s.Flush(); err != nil {
		s.Stop()
		return fmt.Errorf("starting the %s: %w", s.name, err)
	}
	detector := &PartitionDetector{Conn: s.conn, Log: s.Log}
	s.Go(func(ctx context.Context) { detector.Watch(ctx, s.reachesStores) })
	s.Go(s.WatchForLoss)
	return nil
}

// Logger returns the service's log, as a [store.Owner] must.
func (s *Service) Logger() *zerolog.Logger { return &s.Log }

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
	// JetStream compares message IDs across the whole stream. With the source in the ID, no node can use up another node's IDs.
	id := jetstream.WithMsgID(rpc.Token(e.Source + " " + e.ID))
	err = retry.JetStream(ctx, func(ctx context.Context) error {
		_, err := s.JetStream.PublishMsg(ctx, msg, id)
		return err
	})
	if err != nil {
		return fmt.Errorf("recording %s: %w", e.Type.Name(), err)
	}
	s.meters.recorded.WithLabelValues(e.Type.Name()).Inc()
	return nil
}

// Announce records an event that the service itself raises about a node. The event's ID is derived from the arguments,
// so a repeated call gives a duplicate that the record drops. key tells apart several events of one type in one run.
func (s *Service) Announce(ctx context.Context, t events.Type, node string, run api.Run, key string, payload any) error {
	e, err := events.New(t, s.Source(), payload)
	if err != nil {
		return err
	}
	e.ID = StableID(string(t), node, run.JobID, run.RunID, key)
	e.Node = node
	e.RunID = run.RunID
	e.JobID = run.JobID
	return s.Record(ctx, e)
}

// StableID returns a UUID that depends only on its arguments.
func StableID(parts ...string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "bunraku:%q", parts)).String()
}
