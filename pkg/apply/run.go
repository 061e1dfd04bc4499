package apply

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/bunraku-project/bunraku/internal/node/ledger"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
	"github.com/bunraku-project/bunraku/internal/sys/filelock"
	"github.com/bunraku-project/bunraku/pkg/apply/internal/state"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/command"
)

// run is one application of a catalog.
type run struct {
	Options
	report   *Report
	recorder *recorder
	secrets  *runSecrets
	*inventory
	order *order
	// known has the values that earlier runs left, and owed has the refreshes that are due and not yet delivered.
	known *state.Known
	owed  *state.Owed
	// files is nil without a VarDir.
	files *fileTracker
	// journalFailed is set after the first error in writing the journal, so that a full disk causes only one warning.
	journalFailed bool
	// rehearsal is set if the catalog is only being ordered, away from its node.
	rehearsal *Rehearsal
	// stopped is the reason for skipping the remaining resources, once a resource has asked to stop the run.
	stopped string
	// lostWork is an error that names the resources whose postponed work, such as a reboot, can no longer be done.
	lostWork error
}

func newRun(report *Report, known *runSecrets, options Options) *run {
	return &run{Options: options, report: report, secrets: known, recorder: newRecorder(report, known, options)}
}

// Run applies a catalog, which it does not modify, and always returns a report.
//
// A resource that fails is an outcome in the report, not an error. An error
// means that the catalog was refused or the run halted, and nothing was changed, or
// that ctx ended: running commands were then stopped, and the rest was skipped.
// It can also mean that work which a resource left for after the run has been lost.
func Run(ctx context.Context, c *catalog.Catalog, options Options) (*Report, error) {
	ctx = command.WithEnvironment(ctx)
	options.Noop = options.Noop || options.ForceNoop
	report := &Report{
		Node:           c.Name,
		Environment:    c.Environment,
		CatalogVersion: c.Version,
		CatalogUUID:    c.UUID,
		Noop:           options.Noop,
		Started:        time.Now(),
		Resources:      make([]*Status, 0, len(c.Resources)),
	}
	r := newRun(report, secretsOf(c), options)
	unlock, err := r.lock()
	if err == nil {
		defer unlock()
		err = r.apply(ctx, c)
	}
	report.Duration = time.Since(report.Started)
	err = diag.Mask(err, r.secrets.Mask)
	if err != nil {
		report.Error = err.Error()
	}
	if unlock != nil {
		r.saveReport()
	}
	return report, err
}

// statePath returns where a file of state is kept, or "" if the run keeps no state.
func (r *run) statePath(name string) string {
	if r.VarDir == "" {
		return ""
	}
	return filepath.Join(r.VarDir, "state", name)
}

func (r *run) lock() (unlock func(), err error) {
	if r.VarDir == "" {
		return func() {}, nil
	}
	path := ledger.LockPath(r.VarDir)
	err = os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		unlock, err = filelock.Try(path)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot take the run lock: %w", err)
	case unlock == nil:
		return nil, fmt.Errorf("%w: it holds %s", ErrLocked, path)
	}
	return unlock, nil
}

func (r *run) apply(ctx context.Context, c *catalog.Catalog) (err error) {
	for _, warning := range r.Warnings {
		r.recorder.Log(resource.Warning, warning)
	}
	if err := checkPlatformKnown(r.Facts); err != nil {
		return err
	}
	if r.known, err = state.LoadKnown(r.statePath("known_values"), r.report.Started); err != nil {
		return err
	}
	if r.owed, err = state.LoadOwed(r.statePath("owed_refreshes"), r.report.Started); err != nil {
		return err
	}
	host := &resource.Host{
		Facts:      r.Facts,
		Log:        r.recorder,
		Content:    r.Content,
		FileServer: r.FileServer,
		Backups:    r.Backups,
		StateDir:   r.statePath("providers"),
		LibDirs:    r.LibDirs,
		Secrets:    r.secrets,
	}
	if host.Backups == nil && r.VarDir != "" {
		host.Backups = LocalBucket(r.VarDir)
	}
	if r.VarDir != "" {
		if err := r.openFiles(); err != nil {
			return err
		}
		host.Ledger = r.files
	}
	host.Run = r
	r.takeInventory(ctx, host, c)
	defer r.closeProviders()
	if err := r.prepare(ctx, c); err != nil {
		return err
	}
	if r.order, err = r.buildGraph(); err != nil {
		return err
	}
	if r.GraphDir != "" {
		r.warnIf(r.order.draw(r.GraphDir), "the graphs were not written")
	}
	if err := r.refuseCycles(); err != nil {
		return err
	}
	if r.files != nil {
		defer r.files.close(ctx)
		if err := r.handleDrift(ctx, c); err != nil {
			return err
		}
	}
	r.recorder.planned(r.nodes)
	r.walk(ctx)
	// Providers are closed before the journal is, because closing one may show that
	// its postponed work is lost, which adds a refresh.
	r.closeProviders()
	if r.files != nil {
		r.files.updateOwners()
	}
	r.warnIf(r.owed.Close(), "the refreshes that are still owed were not saved")
	if !r.Noop {
		r.warnIf(r.known.Save(), "the values that this run left were not saved")
	}
	if ctx.Err() != nil {
		return fmt.Errorf("the run was interrupted: %w", context.Cause(ctx))
	}
	return r.lostWork
}

func (r *run) takeInventory(ctx context.Context, host *resource.Host, c *catalog.Catalog) {
	r.inventory = newInventory(r.Options, host, len(c.Resources))
	r.useFinders(ctx, r.Options)
}

func (r *run) closeProviders() {
	for _, t := range r.started {
		if closer, ok := t.provider.(io.Closer); ok {
			err := r.catchPanic(closer.Close)
			r.warnIf(err, "the provider of "+t.Schema.Name+" did not end cleanly")
		}
	}
	r.started = nil
}

func (r *run) warnIf(err error, consequence string) {
	if err != nil {
		r.recorder.Log(resource.Warning, consequence+": "+err.Error())
	}
}

// saveReport writes the report and its summary. By default a noop run writes other files, so that the files of the last real run are kept.
func (r *run) saveReport() {
	prefix := "last_run"
	if r.Noop {
		prefix = "last_noop"
	}
	save := func(path, defaultSuffix string, mode os.FileMode, render func() []byte) (err error) {
		if path == "" {
			path = r.statePath(prefix + defaultSuffix)
		}
		if path == "" {
			return nil
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		// Renaming would put a file in place of a link or a device, such as /dev/stdout.
		if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
			return os.WriteFile(path, render(), mode)
		}
		return atomicfile.WriteCache(path, render(), mode)
	}
	reportErr := save(r.ReportFile, "_report.yaml", 0o640, r.report.PuppetReport)
	summaryErr := save(r.SummaryFile, "_summary.yaml", 0o644, r.report.PuppetSummary)
	r.warnIf(errors.Join(reportErr, summaryErr), "the report was not saved")
}
