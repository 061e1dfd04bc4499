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
	"github.com/bunraku-project/bunraku/internal/node/remotecontent"
	"github.com/bunraku-project/bunraku/internal/runsetup"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// runSpec holds the settings that differ from one run to the next. Its PendingRun is empty unless the run was requested.
type runSpec struct {
	api.PendingRun
	retryTimeout time.Duration
	// isSingle is set for a run that is not a daemon's.
	isSingle bool
}

// outcome returns the node's state in the job that requested the run. If the node's own noop setting kept it from making
// changes, the run does not count as a success, since it has not tried them.
func (spec runSpec) outcome(result events.RunFinished) events.NodeState {
	if result.Held != nil {
		return events.NodeHeld
	}
	isNoopByNode := result.Noop && !spec.Noop
	if isNoopByNode && result.Status != events.StatusFailed && result.Counts.Noop > 0 {
		return events.NodeNoop
	}
	return events.NodeState(result.Status)
}

// run is a run in progress.
type run struct {
	*node
	runSpec
	ids api.Run
	// noop is set by the node or by the request.
	noop     bool
	events   *runevents.Run
	observer apply.Observer
	out      *outbox
	backups  *filebucket.Run
	applied  *apply.Report
	setup    runsetup.Setup
	onDrift  apply.DriftPolicy
	// unknowns are the unknown facts that the report already names.
	unknowns []value.Unknown
}

// run does one run, and spools its report. The caller must hold the run lock.
func (n *node) run(ctx context.Context, spec runSpec) Result {
	// The run gets its own environment variables, so that postrun_command sees the changes that the run makes to them.
	ctx = command.WithEnvironment(ctx)
	spec.retryTimeout = cmp.Or(n.cfg.RetryTimeout, spec.retryTimeout)
	noop := n.cfg.Noop || n.cfg.ForceNoop || spec.Noop
	r := &run{node: n, runSpec: spec, onDrift: n.cfg.OnDrift, noop: noop, out: n.openOutbox()}
	r.setup = runsetup.Setup{Certname: n.cfg.Node, VarDir: n.cfg.VarDir, Noop: r.noop, Types: n.cfg.Types}
	r.events = runevents.Begin(n.cfg.Node, spec.JobID, r.noop, r.out.send)
	r.events.ChangesOnly = n.cfg.ChangesOnly
	r.events.ExcludeUnchanged = n.cfg.ExcludeUnchanged
	r.ids = api.Run{RunID: r.events.ID(), JobID: spec.JobID}
	r.observer = r.events.Observer(n.cfg.Observer)
	r.backups = filebucket.InVarDir(n.cfg.VarDir).Begin(n.cfg.Node, r.ids.RunID)
	// This has no job ID: if the agent dies, the run's failure should not count for the job, which gives the node the run again.
	begun := events.Report{Node: n.cfg.Node, RunID: r.ids.RunID, Started: time.Now().UTC(), RunFinished: events.RunFinished{Noop: r.noop}}
	n.update(func(s *state) { s.Running = &begun })

	err := r.convergeInTime(ctx)
	if err != nil && ctx.Err() != nil && r.applied == nil {
		err = errors.New("the agent was stopped before it had a catalog")
	}
	postrunErr := n.cfg.Hooks.After(ctx, r.logOutput)
	err = errors.Join(err, postrunErr)
	// The count is reset first, so that no two reports tell of the same loss.
	if dropped := n.spoolSender.spool.Dropped(); len(dropped) > 0 {
		if err := n.spoolSender.spool.ForgetDropped(); err == nil {
			r.warn("the spool was full, and dropped %v", dropped)
		}
	}
	report := r.events.Finish(problemOf(err))

	if dropped := r.out.drain(); dropped > 0 {
		note := fmt.Sprintf("%d of this run's events or backups came too fast to be sent", dropped)
		n.cfg.Log.Warn().Msg(note)
		report.Logs = append(report.Logs, events.ResourceOutput{Level: string(resource.Warning), Text: note})
	}
	n.removeBackupJournal()
	n.finishRun(report, spec.outcome(report.RunFinished))
	// This comes after the report is spooled, since a module may have left a reboot for the end.
	if err := r.setup.Close(); err != nil {
		n.cfg.Log.Warn().Err(err).Msg("modules' types did not end cleanly")
	}
	if err := PruneBackups(ctx, r.backups, n.cfg.VarDir, n.cfg.Retention); err != nil {
		n.cfg.Log.Warn().Err(err).Msg("old backups were not pruned")
	}

	entry := n.cfg.Log.Info().Str("run", report.RunID).Str("status", string(report.Status))
	if report.Error != nil {
		entry = entry.Str("error", report.Error.Message)
	}
	entry.Msg("finished a run")
	return Result{RunFinished: report.RunFinished, Applied: r.applied, interrupted: err != nil && ctx.Err() != nil}
}

// warn sends a warning to the watchers, the report and the local output.
func (r *run) warn(format string, args ...any) {
	r.observer.Logged(apply.LogEntry{Time: time.Now(), Level: resource.Warning, Message: fmt.Sprintf(format, args...)})
}

// converge gets a catalog and applies it. It returns the error, if any, that fails the run as a whole.
func (r *run) converge(ctx context.Context) error {
	defer r.home.cache().discard()
	// This is for reads of module files. The node's own setting may shorten it, but not lengthen it.
	retryTimeout := min(contentRetryTimeout, cmp.Or(r.cfg.RetryTimeout, contentRetryTimeout))
	if r.cfg.OnlyCache {
		if done, err := r.convergeFromCache(ctx, retryTimeout); done {
			return err
		}
	}
	fresh, err := r.fetchOrPreview(ctx)
	if err == nil {
		err = r.apply(ctx, fresh, retryTimeout)
		if err == nil && fresh.toConfirm && ctx.Err() == nil {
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
	// A requested run must not succeed on old code, or a job's canary would prove nothing.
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
		// The server cannot be reached, so reads of module files are not retried.
		return r.apply(ctx, cached, 0)
	}
	r.warn("applying the cached catalog of %s, since there is no new one", received)
	// The code may have called fail() on purpose, because the fact drifted_files lists a hand edit. So the cached catalog must not
	// overwrite edits.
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

// apply applies a catalog, and closes its plugins. contentRetryTimeout is how long a read of a module file is retried.
func (r *run) apply(ctx context.Context, prepared *preparedCatalog, contentRetryTimeout time.Duration) (err error) {
	defer prepared.plugins.Close()
	if err := r.checkEnvironment(prepared); err != nil {
		return err
	}
	if err := r.cfg.Hooks.Before(ctx, r.logOutput); err != nil {
		return err
	}
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	ownFiles := &moduleFiles{node: r.node, sources: prepared.Sources, retryTimeout: contentRetryTimeout}
	otherServers := remotecontent.NewClient(r.cfg.HTTPSIdentity, prepared.catalog.Environment)
	defer otherServers.Close()
	fileServer := func(server string, request resource.FileRequest) resource.ContentSource {
		if prepared.Sources.Serves(server) {
			return ownFiles
		}
		return otherServers.Source(server, request)
	}
	options := apply.Options{
		Content:         ownFiles,
		FileServer:      fileServer,
		Backups:         backupSink{Run: r.backups, jobID: r.JobID, out: r.out, node: r.node},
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
	options = r.setup.Options(options, prepared.plugins, lang.Node{Name: r.cfg.Node, Facts: prepared.facts}, &prepared.catalog)
	if len(r.Tags) > 0 {
		options.Tags = r.Tags
	}
	// The cache is replaced only once the run is planned, so that a catalog that is refused, as for a cycle, is never cached.
	options.Observer.Planned = func(plan apply.Plan) {
		r.observer.Planned(plan)
		if err := r.replaceCache(prepared); err != nil {
			interrupt(err)
		}
	}
	// `bunraku apply` on the same vardir holds the lock of package apply, and not the agent's. So the run waits for that here.
	logWaiting := sync.OnceFunc(r.logWaiting)
	applyUnlessLocked := func() (err error) {
		r.applied, err = apply.Run(ctx, &prepared.catalog, options)
		if !errors.Is(err, apply.ErrLocked) {
			return backoff.Permanent(err)
		}
		return err
	}
	delays := retry.Backoff(retry.ShortestDelay, 800*time.Millisecond)
	notify := backoff.WithNotify(func(error, time.Duration) { logWaiting() })
	return retry.Do(ctx, delays, applyUnlessLocked, notify)
}
