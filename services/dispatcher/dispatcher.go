// Package dispatcher is the service that turns run requests into runs, and that knows which agents are online.
//
// A request becomes a [job], whose nodes are fixed, and a [rollout]: one small record of the state of each of those
// nodes. The dispatcher "wakes" an agent with an empty message. The agent then asks for work, and is given it only by
// a compare-and-swap on that record. So any number of instances keep to a job's limits with no leader, and a job
// outlives an offline node and any restart.
//
// A job with canaries, batches or a limit of failures also places a "hold". The hold keeps the new code from the nodes
// that the job has not reached, even in their scheduled runs.
package dispatcher

import (
	"cmp"
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/fleet/holds"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
)

// DefaultExpiry is the default of [Config.Expiry].
const DefaultExpiry = time.Hour

const (
	// listWorkers is low because a listing is held in memory.
	listWorkers = 2
	// jobWorkers is high because the calls that wait on one job share a single write.
	jobWorkers = 8 * rpc.DefaultWorkers
)

// Config describes an instance of the service.
type Config struct {
	// Conn is the service's own connection. It remains the caller's to close.
	Conn *nats.Conn
	Log  zerolog.Logger
	// Expiry is how long a request that sets no limit waits for a node. Zero means [DefaultExpiry].
	Expiry time.Duration
}

// Service is a running instance.
type Service struct {
	bus           *bus.Service
	conn          *nats.Conn
	expiry        time.Duration
	started       time.Time
	jobs          *jobs
	comparisons   *comparisons
	holds         *holds.Store
	presence      store.Table[presence]
	presenceCache *store.Cache[presence]
	lastHeard     *lastHeard
	pauseWatch    *pauseWatch
	pause         store.Table[api.PauseState]
	sightings     store.Table[[]sighting]
	inventory     *inventory.Inventory
	index         *inventory.Index

	acceptanceTimes acceptanceTimes
	pace            pacer
}

// Start returns once the service is answering. The context covers only the start.
func Start(ctx context.Context, cfg Config) (*Service, error) {
	base, err := bus.NewService(ctx, cfg.Conn, "dispatcher", cfg.Log)
	if err != nil {
		return nil, err
	}
	s := &Service{bus: base, conn: cfg.Conn, expiry: cmp.Or(cfg.Expiry, DefaultExpiry), started: time.Now()}
	s.pace.caller = base.Caller()
	if err := s.open(ctx); err != nil {
		base.Stop()
		return nil, err
	}
	countOpenJobs := func() float64 { return float64(s.jobs.countOpen()) }
	base.NewMetric().NewGaugeFunc(prometheus.GaugeOpts{Name: "open_jobs", Help: "Jobs that have not ended."}, countOpenJobs)
	// Run requests have one worker, so that jobs are made in the order in which they were sent.
	base.Subscribe(events.SubjectRequestRun, 1, s.answerUnattributed)
	s.serveOperators(events.RequestRunSubject, 1, s.answerRequest)
	s.serveOperators(events.ShowJobSubject, rpc.DefaultWorkers, s.answerShow)
	s.serveOperators(events.CancelJobSubject, rpc.DefaultWorkers, s.answerCancel)
	api.NextRun.Handle(base.Server, jobWorkers, s.nextRun)
	api.Heartbeat.Handle(base.Server, rpc.DefaultWorkers, s.heartbeat)
	api.ShowPause.Handle(base.Server, rpc.DefaultWorkers, s.paused)
	api.PauseFleet.Handle(base.Server, 1, s.pauseFleet)
	api.ResumeFleet.Handle(base.Server, 1, s.resumeFleet)
	api.CheckHold.Handle(base.Server, jobWorkers, s.checkHold)
	api.ListHolds.Handle(base.Server, listWorkers, s.listHolds)
	api.ReleaseHolds.Handle(base.Server, 1, s.releaseHolds)
	api.PlanJob.Handle(base.Server, listWorkers, s.previewJob)
	api.FindJob.Handle(base.Server, listWorkers, s.findJob)
	api.DescribeJob.Handle(base.Server, rpc.DefaultWorkers, s.describeJob)
	api.ListJobs.Handle(base.Server, listWorkers, s.listJobs)
	api.ListNodes.Handle(base.Server, listWorkers, s.listNodes)
	api.ForgetPresence.Handle(base.Server, rpc.DefaultWorkers, s.forgetPresence)
	if err := base.Ready(); err != nil {
		return nil, err
	}
	base.Go(s.keepAdvancingJobs)
	base.Go(s.keepComparing)
	base.Go(s.keepHolds)
	base.Go(s.lastHeard.keepSharing)
	base.Go(s.readStoredRequests)
	return s, nil
}

func (s *Service) open(ctx context.Context) (err error) {
	js := s.bus.JetStream
	if s.inventory, err = inventory.Open(ctx, js); err != nil {
		return err
	}
	s.index = s.inventory.NewIndex(s.bus)
	presenceBucket := store.NewBucket("BUNRAKU_PRESENCE", "dispatcher: what each agent last said of itself", 0)
	if s.presence, err = store.OpenTable[presence](ctx, js, presenceBucket); err != nil {
		return err
	}
	pauseBucket := store.NewBucket("BUNRAKU_PAUSE", "dispatcher: whether the fleet is paused", 0)
	if s.pause, err = store.OpenTable[api.PauseState](ctx, js, pauseBucket); err != nil {
		return err
	}
	if s.pauseWatch, err = watchPause(ctx, s.bus, s.pause); err != nil {
		return err
	}
	if s.presenceCache, err = s.presence.Disposable().Checkpointing(store.NewKeys).Cache(s.bus); err != nil {
		return err
	}
	if s.lastHeard, err = openLastHeard(ctx, js); err != nil {
		return err
	}
	if err := s.openStoredRequests(ctx); err != nil {
		return err
	}
	if s.comparisons, err = openComparisons(ctx, s.bus); err != nil {
		return err
	}
	if s.holds, err = holds.Open(ctx, s.bus); err != nil {
		return err
	}
	s.jobs, err = openJobs(ctx, s.bus)
	return err
}

// Stop finishes the messages that are being handled, and takes no more.
func (s *Service) Stop() { s.bus.Stop() }
