package agent

// This file has the guards by which Puppet's settings hold a run back.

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
		return bus.ClipTo(fmt.Sprintf("by Puppet's lock %s: %s", path, cmp.Or(lock.Message, "no reason given")), maxReason)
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

// convergeFromCache does the run of a node that is held to its cached catalog. If there is none, settled is false, and the run asks for one.
func (r *run) convergeFromCache(ctx context.Context, contentRetryTimeout time.Duration) (settled bool, err error) {
	if err := r.checkRevoked(ctx); err != nil {
		return true, err
	}
	if _, _, missing := r.loadCache(); missing != nil {
		err := r.checkPuppetsCache()
		if err == nil {
			r.warn("use_cached_catalog is set, but the cached catalog cannot be used, so a new one is asked for: %v", missing)
		}
		return err != nil, err
	}
	// A canary must not pass on old code.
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

// checkPuppetsCache fails if the node is held to a catalog that Puppet cached, which this agent cannot apply.
func (r *run) checkPuppetsCache() error {
	for _, dir := range r.cfg.PuppetCatalogs {
		path := filepath.Join(dir, r.cfg.Node+".json")
		if _, err := os.Stat(path); err == nil {
			return fmt.Errorf("use_cached_catalog holds the node to Puppet's catalog in %s; run once with --no-use_cached_catalog to take a new one", path)
		}
	}
	return nil
}

func (r *run) checkEnvironment(got *preparedCatalog) error {
	wanted := cmp.Or(r.cfg.Environment, "production")
	if r.cfg.StrictEnvironment && got.Plugins.Environment != wanted {
		return fmt.Errorf("the catalog is from the environment %s, and strict_environment_mode allows only %s", got.Plugins.Environment, wanted)
	}
	return nil
}

// logOutput shows what a hook printed on this machine only.
func (r *run) logOutput(output string) {
	r.cfg.Log.Error().Str("output", output).Msg("a command around the run has failed")
}
