package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/client/retry"
	"github.com/bunraku-project/bunraku/internal/fleet/runevents"
	"github.com/bunraku-project/bunraku/internal/node/filebucket"
	"github.com/bunraku-project/bunraku/internal/runsetup"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// order is what sets one run apart. Its PendingRun is empty unless the run was requested.
type order struct {
	api.PendingRun
	retryTimeout time.Duration
	// isSingle is set for a run that is not a daemon's.
	isSingle bool
}

// outcome is what a run means for its job. A node that held its changes back has proved nothing about them.
func (o order) outcome(result events.RunFinished) events.NodeState {
	if result.Held != nil {
		return events.NodeHeld
	}
	if result.Noop && !o.Noop && result.Status != events.StatusFailed && result.Counts.Noop > 0 {
		return events.NodeNoop
	}
	return events.NodeState(result.Status)
}

// run is a run in progress.
type run struct {
	*node
	order
	ids api.Run
	// noop is set by the node or by the request.
	noop     bool
	events   *runevents.Run
	observer apply.Observer
	out      *outbox
	kept     *filebucket.Run
	applied  *apply.Report
	setup    runsetup.Setup
	onDrift  apply.DriftPolicy
	// unknowns are the unknown facts that the report already names.
	unknowns []value.Unknown
}

// run does one run, and spools its report. The caller must hold the run lock.
func (n *node) run(ctx context.Context, o order) Result {
	o.retryTimeout = cmp.Or(n.cfg.RetryTimeout, o.retryTimeout)
	r := &run{node: n, order: o, onDrift: n.cfg.OnDrift, noop: n.cfg.Noop || n.cfg.ForceNoop || o.Noop, out: n.openOutbox()}
	r.setup = runsetup.Setup{Certname: n.cfg.Node, VarDir: n.cfg.VarDir, Noop: r.noop, Types: n.cfg.Types}
	r.events = runevents.Begin(n.cfg.Node, o.JobID, r.noop, r.out.send)
	r.events.ChangesOnly = n.cfg.ChangesOnly
	r.events.ExcludeUnchanged = n.cfg.ExcludeUnchanged
	r.ids, r.observer = api.Run{RunID: r.events.ID(), JobID: o.JobID}, r.events.Observer(n.cfg.Observer)
	r.kept = filebucket.InVarDir(n.cfg.VarDir).Begin(n.cfg.Node, r.ids.RunID)
	// With no job, since a run that dies says nothing of its job: that is simply given again.
	begun := events.Report{Node: n.cfg.Node, RunID: r.ids.RunID, Started: time.Now().UTC(), RunFinished: events.RunFinished{Noop: r.noop}}
	n.update(func(s *state) { s.Running = &begun })

	err := r.convergeInTime(ctx)
	if err != nil && ctx.Err() != nil && r.applied == nil {
		err = errors.New("the agent was stopped before it had a catalog")
	}
	err = errors.Join(err, n.cfg.Hooks.After(ctx, r.logOutput))
	if dropped := n.spoolSender.spool.Dropped(); len(dropped) > 0 && n.spoolSender.spool.ForgetDropped() == nil {
		r.warn("the spool was full, and dropped %v", dropped)
	}
	report := r.events.Finish(problem(err))

	if dropped := r.out.drain(); dropped > 0 {
		note := fmt.Sprintf("%d of this run's events or backups came too fast to be sent", dropped)
		n.cfg.Log.Warn().Msg(note)
		report.Logs = append(report.Logs, events.ResourceOutput{Level: string(resource.Warning), Text: note})
	}
	n.forgetNoted()
	n.conclude(report, o.outcome(report.RunFinished))
	if err := r.setup.Close(); err != nil {
		n.cfg.Log.Warn().Err(err).Msg("modules' types did not end cleanly")
	}
	if err := PruneBackups(ctx, r.kept, n.cfg.VarDir, n.cfg.Retention); err != nil {
		n.cfg.Log.Warn().Err(err).Msg("old backups were not pruned")
	}

	entry := n.cfg.Log.Info().Str("run", report.RunID).Str("status", string(report.Status))
	if report.Error != nil {
		entry = entry.Str("error", report.Error.Message)
	}
	entry.Msg("finished a run")
	return Result{RunFinished: report.RunFinished, Applied: r.applied, interrupted: err != nil && ctx.Err() != nil}
}

// warn tells the watchers, the report and whoever is at this machine.
func (r *run) warn(format string, args ...any) {
	r.observer.Logged(apply.LogEntry{Time: time.Now(), Level: resource.Warning, Message: fmt.Sprintf(format, args...)})
}

// converge gets a catalog and applies it. It returns what makes the run as a whole a failure.
func (r *run) converge(ctx context.Context) error {
	defer r.home.cache().discard()
	retryTimeout := min(contentRetryTimeout, cmp.Or(r.cfg.RetryTimeout, contentRetryTimeout))
	if r.cfg.OnlyCache {
		if settled, err := r.convergeFromCache(ctx, retryTimeout); settled {
			return err
		}
	}
	fresh, err := r.fetchOrPreview(ctx)
	if err == nil {
		if err = r.apply(ctx, fresh, retryTimeout); err == nil && fresh.toConfirm && ctx.Err() == nil {
			r.confirm(ctx)
		}
		return err
	}
	if hold, isHeld := errors.AsType[heldError](err); isHeld {
		return r.convergeHeld(ctx, hold, retryTimeout)
	}
	if revoked := r.checkRevoked(ctx); revoked != nil {
		return revoked
	}
	// A canary must not pass on old code.
	if !r.cfg.UseCache || r.JobID != "" || ctx.Err() != nil {
		return err
	}
	cached, cacheErr := r.fetchCached(ctx)
	if cacheErr != nil {
		r.warn("cannot use the cached catalog: %v", cacheErr)
		return err
	}
	r.events.SetCached(err.Error())
	received := cached.Received.Format(time.RFC3339)
	if isUnavailable(err) {
		r.warn("applying the cached catalog of %s: %v", received, err)
		return r.apply(ctx, cached, 0)
	}
	r.warn("applying the cached catalog of %s, since there is no new one", received)
	// The code may have failed on purpose, over the fact that lists the edits.
	if r.onDrift != apply.DriftHalt {
		r.onDrift = apply.DriftReport
	}
	if applyErr := r.apply(ctx, cached, retryTimeout); errors.Is(applyErr, apply.ErrHalted) {
		return errors.Join(applyErr, err)
	} else if applyErr != nil {
		r.warn("cannot apply the cached catalog: %v", applyErr)
	}
	return err
}

func (r *run) apply(ctx context.Context, got *preparedCatalog, contentRetryTimeout time.Duration) (err error) {
	defer got.plugins.Close()
	if err := r.checkEnvironment(got); err != nil {
		return err
	}
	if err := r.cfg.Hooks.Before(ctx, r.logOutput); err != nil {
		return err
	}
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	options := apply.Options{
		Content:         &moduleFiles{node: r.node, sources: got.Sources, retryTimeout: contentRetryTimeout},
		Backups:         backups{Run: r.kept, jobID: r.JobID, out: r.out, node: r.node},
		Observer:        r.observer,
		Noop:            r.cfg.Noop,
		ForceNoop:       r.cfg.ForceNoop || r.Noop,
		OnDrift:         r.onDrift,
		Manager:         "agent",
		Tags:            r.cfg.Tags,
		SkipTags:        r.cfg.SkipTags,
		IgnoreSchedules: r.cfg.IgnoreSchedules,
		LazyDeferred:    r.cfg.LazyDeferred,
		NoBatches:       r.cfg.NoBatches,
		ShowDiff:        r.cfg.ShowDiff,
	}
	options = r.setup.Options(options, got.plugins, lang.Node{Name: r.cfg.Node, Facts: got.facts}, &got.catalog)
	if len(r.Tags) > 0 {
		options.Tags = r.Tags
	}
	// A catalog that is refused, as for a cycle, is never planned, and so never cached.
	options.Observer.Planned = func(plan apply.Plan) {
		r.observer.Planned(plan)
		if err := r.replaceCache(got); err != nil {
			interrupt(err)
		}
	}
	// `bunraku apply` on the same vardir holds the engine's lock, and not the agent's.
	sayWaiting := sync.OnceFunc(r.sayWaiting)
	return retry.Do(ctx, retry.Backoff(retry.ShortestDelay, 800*time.Millisecond), func() (err error) {
		r.applied, err = apply.Run(ctx, &got.catalog, options)
		if !errors.Is(err, apply.ErrLocked) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithNotify(func(error, time.Duration) { sayWaiting() }))
}
