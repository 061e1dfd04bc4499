package agent

import (
	"context"
	"fmt"
	"time"

	"github.com/bunraku-project/bunraku/events"
)

// heldError is the server's word that a job keeps its code from this node.
type heldError struct{ *events.HeldBy }

func (e heldError) Error() string { return e.Explain() }

// isPreview reports whether the run may have code that a job holds back. A daemon that is set
// to noop may not, since it would go on to apply the resources that say noop => false.
func (r *run) isPreview() bool { return r.Noop || r.cfg.ForceNoop || r.cfg.Noop && r.isSingle }

// convergeHeld goes on enforcing the catalog that the node has.
func (r *run) convergeHeld(ctx context.Context, hold heldError, patience time.Duration) error {
	r.events.SetHeld(hold.HeldBy)
	if !r.cfg.UseCache {
		return hold
	}
	cached, err := r.fetchCached(ctx)
	if err != nil {
		return fmt.Errorf("%w; and the cached catalog cannot be used: %w", hold, err)
	}
	r.events.SetCached(hold.Error())
	r.warn("applying the cached catalog of %s: %v", cached.Received.Format(time.RFC3339), hold)
	return r.apply(ctx, cached, patience)
}
