package agent

// This file keeps the cached catalog from being applied once a newer one has been begun, or the node is revoked.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/pkg/catalog"
)

// revokedTimeout is how long a node that cannot connect waits to hear whether it is revoked.
const revokedTimeout = 10 * time.Second

// loadCache returns the cached catalog, if the node may apply it.
func (n *node) loadCache() (catalogInfo, []byte, error) {
	saved, err := n.home.readState()
	if err != nil {
		return catalogInfo{}, nil, err
	}
	if saved.CacheWithdrawn {
		return catalogInfo{}, nil, errors.New("it is out of date")
	}
	from, data, err := n.home.cache().load(n.cfg.Node)
	if err != nil {
		return catalogInfo{}, nil, err
	}
	// As in Puppet, use_cached_catalog keeps a node in the environment of its cached catalog.
	fitsEnvironment := from.Asked == n.cfg.Environment || from.Plugins.Environment == n.cfg.Environment
	if !fitsEnvironment && !n.cfg.OnlyCache {
		return catalogInfo{}, nil, fmt.Errorf("it is from the environment %s, which the agent no longer asks for", from.Plugins.Environment)
	}
	return from, data, nil
}

// withdrawCache makes sure that the cached catalog is never applied again. The caller must hold the run lock.
func (n *node) withdrawCache() error {
	err := n.home.cache().remove()
	if err == nil {
		return nil
	}
	saved := n.update(func(s *state) { s.CacheWithdrawn = true })
	if saved {
		return nil
	}
	return err
}

// replaceCache is called before the first resource is applied. It replaces or removes an older cached catalog, to which an
// outage would otherwise roll the node back. It fails if it can do neither.
func (r *run) replaceCache(prepared *preparedCatalog) error {
	if prepared.staged {
		err := r.home.cache().commit(prepared.catalogInfo)
		if err == nil {
			r.clearWithdrawal()
			return nil
		}
		r.warn("cannot cache the catalog: %v", err)
	}
	if !r.outdatesCache(prepared) {
		return nil
	}
	if err := r.withdrawCache(); err != nil {
		return fmt.Errorf("the older cached catalog can be neither replaced nor removed, and an outage would bring it back: %w", err)
	}
	return nil
}

// clearWithdrawal lets the cache be used again, once it has a new catalog.
func (n *node) clearWithdrawal() {
	// If the state cannot be read, the cache stays unused, which is safe.
	saved, _ := n.home.readState()
	if saved.CacheWithdrawn {
		n.update(func(s *state) { s.CacheWithdrawn = false })
	}
}

// outdatesCache reports whether this run, whose catalog is not being cached, may make changes that the cached catalog would
// undo.
func (r *run) outdatesCache(prepared *preparedCatalog) bool {
	changesNothing := r.cfg.ForceNoop || r.Noop
	if !changesNothing && r.noop {
		// The node's own noop setting still lets resources with noop => false make changes.
		changesNothing = !slices.ContainsFunc(prepared.catalog.Resources, overridesNoop)
	}
	if !prepared.isNew || changesNothing {
		return false
	}
	cached, _, err := r.home.cache().load(r.cfg.Node)
	if err != nil {
		// It may be readable again by the time of an outage.
		return true
	}
	isSame := prepared.Digest != "" && prepared.Digest == cached.Digest && prepared.Plugins.Digest == cached.Plugins.Digest
	// After a trial of another environment, the node is meant to return to its own.
	isTrial := r.cfg.KeepCache && prepared.Plugins.Environment != cached.Plugins.Environment
	return !isSame && !isTrial
}

func overridesNoop(r *catalog.Resource) bool {
	noop, given := r.Parameters.Lookup("noop")
	return given && noop.String() == "false"
}

// checkRevoked fails, and withdraws the cached catalog, if the server says that the node is revoked. It needs the run lock.
func (n *node) checkRevoked(ctx context.Context) error {
	if n.cfg.IsRevoked == nil || n.cfg.Conn.IsConnected() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, revokedTimeout)
	defer cancel()
	revoked, err := n.cfg.IsRevoked(ctx)
	if err != nil {
		n.cfg.Log.Debug().Err(err).Msg("cannot ask whether the node is revoked")
	}
	if !revoked {
		return nil
	}
	refusal := fmt.Errorf("the server refuses %s: its certificate is revoked, so it applies nothing until it is enrolled again", n.cfg.Node)
	return errors.Join(refusal, n.withdrawCache())
}

// handleRefusal asks whether the node is revoked as soon as a connection is refused, since the server may be unreachable by the
// next run.
func (n *node) handleRefusal(ctx context.Context) {
	unlock, err := n.lockRuns(ctx)
	if err != nil {
		// The next look for work reports the error.
		return
	}
	defer unlock()
	if _, _, err := n.loadCache(); err != nil {
		// There is no cached catalog to withdraw.
		return
	}
	if err := n.checkRevoked(ctx); err != nil {
		n.cfg.Log.Error().Msg(err.Error())
	}
}
