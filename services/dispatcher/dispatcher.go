// Package dispatcher is the service that turns run requests into runs.
//
// It stores each request as a pending run for each of its nodes, and wakes their
// agents, which then ask what to do. A pending run stays until the node reports
// it or it expires, so it outlives an offline node and a restart of the bus.
package dispatcher

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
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

	stopReading context.CancelFunc
	readerDone  chan struct{}
}

// Start returns once the service is answering. The context covers only the start.
func Start(ctx context.Context, cfg Config) (*Service, error) {
	base, err := bus.NewService(ctx, cfg.Conn, "dispatcher", cfg.Log)
	if err != nil {
		return nil, err
	}
	s := &Service{bus: base, conn: cfg.Conn, expiry: cmp.Or(cfg.Expiry, DefaultExpiry), readerDone: make(chan struct{})}
	if s.jobs, err = bus.OpenTable[job](ctx, base.JetStream, bus.Jobs); err != nil {
		return nil, err
	}
	if s.pending.table, err = bus.OpenTable[[]bus.PendingRun](ctx, base.JetStream, bus.PendingRuns); err != nil {
		return nil, err
	}
	// One worker, so that requests are queued in the order in which they were sent.
	base.Subscribe(events.SubjectRequestRun, 1, s.answerRequest)
	bus.NextRun.Handle(base, bus.DefaultWorkers, s.nextRun)
	if err := base.Ready(); err != nil {
		return nil, err
	}
	ctx, s.stopReading = context.WithCancel(context.WithoutCancel(ctx))
	go s.readReports(ctx)
	return s, nil
}

// Stop finishes the messages in hand and takes no more.
func (s *Service) Stop() {
	s.stopReading()
	<-s.readerDone
	s.bus.Stop()
}

func (s *Service) nextRun(ctx context.Context, node string, request bus.NextRunRequest) (bus.NextRunReply, error) {
	queue, err := s.pending.remove(ctx, node, request.Finished)
	if err != nil || len(queue) == 0 {
		return bus.NextRunReply{}, err
	}
	return bus.NextRunReply{Pending: &queue[0]}, nil
}

// readReports clears each pending run when its report is stored. The agent says
// so too when it next asks for work, but it may not live to.
func (s *Service) readReports(ctx context.Context) {
	defer close(s.readerDone)
	client := events.NewClient(s.conn)
	client.OnError = func(err error) {
		if ctx.Err() == nil {
			s.bus.Log.Warn().Err(err).Msg("reading reports")
		}
	}
	consumer := events.ReportConsumer{Name: "bunraku-dispatcher", Handler: events.ReportHandlerFunc(s.clearReported)}
	for failures := 0; ; failures++ {
		if err := client.ConsumeReports(ctx, consumer); err != nil {
			client.OnError(err)
		}
		if !bus.Pause(ctx, failures) {
			return
		}
	}
}

func (s *Service) clearReported(ctx context.Context, report events.Report) error {
	if report.JobID == "" {
		return nil
	}
	if err := events.CheckNode(report.Node); err != nil {
		return fmt.Errorf("%w: %w", events.ErrPermanent, err)
	}
	_, err := s.pending.remove(ctx, report.Node, report.JobID)
	return err
}
