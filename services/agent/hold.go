package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bunraku-project/bunraku/events"
)

// heldError is the server's answer that the node is held: a job with canaries or batches has not yet let it have the new code.
type heldError struct{ *events.HeldBy }

func (e heldError) Error() string { return e.Explain() }

// isPreview reports whether the run may have code that a job holds back. Being set to
// noop is not enough, since the run would still apply the resources that say noop => false.
func (r *run) isPreview() bool { return r.Noop || r.cfg.ForceNoop }

// fetchOrPreview gets a new catalog. If the node is held and this is a single noop run, it asks again as a preview, which may
// see the new code but then changes nothing at all.
func (r *run) fetchOrPreview(ctx context.Context) (*preparedCatalog, error) {
	fresh, err := r.fetch(ctx)
	hold, isHeld := errors.AsType[heldError](err)
	if !isHeld || !r.cfg.Noop || !r.isSingle {
		return fresh, err
	}
	r.warn("this run changes nothing, not even resources that say noop => false: %v", hold)
	r.Noop = true
	return r.fetch(ctx)
}

// convergeHeld does the run of a held node, which applies its cached catalog in place of the new code.
func (r *run) convergeHeld(ctx context.Context, hold heldError, retryTimeout time.Duration) error {
	r.events.SetHeld(hold.HeldBy)
	if !r.cfg.UseCache {
		return hold
	}
	cached, err := r.fetchCached(ctx)
	if err != nil {
		return errors.Join(hold, fmt.Errorf("cannot use the cached catalog: %w", err))
	}
	r.events.SetCached(hold.Error())
	r.warn("applying the cached catalog of %s: %v", cached.Received.Format(time.RFC3339), hold)
	return r.apply(ctx, cached, retryTimeout)
}
