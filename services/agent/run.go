package agent

import (
	"context"
	"fmt"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/filebucket"
	"github.com/bunraku-project/bunraku/internal/runevents"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/ruby"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// catalogAttempts is how often a run asks for its catalog before it fails.
const catalogAttempts = 5

// run does one run, and returns once its report is delivered or the agent stops.
func (a *Agent) run(ctx context.Context, pending bus.PendingRun) {
	// What an interrupted run did must still be told.
	delivery, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, giveUp) })()

	noop := a.cfg.ForceNoop || pending.Noop
	out := a.openOutbox(delivery)
	run := runevents.Begin(a.cfg.Node, pending.JobID, noop, out.send)
	report := run.Finish(a.converge(ctx, run, bus.Run{RunID: run.ID(), JobID: pending.JobID}, noop, out))
	out.drain()
	a.deliver(delivery, "the report", func() error {
		_, err := bus.IngestReport.Call(delivery, a.caller, report)
		return err
	})
	a.cfg.Log.Info().Str("run", report.RunID).Str("status", string(report.Status)).Msg("finished a run")
}

// converge fetches and applies a catalog. It returns what stopped it, if anything did.
func (a *Agent) converge(ctx context.Context, run *runevents.Run, ids bus.Run, noop bool, out *outbox) *events.Problem {
	plugins, err := a.syncPlugins(ctx)
	if err != nil {
		return bus.Problem(fmt.Errorf("cannot get a catalog, for want of its plugins: %w", err), false)
	}
	defer plugins.Close()
	facts, err := a.cfg.Facts(ctx, plugins)
	if err != nil {
		return bus.Problem(fmt.Errorf("cannot gather facts: %w", err), false)
	}
	facts = facts.Clone().Put("clientcert", value.String(a.cfg.Node)).Put("clientnoop", value.Boolean(noop))
	if version, known := facts.Lookup("puppetversion"); known {
		facts.Put("clientversion", version)
	}
	request := bus.CatalogRequest{Run: ids, Facts: value.AppendJSON(nil, facts)}
	reply, err := askCompiler(ctx, func() (bus.CatalogReply, error) { return bus.CompileCatalog.Call(ctx, a.caller, request) })
	if err != nil {
		return bus.Problem(fmt.Errorf("cannot get a catalog: %w", err), false)
	}
	run.SetEnvironment(reply.Environment)
	if reply.Error != nil {
		return reply.Error
	}
	var c catalog.Catalog
	if err := c.UnmarshalJSON(reply.Catalog); err != nil {
		return bus.Problem(fmt.Errorf("cannot read the catalog: %w", err), false)
	}
	moduleTypes := ruby.NewTypes(ruby.Options{LibDirs: plugins.LibDirs(), Catalog: &c, Facts: facts, VarDir: a.cfg.VarDir})
	defer moduleTypes.Close()
	resolve := func(ctx context.Context, call value.Deferred) (value.Value, error) {
		return plugins.Resolve(ctx, lang.Node{Name: a.cfg.Node, Facts: facts}, call)
	}
	_, err = apply.Run(ctx, &c, apply.Options{
		Types:     plugins.NativeTypes(a.cfg.Types),
		FindType:  moduleTypes.Find,
		Facts:     facts,
		Content:   moduleFiles{a.caller, reply.Sources},
		Backups:   backups{filebucket.InVarDir(a.cfg.VarDir), ids, out},
		Resolve:   resolve,
		Observer:  run.Observer(),
		ForceNoop: noop,
		ShowDiff:  a.cfg.ShowDiff,
		VarDir:    a.cfg.VarDir,
	})
	if err != nil {
		return bus.Problem(err, false)
	}
	return nil
}

// askCompiler repeats a call a few times, unless it is refused.
func askCompiler[Reply any](ctx context.Context, call func() (Reply, error)) (Reply, error) {
	for attempt := 1; ; attempt++ {
		reply, err := call()
		if err == nil || bus.IsRefusal(err) || attempt == catalogAttempts || !bus.Pause(ctx, attempt) {
			return reply, err
		}
	}
}

// deliver repeats a call until it succeeds or is refused, or ctx ends.
func (a *Agent) deliver(ctx context.Context, what string, call func() error) {
	for failures := 0; ; failures++ {
		err := call()
		if err == nil {
			return
		}
		if bus.IsRefusal(err) || !bus.Pause(ctx, failures) {
			a.cfg.Log.Error().Err(err).Msgf("gave up delivering %s", what)
			return
		}
		if failures == 0 {
			a.cfg.Log.Warn().Err(err).Msgf("cannot deliver %s; will keep trying", what)
		}
	}
}
