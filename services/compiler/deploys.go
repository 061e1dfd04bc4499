package compiler

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/services/compiler/internal/codewatch"
)

const (
	deployPollInterval = 500 * time.Millisecond
	// slowDeployPollInterval is used when each check must walk all of the files, or the code cannot be read.
	slowDeployPollInterval = 15 * time.Second
	// agreementWait is how long a deploy has to reach every compiler's copy.
	agreementWait = 2 * time.Minute
)

// deployRecord is the record of one environment's code that all compilers share.
type deployRecord struct {
	// Copies holds the digest of each compiler's copy. Newest is the one that changed last, at Moved.
	Copies map[string]string `json:"copies"`
	Newest string            `json:"newest"`
	Moved  time.Time         `json:"moved"`
	// Due says that the code has changed since runs were last decided on.
	Due bool `json:"due,omitempty"`
	// Request is the ID of a request that is decided on, until it has been answered. Any compiler may repeat it.
	Request string `json:"request,omitempty"`
	// JobID is the last job, which the next supersedes.
	JobID string `json:"job_id,omitempty"`
}

// note records the digest of one compiler's copy. hasChanged says that this compiler has recorded another digest before.
// The first digest that is ever seen does not count as a deploy.
func (r *deployRecord) note(instance, digest string, hasChanged bool, now time.Time) {
	if r.Copies == nil {
		r.Copies = map[string]string{}
	}
	differsFromNewest := r.Newest != "" && r.Newest != digest
	if hasChanged || differsFromNewest {
		r.Due = true
		r.Moved = now
	}
	r.Copies[instance] = digest
	r.Newest = digest
}

// decide gives a deploy a request ID once every compiler's copy has it, and reports whether it did. A compiler that
// still lags after agreementWait is dropped from the record.
func (r *deployRecord) decide(now time.Time) bool {
	lags := func(_, digest string) bool { return digest != r.Newest }
	for instance, digest := range r.Copies {
		if lags(instance, digest) && now.Sub(r.Moved) < agreementWait {
			return false
		}
	}
	if !r.Due || r.Request != "" {
		return false
	}
	maps.DeleteFunc(r.Copies, lags)
	r.Due = false
	r.Request = uuid.NewString()
	return true
}

// deployWatch watches one environment's code. After a deploy, it requests runs of the nodes whose catalogs have changed.
type deployWatch struct {
	*Service
	records               store.Table[deployRecord]
	instance, environment string

	content  codewatch.Content
	snapshot *codewatch.Snapshot
	// digest is the digest of this compiler's copy of the code. recordedDigest is the last one that it wrote to the [deployRecord].
	digest, recordedDigest string
}

func (s *Service) startDeployWatches(ctx context.Context) error {
	bucket := store.NewBucket("BUNRAKU_DEPLOYS", "compiler: each environment's code, and the runs for its last deploy", 0)
	records, err := store.OpenTable[deployRecord](ctx, s.bus.JetStream, bucket)
	if err == nil {
		s.bus.Go(func(ctx context.Context) { s.watchDeploys(ctx, records) })
	}
	return err
}

// watchDeploys keeps a watch on each environment that nodes are in, or that is in use.
func (s *Service) watchDeploys(ctx context.Context, records store.Table[deployRecord]) {
	var watches sync.WaitGroup
	defer watches.Wait()
	instance := uuid.NewString()
	stops := map[string]context.CancelFunc{}
	// withNodes are the environments that nodes are in, as of the time in listed.
	var withNodes []string
	var listed time.Time
	for {
		if time.Since(listed) > time.Minute {
			if nodes, err := s.inventory.Nodes(ctx); err == nil {
				names := map[string]bool{s.cfg.Environment.Name: true}
				for _, node := range nodes {
					names[node.Environment] = true
				}
				withNodes = slices.Collect(maps.Keys(names))
				listed = time.Now()
			}
		}
		wanted := append(s.environments.names(), withNodes...)
		for _, name := range wanted {
			if stops[name] == nil {
				w := &deployWatch{Service: s, records: records, instance: instance, environment: name}
				watching, stop := context.WithCancel(ctx)
				stops[name] = stop
				watches.Go(func() { w.run(watching) })
			}
		}
		for name, stop := range stops {
			// Only a fresh list is sure to have the nodes of an environment that has just been closed.
			if !slices.Contains(wanted, name) && time.Since(listed) < deployPollInterval {
				stop()
				delete(stops, name)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(deployPollInterval):
		}
	}
}

func (w *deployWatch) run(ctx context.Context) {
	defer w.leave(ctx)
	// Only the first failure in a row is logged.
	failing := false
	for {
		wait := deployPollInterval
		// An error is not logged here, since each compile of that code reports it.
		if err := w.refreshDigest(ctx); err != nil || w.snapshot.WatchError() != nil {
			wait = slowDeployPollInterval
		}
		err := w.requestDueRuns(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			w.cfg.Log.Warn().Err(err).Str("environment", w.environment).Msg("cannot request the runs for a deploy; will keep trying")
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// refreshDigest brings the digest up to date, once the code has settled.
func (w *deployWatch) refreshDigest(ctx context.Context) error {
	if w.snapshot != nil && !w.snapshot.Changed() {
		return nil
	}
	var digest string
	err := w.environments.use(ctx, w.environment, func(d *deployment) (err error) {
		w.dropSnapshot()
		w.snapshot, digest, err = d.takeContent(&w.cfg, &w.content)
		return err
	})
	if err != nil {
		w.dropSnapshot()
		return err
	}
	w.digest = digest
	return nil
}

func (w *deployWatch) dropSnapshot() {
	if w.snapshot != nil {
		w.snapshot.Close()
		w.snapshot = nil
	}
}

// requestDueRuns writes this compiler's digest to the shared record, and requests the runs for a deploy once all
// compilers have it.
func (w *deployWatch) requestDueRuns(ctx context.Context) error {
	r, err := w.records.Update(ctx, w.environment, func(r *deployRecord, _ bool) (bool, error) {
		isChanged := w.digest != w.recordedDigest
		if isChanged {
			hasRecordedBefore := w.recordedDigest != ""
			r.note(w.instance, w.digest, hasRecordedBefore, time.Now().UTC())
		}
		if !r.Due {
			return isChanged, nil
		}
		// No job is requested while the fleet is paused. It would wait too, but it could expire, and its comparison of
		// catalogs would grow old.
		pause, err := api.ShowPause.Call(ctx, w.bus.Caller(), rpc.Empty{})
		if pause.Paused {
			return isChanged, err
		}
		isDecided := r.decide(time.Now())
		return isDecided || isChanged, err
	})
	if err != nil {
		return err
	}
	if w.recordedDigest == "" && w.digest != "" {
		w.cfg.Log.Info().Str("environment", w.environment).Msg("watching for deploys")
	}
	w.recordedDigest = w.digest
	if r.Request == "" {
		return nil
	}
	jobID, err := w.request(ctx, r)
	if err != nil {
		return err
	}
	_, err = w.records.Update(ctx, w.environment, func(current *deployRecord, _ bool) (bool, error) {
		// Nothing is written if another compiler has already answered this request.
		isSame := current.Request == r.Request
		current.Request = ""
		current.JobID = jobID
		return isSame, nil
	})
	return err
}

// request cancels the job of the previous deploy, and requests a new one. The new job includes any node that the old
// one did not reach, since that node's catalog still differs.
func (w *deployWatch) request(ctx context.Context, r deployRecord) (jobID string, err error) {
	if r.JobID != "" {
		subject := events.CancelJobSubject(api.RequesterDeploys)
		_, err := bus.AskDispatcher[events.Job](ctx, w.bus, subject, events.TypeJobCancel, r.Request, events.JobRef{JobID: r.JobID})
		if err != nil && !errors.Is(err, events.ErrRefused) {
			return "", err
		}
	}
	runs := events.RunRequest{Environment: w.environment, Changed: true, Concurrency: w.cfg.DeployConcurrency}
	subject := events.RequestRunSubject(api.RequesterDeploys)
	accepted, err := bus.AskDispatcher[events.JobAccepted](ctx, w.bus, subject, events.TypeRunRequested, r.Request, runs)
	if errors.Is(err, events.ErrRefused) {
		w.cfg.Log.Info().AnErr("reason", err).Str("environment", w.environment).Msg("no runs follow a deploy")
		return "", nil
	}
	return accepted.JobID, err
}

// leave takes this compiler's copy out of the record, so that the others do not wait for it.
func (w *deployWatch) leave(ctx context.Context) {
	w.dropSnapshot()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	// If this fails, the others drop the copy after agreementWait.
	_, _ = w.records.Update(ctx, w.environment, func(r *deployRecord, _ bool) (bool, error) {
		_, isListed := r.Copies[w.instance]
		delete(r.Copies, w.instance)
		return isListed, nil
	})
}
