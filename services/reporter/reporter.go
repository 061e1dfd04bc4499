// Package reporter is the service that stores what nodes send: the events of their runs, and their reports.
// It raises and clears alerts by its rules, and acts on them.
//
// The record is the JetStream stream that keeps events and reports, and a place is a sequence number in it.
// Nodes never write to the record themselves. The reporter checks each event, and sets the node that it came from,
// whatever the event itself claims (reporter.go, reports.go). Operators read the record through the reporter too (streams.go, pulls.go).
//
// Three packages below work from the record: history keeps past runs in SQLite for queries,
// rules decides on alerts, and actions delivers them. limits.go keeps the record within its size.
package reporter

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/blob"
)

// DefaultMaxChanges is the default of [Config.MaxChanges].
const DefaultMaxChanges = 100

const (
	// recordPerHour is how many bytes one node may add to the record, through one instance. A node may send twice as many in a
	// burst, and each event or report counts as at least leastCharge.
	recordPerHour = rpc.MaxTransfer
	leastCharge   = 1 << 10
)

// Config describes an instance of the service.
type Config struct {
	// Conn is the service's own connection. It remains the caller's to close.
	Conn *nats.Conn
	Log  zerolog.Logger
	// MaxChanges is how many resources a run may change or refresh without an
	// alert. Zero means [DefaultMaxChanges], and a negative number no limit.
	MaxChanges int
	// RulesFile has more rules, and their actions. It is read again when it changes.
	RulesFile string
	// HistoryFile is this instance's database of past runs. With none, it answers no query about them.
	HistoryFile string
	// HistoryRetention is how long the history keeps a run. Zero means as long as the record does, and at least 30 days.
	HistoryRetention time.Duration
	// RecordLimits bound the record for the whole fleet. A limit that is zero is chosen so that nothing stored is dropped.
	RecordLimits store.RecordLimits
	// Room is how many more bytes the bus can store, from which a default size is chosen. It is zero if that is not known.
	Room int64
}

// Service is a running instance.
type Service struct {
	bus *bus.Service
	// large holds the reports that are too large for their event.
	large    *blob.Store
	lists    resourceLists
	reported reportedRuns
	alerts   *alerts
	// allowances limits the bytes that each node adds to the record.
	allowances *rpc.Limiter
	// history is nil if the instance keeps no history.
	history  *runHistory
	reports  *prometheus.CounterVec
	record   jetstream.Stream
	stopOnce sync.Once
}

// Start returns once the service is answering. The context covers only the start.
func Start(ctx context.Context, cfg Config) (*Service, error) {
	base, err := bus.NewService(ctx, cfg.Conn, "reporter", cfg.Log)
	if err != nil {
		return nil, err
	}
	if err := store.OpenProgress(ctx, base.JetStream); err != nil {
		return nil, err
	}
	large, err := store.Reports.Open(ctx, base.JetStream)
	if err != nil {
		return nil, err
	}
	s := &Service{bus: base, large: blob.NewStore(large), lists: resourceLists{kv: large, now: time.Now}}
	if s.reported.table, err = store.OpenTable[latestRuns](ctx, base.JetStream, store.RecentRuns); err != nil {
		return nil, err
	}
	stored, err := base.MeasureRecord(ctx)
	if err != nil {
		return nil, err
	}
	cfg.RecordLimits.MaxAge = cmp.Or(cfg.RecordLimits.MaxAge, stored.Limits.MaxAge)
	retention := cmp.Or(cfg.HistoryRetention, max(cfg.RecordLimits.MaxAge, store.Retention))
	if s.record, err = base.JetStream.Stream(ctx, events.StreamRecord); err != nil {
		return nil, err
	}
	// The rules come first, since on a new installation they judge only the events that are recorded after them.
	if s.alerts, err = openAlerts(ctx, base, cfg); err != nil {
		base.Stop()
		return nil, err
	}
	s.reports = base.NewMetric().NewCounterVec(
		prometheus.CounterOpts{Name: "reports_total", Help: "Reports stored."}, []string{"status", "noop"})
	s.allowances = rpc.NewLimiter(2*recordPerHour, recordPerHour, time.Hour)
	gate := newStreamGate(base.JetStream)
	base.Subscribe(events.JetStreamPrefix(">"), rpc.DefaultWorkers, gate.answer)
	base.Subscribe(api.PullPrefix+"*.*.*", rpc.DefaultWorkers, gate.passPull)
	base.Subscribe(api.AckPrefix+">", rpc.DefaultWorkers, gate.passAck)
	api.IngestEvents.Handle(base.Server, rpc.DefaultWorkers, s.ingestEvents)
	api.IngestReport.Handle(base.Server, rpc.DefaultWorkers, s.ingestReport)
	api.IngestShortReport.Handle(base.Server, rpc.DefaultWorkers, s.ingestShortReport)
	s.watchStores()
	if cfg.HistoryFile != "" {
		s.history, err = openRunHistory(ctx, base, cfg.HistoryFile, retention)
	}
	if err == nil {
		err = s.limitRecord(ctx, cfg, stored)
	}
	if err == nil {
		base.Go(s.keepProgressOpen)
		err = base.Ready()
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Stop raises the alerts for the reports so far, finishes the calls in progress, and takes no more.
func (s *Service) Stop() {
	s.stopOnce.Do(s.alerts.settle)
	s.bus.Stop()
	if s.history != nil {
		// Nothing is lost if this fails, since the history is made from the record.
		_ = s.history.Close()
	}
}

// ingestEvents records the valid events of a batch, and returns a refusal if any is invalid.
func (s *Service) ingestEvents(ctx context.Context, node string, batch []events.Event) (rpc.Empty, error) {
	size := 0
	for _, e := range batch {
		size += max(len(e.ID)+len(e.Subject)+len(e.Data), leastCharge)
	}
	if err := s.charge(node, size); err != nil {
		return rpc.Empty{}, err
	}
	var refusal error
	for i, e := range batch {
		if err := checkEvent(e); err != nil {
			refusal = rpc.Refuse("event %d of %d: %v", i+1, len(batch), err)
			continue
		}
		e.Node = node
		e.Source = events.NodeSource(node)
		if err := s.bus.Record(ctx, e); err != nil {
			return rpc.Empty{}, err
		}
	}
	return rpc.Empty{}, refusal
}

// charge counts bytes against a node's hourly limit, and fails if it is over. The error is not a refusal, so the agent tries again
// later.
func (s *Service) charge(node string, size int) error {
	if !s.allowances.Allow(node, size) {
		return fmt.Errorf("%s is over its limit of %d MiB an hour on the record", node, recordPerHour>>20)
	}
	return nil
}

func checkEvent(e events.Event) error {
	if !e.Type.FromAgent() || !e.Type.Recorded() {
		return fmt.Errorf("a node may not put %.100q on the record", e.Type)
	}
	if len(e.ID)+len(e.Subject)+len(e.Data) > store.MaxEventSize {
		return fmt.Errorf("it is over the limit of %d KiB", store.MaxEventSize>>10)
	}
	if _, err := e.Payload(); err != nil {
		return err
	}
	return api.Run{RunID: e.RunID, JobID: e.JobID}.Check()
}
