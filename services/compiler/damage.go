package compiler

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
)

// errInventory marks a failure to reach the inventory, which is not the code's fault.
var errInventory = errors.New("the inventory is unavailable")

// checkCollected returns an error if the catalog may lack exports or query results from other nodes, so that it must
// not be sent. Call it after the node's own exports are published, or nodes that collect from each other would wait
// for ever.
func (c *compilation) checkCollected(ctx context.Context) error {
	if err := c.exchange.Damage(); err != nil {
		return err
	}
	if len(c.queries) == 0 && len(c.database.answers) == 0 {
		return nil
	}
	// After the stores are restored from a backup, they may lack exports or query results that this node has already collected and applied.
	restore, err := c.bus.Restored(ctx)
	if err != nil || restore.Time.IsZero() {
		return inventoryError(err)
	}
	isAhead, err := c.isAheadOf(ctx, restore)
	if err != nil {
		return inventoryError(err)
	}
	if err := c.bus.SetAhead(ctx, c.node, isAhead); err != nil {
		return inventoryError(err)
	}
	if isAhead {
		return store.AheadError(c.node)
	}
	return nil
}

// isAheadOf reports whether the node may hold a catalog from after the backup, which this one would undo.
func (c *compilation) isAheadOf(ctx context.Context, restore store.Restore) (bool, error) {
	// The restored stores are up to date for this node if they give it the catalog that it already has. A node that
	// was purged starts anew.
	if c.cached == c.digest || slices.Contains(restore.Purged, c.node) {
		return false, nil
	}
	known, err := c.inventory.Node(ctx, c.node)
	switch {
	case errors.Is(err, inventory.ErrNotFound):
		// This is treated below as a node that has never been compiled.
	case store.IsUnreadable(err):
		return true, nil
	case err != nil:
		return false, err
	}
	if known.Compiled.IsZero() {
		return c.cached != "", nil
	}
	hasCatalogOfBackup := c.cached != "" && c.cached == known.Digest
	return known.Compiled.Before(restore.Time) && !hasCatalogOfBackup, nil
}

// inventoryError wraps an outage in [errInventory], so that the node asks again. It leaves an error about damage as it
// is, since asking again does not help.
func inventoryError(err error) error {
	if err == nil || inventory.IsDamage(err) {
		return err
	}
	return fmt.Errorf("%w: %w", errInventory, err)
}
