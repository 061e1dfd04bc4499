package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// restoredKey is the name under which `bunraku stores` lists the data that was lost by restoring a backup.
	restoredKey = "restored"
	// restoredRow is the key of the [Restore], in the bucket of checkpoints. It has two tokens, so that the pattern
	// "*" of checkpoints does not match it.
	restoredRow = "fleet.restored"
	// maxNamed bounds each list of nodes in a [Restore].
	maxNamed = 1000
)

// Restore says that the stores were put back to an earlier state, while the nodes were not.
type Restore struct {
	// Time is zero if there was no restore, or an operator has accepted it.
	Time time.Time `json:"time"`
	// Ahead are the nodes that were refused a catalog because their current catalog may be newer than the restored stores. They are sorted.
	Ahead []string `json:"ahead,omitempty"`
	// Purged are the nodes that have been purged since, which is why the stores do not know them.
	Purged []string `json:"purged,omitempty"`
}

// AheadError is for a node whose catalog may hold exports, or answers to queries, that the stores have forgotten.
func AheadError(node string) error {
	return fmt.Errorf("the server's stores were restored or lost, and %s may have a catalog from after their state, with exports or facts that they lack. "+
		"Let every other node run, and then it. If it is still refused, use `bunraku stores accept %s`", node, restoredKey)
}

// MarkRestored notes that the stores on a bus are older than the data that the nodes may have seen.
func MarkRestored(ctx context.Context, conn *nats.Conn) error {
	direct, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	js := retryingJetStream{direct}
	checkpoints, err := openCheckpoints[checkpoint](ctx, js)
	if err != nil {
		return err
	}
	rows, err := checkpoints.Snapshot(ctx, "*")
	if err != nil {
		return err
	}
	// A backup saves a store later than its checkpoint, and the store may have been purged in between.
	for _, row := range rows {
		row.Value.Count = 0
		if _, err := checkpoints.Put(ctx, row.Key, row.Value); err != nil {
			return err
		}
	}
	restores, err := openCheckpoints[Restore](ctx, js)
	if err != nil {
		return err
	}
	_, err = restores.Put(ctx, restoredRow, Restore{Time: time.Now().UTC()})
	return err
}

// Restored returns the last restore that no operator has accepted.
func (s *Stores) Restored(ctx context.Context) (Restore, error) {
	restore, _, err := s.restores.Get(ctx, restoredRow)
	return restore, err
}

// SetAhead notes whether a node is being refused a catalog because of a restore.
func (s *Stores) SetAhead(ctx context.Context, node string, isAhead bool) error {
	_, err := s.restores.Update(ctx, restoredRow, func(r *Restore, exists bool) (bool, error) {
		at, wasAhead := slices.BinarySearch(r.Ahead, node)
		switch {
		case exists && isAhead && !wasAhead && len(r.Ahead) < maxNamed:
			r.Ahead = slices.Insert(r.Ahead, at, node)
		case wasAhead && !isAhead:
			r.Ahead = slices.Delete(r.Ahead, at, at+1)
		default:
			return false, nil
		}
		return true, nil
	})
	return err
}

// NotePurged keeps a node that is purged after a restore from being taken for one that the restore forgot.
func (s *Stores) NotePurged(ctx context.Context, node string) error {
	_, err := s.restores.Update(ctx, restoredRow, func(r *Restore, exists bool) (bool, error) {
		r.Ahead = slices.DeleteFunc(r.Ahead, func(ahead string) bool { return ahead == node })
		if !slices.Contains(r.Purged, node) && len(r.Purged) < maxNamed {
			r.Purged = append(r.Purged, node)
		}
		return exists, nil
	})
	return err
}

// MarkEmptied notes that the fleet has nodes but its stores are new, as if they had been restored from a time before any node existed.
func (s *Stores) MarkEmptied(ctx context.Context) error {
	return s.restores.Create(ctx, restoredRow, Restore{Time: time.Now().UTC()})
}
