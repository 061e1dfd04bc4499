package exports

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
)

// refill decides when a store that has lost records can be trusted again. It is not known whose records those were, so it
// waits until every node has published again.
type refill struct {
	records   store.Table[record]
	inventory *inventory.Inventory
	mirror    *mirror
	// published has, for each node, the ID of the last loss after which it published.
	published store.Table[string]

	mutex sync.Mutex
	// loss is the ID of a loss, and awaited are the nodes that may not have published since then, sorted.
	loss    string
	awaited []string
}

func publishedKey(node string) string { return "published." + node }

// lossFor returns an error if the store may lack the exports of any node other than collector, which may be empty.
func (r *refill) lossFor(ctx context.Context, collector string) error {
	err := r.records.Whole(ctx)
	loss, isLoss := errors.AsType[*store.LossError](err)
	if !isLoss {
		return unavailable(err)
	}
	awaited, err := r.firstAwaited(ctx, loss)
	if store.IsDamage(err) {
		// The list of nodes is damaged too, so only an operator can tell when all have run.
		return loss
	}
	if err != nil {
		return unavailable(err)
	}
	mustRepublish, err := r.mustRepublish(ctx)
	if err != nil {
		return err
	}
	awaited = append(awaited, mustRepublish...)
	if len(awaited) == 0 {
		return unavailable(r.records.Mended(ctx, loss))
	}
	for _, node := range awaited {
		if node != collector {
			return fmt.Errorf("%w. The next to run is %s", loss, node)
		}
	}
	return nil
}

// firstAwaited returns up to two nodes that have yet to publish, which is enough to tell whether a collector waits only for itself.
func (r *refill) firstAwaited(ctx context.Context, loss *store.LossError) ([]string, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.loss != loss.ID {
		nodes, err := r.inventory.Nodes(ctx)
		if err != nil {
			return nil, err
		}
		r.loss = loss.ID
		r.awaited = nil
		for _, node := range nodes {
			r.awaited = append(r.awaited, node.Name)
		}
	}
	checked := 0
	for checked < min(2, len(r.awaited)) {
		isAwaited, err := r.isAwaited(ctx, r.awaited[checked], loss)
		if err != nil {
			return nil, err
		}
		if isAwaited {
			checked++
		} else {
			r.awaited = slices.Delete(r.awaited, checked, checked+1)
		}
	}
	return slices.Clone(r.awaited[:checked]), nil
}

// mustRepublish returns the nodes that published after collecting fewer exports than there are now, sorted. A defined type that they
// collect may itself export, so they must publish once more.
func (r *refill) mustRepublish(ctx context.Context) ([]string, error) {
	v, err := r.mirror.current(ctx)
	if err != nil {
		return nil, err
	}
	var nodes []string
	for node, stored := range v.records {
		if stored.Doubted == "" {
			continue
		}
		queries, err := parseQueries(stored.Queries)
		if err != nil || v.collected(node, queries) != stored.Doubted {
			nodes = append(nodes, node)
		}
	}
	slices.Sort(nodes)
	return nodes, nil
}

// isAwaited reports whether a node must still publish after a loss. A node that has been purged need not, nor need a node that has never
// had a catalog and so has exported nothing.
func (r *refill) isAwaited(ctx context.Context, node string, loss *store.LossError) (bool, error) {
	after, _, err := r.published.Get(ctx, publishedKey(node))
	if err != nil || after == loss.ID {
		return false, err
	}
	known, err := r.inventory.Node(ctx, node)
	if errors.Is(err, inventory.ErrNotFound) {
		return false, nil
	}
	return !known.Compiled.IsZero(), err
}

// notePublished notes that a node has published since a loss was found, and ends the loss if it was the last to do so.
func (r *refill) notePublished(ctx context.Context, node string, loss *store.LossError) error {
	if _, err := r.published.Put(ctx, publishedKey(node), loss.ID); err != nil {
		return unavailable(err)
	}
	if err := r.lossFor(ctx, ""); !store.IsLoss(err) {
		return err
	}
	return nil
}

// damageFor returns an error if the mirror may lack the exports of any node other than collector, which may be empty.
func (s *Store) damageFor(ctx context.Context, collector string) error {
	if err := s.refill.lossFor(ctx, collector); err != nil {
		return err
	}
	if err := s.mirror.follower.CatchUp(ctx); err != nil {
		return unavailable(err)
	}
	// Nothing says which types an unreadable record exports, so every collector needs it.
	unreadable := s.mirror.follower.Unreadable()
	for _, node := range slices.Sorted(maps.Keys(unreadable)) {
		if node != collector {
			return unreadable[node]
		}
	}
	return nil
}

// wholeView returns a view that lacks nothing.
func (s *Store) wholeView(ctx context.Context) (view, error) {
	if err := s.damageFor(ctx, ""); err != nil {
		return view{}, err
	}
	return s.mirror.current(ctx)
}
