package agent

// This file has the checks for the Puppet settings that prevent or limit a run.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

const puppetLockAdvice = "`puppet agent --enable` lets both run again, and `agent_disabled_lockfile = ''` in bunraku.conf only this one"

// disabled returns why the agent is disabled, if it is.
func (n *node) disabled() string { return cmp.Or(n.home.disabled(), puppetLock(n.cfg.PuppetLocks)) }

// puppetLock describes the first of Puppet's locks that exists, if any does.
func puppetLock(paths []string) string {
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil {
			continue
		}
		var lock struct {
			Message string `json:"disabled_message"`
		}
		// The file disables the agent whatever it holds.
		data, _ := os.ReadFile(path)
		_ = json.Unmarshal(data, &lock)
		reason := fmt.Sprintf("by Puppet's lock %s: %s", path, cmp.Or(lock.Message, "no reason given"))
		return bus.ClipTo(reason, maxReason)
	}
	return ""
}

// convergeInTime interrupts the run once it has taken longer than runtimeout.
func (r *run) convergeInTime(ctx context.Context) error {
	if r.cfg.RunTimeout <= 0 {
		return r.converge(ctx)
	}
	late := fmt.Errorf("the run took longer than runtimeout, which is %v", r.cfg.RunTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, r.cfg.RunTimeout, late)
	defer cancel()
	err := r.converge(ctx)
	if err != nil && errors.Is(context.Cause(ctx), late) {
		return late
	}
	return err
}

// convergeFromCache does the run of a node that has use_cached_catalog set. If it has no cached catalog, done is false, and the
// caller asks for a new one.
func (r *run) convergeFromCache(ctx context.Context, contentRetryTimeout time.Duration) (done bool, err error) {
	if err := r.checkRevoked(ctx); err != nil {
		return true, err
	}
	if _, _, missing := r.loadCache(); missing != nil {
		if err := r.checkPuppetsCache(); err != nil {
			return true, err
		}
		r.warn("use_cached_catalog is set, but the cached catalog cannot be used, so a new one is asked for: %v", missing)
		return false, nil
	}
	// A requested run must not succeed on old code, or a job's canary would prove nothing.
	if r.JobID != "" {
		return true, errors.New("use_cached_catalog holds the node to its cached catalog, so it takes no requested run")
	}
	cached, err := r.fetchCached(ctx)
	if err != nil {
		return true, err
	}
	r.events.SetCached("use_cached_catalog is set")
	message := "applying the cached catalog of " + cached.Received.Format(time.RFC3339) + ", as use_cached_catalog says"
	r.observer.Logged(apply.LogEntry{Time: time.Now(), Level: resource.Notice, Message: message})
	return true, r.apply(ctx, cached, contentRetryTimeout)
}

// checkPuppetsCache fails if Puppet's own agent has a cached catalog. use_cached_catalog then means that catalog, which this
// agent cannot apply.
func (r *run) checkPuppetsCache() error {
	for _, dir := range r.cfg.PuppetCatalogs {
		path := filepath.Join(dir, r.cfg.Node+".json")
		if _, err := os.Stat(path); err == nil {
			return fmt.Errorf("use_cached_catalog holds the node to Puppet's catalog in %s; run once with --no-use_cached_catalog to take a new one", path)
		}
	}
	return nil
}

func (r *run) checkEnvironment(prepared *preparedCatalog) error {
	wanted := cmp.Or(r.cfg.Environment, "production")
	if r.cfg.StrictEnvironment && prepared.Plugins.Environment != wanted {
		return fmt.Errorf("the catalog is from the environment %s, and strict_environment_mode allows only %s", prepared.Plugins.Environment, wanted)
	}
	return nil
}

// logOutput logs the output of a failed prerun or postrun command. It may hold secrets, so it stays out of the report.
func (r *run) logOutput(output string) {
	r.cfg.Log.Error().Str("output", output).Msg("a command around the run has failed")
}
