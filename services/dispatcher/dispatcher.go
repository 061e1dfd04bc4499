// Package dispatcher is the service that turns run requests into runs.
//
// It stores each request as a pending run for each of its nodes, and wakes their
// agents, which then ask what to do. A pending run stays until the node reports
// it or it expires, so it outlives an offline node and a restart of the bus.
package dispatcher

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
)

// DefaultExpiry is the default of [Config.Expiry].
const DefaultExpiry = time.Hour

// Config describes an instance of the service.
type Config struct {
	// Conn is the service's own connection. It remains the caller's to close.
	Conn *nats.Conn
	Log  zerolog.Logger
	// Expiry is how long a request waits for a node. Zero means [DefaultExpiry].
	Expiry time.Duration
}

// Service is a running instance.
type Service struct {
	bus     *bus.Service
	conn    *nats.Conn
	expiry  time.Duration
	jobs    bus.Table[job]
	pending queues
	record  jetstream.Stream
}

// Start returns once the service is answering. The context covers only the start.
func Start(ctx context.Context, cfg Config) (*Service, error) {
	base, err := bus.NewService(ctx, cfg.Conn, "dispatcher", cfg.Log)
	if err != nil {
		return nil, err
	}
	s := &Service{bus: base, conn: cfg.Conn, expiry: cmp.Or(cfg.Expiry, DefaultExpiry)}
	if s.jobs, err = bus.OpenTable[job](ctx, base.JetStream, bus.Jobs); err != nil {
		return nil, err
	}
	if s.pending.table, err = bus.OpenTable[[]bus.PendingRun](ctx, base.JetStream, bus.PendingRuns); err != nil {
		return nil, err
	}
	if s.record, err = base.JetStream.Stream(ctx, events.StreamRecord); err != nil {
		return nil, err
	}
	// One worker, so that requests are queued in the order in which they were sent.
	base.Subscribe(events.SubjectRequestRun, 1, s.answerRequest)
	bus.NextRun.Handle(base, bus.DefaultWorkers, s.nextRun)
	if err := base.Ready(); err != nil {
		return nil, err
	}
	return s, nil
}

// Stop finishes the messages in hand and takes no more.
func (s *Service) Stop() { s.bus.Stop() }

func (s *Service) nextRun(ctx context.Context, node string, request bus.NextRunRequest) (bus.NextRunReply, error) {
	var reply bus.NextRunReply
	var finished string
	if request.Finished != nil {
		finished = request.Finished.JobID
	}
	queue, err := s.pending.remove(ctx, node, finished)
	if err != nil || len(queue) == 0 {
		return reply, err
	}
	// An agent that stopped just after a report never said that it had finished.
	reported, err := s.lastReportedJob(ctx, node)
	if err == nil && reported == queue[0].JobID {
		queue, err = s.pending.remove(ctx, node, reported)
	}
	if err == nil && len(queue) > 0 {
		reply.Pending = &queue[0]
	}
	return reply, err
}

// lastReportedJob returns the job of a node's latest report, or "" if there is none.
func (s *Service) lastReportedJob(ctx context.Context, node string) (string, error) {
	msg, err := s.record.GetLastMsgForSubject(ctx, events.RecordSubject(events.TypeReportStored, node))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	report, err := events.Decode(msg.Data)
	if err != nil {
		s.bus.Log.Warn().Err(err).Str("subject", msg.Subject).Msg("passed over a malformed report")
	}
	return report.JobID, nil
}
