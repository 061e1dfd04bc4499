package inventory

import (
	"context"
	"errors"
	"fmt"

	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	deliveriesBucket = "BUNRAKU_DELIVERIES"
	// keptFactsPrefix starts the key of a copy of the facts of a node's last [Delivery]. The copy is made when a run
	// that delivers nothing, such as a noop run, replaces the node's facts.
	keptFactsPrefix = "delivered."
)

// Delivery describes the last catalog that a node was sent in order to apply all of it.
type Delivery struct {
	// Digest identifies the catalog. Secrets go into it, so it must be a keyed digest.
	Digest string `json:"digest"`
	// Asked is the name of the environment that the agent asked for, if any.
	Asked string `json:"asked,omitempty"`
	// Facts is the SHA-256 of the facts that it was compiled from.
	Facts string `json:"facts"`
	// InDoubt says that the node has yet to confirm that it applied the catalog, or has since applied a part of
	// another.
	InDoubt bool `json:"in_doubt,omitempty"`
	// RunID is the run that must report before this catalog counts as applied.
	RunID string `json:"run_id,omitempty"`
}

// Deliver stores a delivery, and stores its facts as the node's latest. It reports whether the node must still confirm the
// delivery. No confirmation is needed if the node has already confirmed the same catalog.
func (inv *Inventory) Deliver(ctx context.Context, node string, next Delivery, facts []byte) (inDoubt bool, err error) {
	factsStored := make(chan error, 1)
	go func() { factsStored <- inv.putFacts(ctx, node, facts) }()
	next.Facts = blob.Digest(facts)
	stored, err := inv.deliveries.Update(ctx, node, func(d *Delivery, _ bool) (bool, error) {
		old := *d
		*d = next
		isConfirmedAlready := !old.InDoubt && old.Digest == next.Digest
		if !next.InDoubt || isConfirmedAlready {
			d.InDoubt = false
			d.RunID = ""
		}
		return *d != old, nil
	})
	factsErr := <-factsStored
	return stored.InDoubt, errors.Join(err, factsErr)
}

// Confirm notes that a run has applied the catalog that it was sent, unless a later run was sent one.
func (inv *Inventory) Confirm(ctx context.Context, node, runID string) error {
	_, err := inv.deliveries.Update(ctx, node, func(d *Delivery, _ bool) (bool, error) {
		isAwaited := d.InDoubt && d.RunID != "" && d.RunID == runID
		d.InDoubt = false
		d.RunID = ""
		return isAwaited, nil
	})
	return err
}

// DeliverPart notes that a node was sent a catalog in order to apply only some of its resources. If that catalog differs
// from the catalog of its last delivery, the node now matches neither.
func (inv *Inventory) DeliverPart(ctx context.Context, node, digest string) error {
	_, err := inv.deliveries.Update(ctx, node, func(d *Delivery, exists bool) (bool, error) {
		d.InDoubt = true
		d.RunID = ""
		return exists && d.Digest != digest, nil
	})
	return err
}

// Delivered returns a node's last delivery and its facts, or [ErrNotFound].
func (inv *Inventory) Delivered(ctx context.Context, node string) (Delivery, *value.Hash, error) {
	d, revision, err := inv.deliveries.Get(ctx, node)
	if err == nil && revision == 0 {
		err = fmt.Errorf("%s: %w", node, ErrNotFound)
	}
	if err != nil {
		return d, nil, err
	}
	key := factsPrefix + node
	facts, err := inv.documentRow(ctx, key)
	if err != nil {
		return d, nil, err
	}
	if facts.SHA256 != d.Facts {
		kept, _, err := inv.documents.Get(ctx, keptFactsPrefix+node)
		if err != nil {
			return d, nil, err
		}
		// If the copy does not match either, two runs came at once, and the latest facts are the best that there are.
		if kept.SHA256 == d.Facts {
			key = keptFactsPrefix + node
			facts = kept
		}
	}
	parsed, err := inv.unpackFacts(ctx, key, facts)
	return d, parsed, err
}

// keepDeliveredFacts copies a node's facts aside, if its last delivery was compiled from them.
func (inv *Inventory) keepDeliveredFacts(ctx context.Context, node string) error {
	d, revision, err := inv.deliveries.Get(ctx, node)
	if err != nil || revision == 0 {
		return err
	}
	last, err := inv.documents.GetRow(ctx, factsPrefix+node)
	if err != nil || last.Value.SHA256 != d.Facts {
		return err
	}
	text, err := inv.unpack(ctx, factsPrefix+node, last.Value)
	if err != nil {
		return err
	}
	return inv.write(ctx, keptFactsPrefix+node, text)
}
