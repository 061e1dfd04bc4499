package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// ErrDamaged is wrapped by the error of [Stores.CheckDamage].
var ErrDamaged = errors.New("a store is damaged")

// CheckDamage returns an error if one of the service's own stores was damaged when it was last checked.
func (s *Stores) CheckDamage() error {
	for _, store := range s.guard.all() {
		if store.known.Load().isDamaged() {
			return fmt.Errorf("%w: see %q in `bunraku stores`", ErrDamaged, storeName(store.config.Name))
		}
	}
	return nil
}

// Damage lists the known damage to the fleet's stores, by store name.
func (s *Stores) Damage(ctx context.Context) ([]events.DamagedStore, error) {
	rows, err := s.guard.checkpointRows(ctx)
	if err != nil {
		return nil, err
	}
	damage := []events.DamagedStore{}
	for _, row := range rows {
		if problem := s.guard.describe(ctx, row.Key, row.Value); problem != "" {
			damage = append(damage, events.DamagedStore{Store: storeName(row.Key), Problem: problem})
		}
	}
	restored, err := s.Restored(ctx)
	if len(restored.Ahead) > 0 {
		damage = append(damage, events.DamagedStore{Store: restoredKey, Problem: AheadError(restored.Ahead[0]).Error()})
	}
	return damage, err
}

// describe describes a store's damage, or returns "" if the store is sound.
func (g *guard) describe(ctx context.Context, stream string, cp checkpoint) string {
	loss := cp.lossError(stream)
	for _, key := range slices.Sorted(maps.Keys(cp.Unreadable)) {
		// A message that the bus cannot read is reported before a loss, since the loss can be neither mended nor
		// accepted while that message is there.
		isUrgent := loss == nil || cp.Unreadable[key] == 0
		if isUrgent && !g.isMended(ctx, stream, key, cp.Unreadable[key]) {
			unreadable := &UnreadableError{stream: stream, Key: key, revision: cp.Unreadable[key]}
			return unreadable.Error()
		}
	}
	if loss != nil {
		return loss.Error()
	}
	return ""
}

// checkpointRows returns the checkpoint of each store, in the order of their names.
func (g *guard) checkpointRows(ctx context.Context) ([]Row[checkpoint], error) {
	rows, err := g.checkpoints.Snapshot(ctx, "*")
	slices.SortFunc(rows, func(a, b Row[checkpoint]) int { return cmp.Compare(storeName(a.Key), storeName(b.Key)) })
	return rows, err
}

// AcceptDamage has the fleet go on without the data that a store has lost, and drops its rows that cannot be read.
func (s *Stores) AcceptDamage(ctx context.Context, store string) error {
	if store == restoredKey {
		return s.restores.Delete(ctx, restoredRow)
	}
	rows, err := s.guard.checkpointRows(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, row := range rows {
		if storeName(row.Key) == store {
			return s.guard.accept(ctx, row.Key, row.Value)
		}
		names = append(names, storeName(row.Key))
	}
	return rpc.Refuse("there is no store %.80q: they are %s", store, strings.Join(names, ", "))
}

func (g *guard) accept(ctx context.Context, stream string, seen checkpoint) error {
	for _, key := range slices.Sorted(maps.Keys(seen.Unreadable)) {
		if err := g.dropUnreadable(ctx, stream, key, seen.Unreadable[key]); err != nil {
			return err
		}
	}
	return g.endLoss(ctx, stream, seen.LossID)
}

// endLoss ends the loss with this ID. It does nothing if another loss has been found since.
func (g *guard) endLoss(ctx context.Context, stream, id string) error {
	_, err := g.checkpoints.Update(ctx, stream, func(cp *checkpoint, _ bool) (bool, error) {
		isCurrent := cp.Loss != "" && cp.LossID == id
		cp.Loss = ""
		return isCurrent, nil
	})
	return err
}

// dropUnreadable deletes a damaged row, unless it has been written again since. The deletion lets the table's followers hear of it.
func (g *guard) dropUnreadable(ctx context.Context, stream, key string, revision uint64) error {
	msg, err := lastOfKey(ctx, g, stream, key)
	if err != nil || msg == nil || msg.Sequence != revision {
		return err
	}
	kv, err := g.KeyValue(ctx, strings.TrimPrefix(stream, "KV_"))
	if err != nil {
		return err
	}
	retrying := retryingKV{KeyValue: kv, conn: g.Conn()}
	if err := retrying.Delete(ctx, key, jetstream.LastRevision(revision)); !isConflict(err) {
		return err
	}
	return nil
}

// Whole returns a [LossError] if a stream that the service has opened has lost data.
func (s *Stores) Whole(ctx context.Context, stream string) error {
	return s.guard.store(stream).whole(ctx)
}
