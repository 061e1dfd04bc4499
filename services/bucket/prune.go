package bucket

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
)

// Pruning never removes content that a backup or a lease names, although it takes no lock and trusts no clock.
//
// An upload has three steps. (1) Write the row as a claim, which names the content and its chunks. (2) Write all of
// the content, even if it is there already. (3) Settle the claim by compare-and-swap, if it is still there. Only
// settled rows are shown to anyone.
//
// A garbage collection also has three steps. (A) Note what content exists. (B) Read all rows, claims included. (C) Remove the content that
// no row names, but only the copies that (A) noted: in JetStream up to a revision, and in the folder by a file name that no later copy has.
//
// Take any settled row and any collection. If (1) came before (B) began, then (B) sees the row, and (C) spares the content that the row
// names. Otherwise (2) came after (A), and (C) cannot touch the copy that (2) wrote.
//
// An upload that dies leaves a claim, which is removed after an hour. If the upload was only slow, its step (3) fails
// and its caller tries again. A collection that dies leaves content for the next one. Rows are removed before (A),
// each only at the revision that was read.

const (
	pruneInterval = time.Hour
	// abandonedAfter is much longer than any call, so an upload this old will never be finished.
	abandonedAfter = time.Hour
)

var errClaimLost = errors.New("the content took so long to store that it was given up")

// claim marks a row whose content is still being written. A settled row has the zero claim.
type claim struct {
	ID     string    `json:"claim,omitempty"`
	Since  time.Time `json:"claimed,omitzero"`
	Chunks []string  `json:"chunks,omitempty"`
}

func (c claim) pending() bool   { return c.ID != "" }
func (c claim) abandoned() bool { return c.pending() && time.Since(c.Since) > abandonedAfter }

// join returns a fresh claim. It keeps the ID of any pending one, so that two uploads of the same content do not fail
// each other.
func (c claim) join(chunks []string) claim {
	if !c.pending() {
		c.ID = uuid.NewString()
	}
	return claim{ID: c.ID, Since: time.Now().UTC(), Chunks: chunks}
}

// settle ends the claim that an upload began with. It fails if the row has been removed since.
func (c *claim) settle(begun claim, exists bool) error {
	isReplaced := c.pending() && c.ID != begun.ID
	if !exists || isReplaced {
		return errClaimLost
	}
	*c = claim{}
	return nil
}

// keepPruned prunes at intervals until ctx ends. Every instance does so, and a random delay makes it rare for two to
// prune at once.
func (s *Service) keepPruned(ctx context.Context) {
	for wait := time.Minute; ; wait = pruneInterval {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait + rand.N(wait/2)):
		}
		if _, err := s.prune(ctx, "", api.PruneRequest{}); err != nil && ctx.Err() == nil {
			s.bus.Log.Warn().Err(err).Msg("could not prune the bucket; it is tried again later")
		}
	}
}

// prune removes the backups and leases that have expired, and then the content that nothing names any more.
func (s *Service) prune(ctx context.Context, _ string, request api.PruneRequest) (backupindex.Pruning, error) {
	rows, err := s.backups.Snapshot(ctx, ">")
	if err != nil {
		return backupindex.Pruning{}, err
	}
	var toRemove []store.Row[backupRow]
	for _, row := range rows {
		if row.Value.abandoned() {
			toRemove = append(toRemove, row)
		}
	}
	rows = storedBackups(rows)
	entries := make([]backupindex.Entry, len(rows))
	for i, row := range rows {
		entries[i] = row.Value.Entry
	}
	expired := s.cfg.Retention.Expired(entries, time.Now(), nil)
	pruning, _ := backupindex.Tally(entries, expired)
	if request.Noop {
		return pruning, nil
	}
	// A gap in a file's history keeps one row as a note of how many backups were pruned there. The notes are written
	// before any row is removed, so that no gap is ever without one.
	for i, remains := range backupindex.Remains(entries, expired) {
		row := rows[i]
		if remains == nil {
			toRemove = append(toRemove, row)
		} else if remains.Omitted != row.Value.Omitted {
			// A row that has changed meanwhile is another instance's note, or a fresh backup.
			if _, err := s.backups.Swap(ctx, row.Key, backupRow{Entry: *remains}, row.Revision); err != nil {
				return pruning, err
			}
		}
	}
	backupsErr := s.backups.Purge(ctx, toRemove)
	leasesErr := s.expireLeases(ctx)
	if err := errors.Join(backupsErr, leasesErr); err != nil {
		return pruning, err
	}
	if len(pruning.Removed) > 0 {
		s.bus.Log.Info().Int("backups", len(pruning.Removed)).Int64("bytes", pruning.Bytes).Msg("pruned the bucket")
	}
	finish, err := s.beginCollection(ctx)
	if err != nil {
		return pruning, err
	}
	return pruning, finish()
}

func (s *Service) expireLeases(ctx context.Context) error {
	rows, err := s.leases.Snapshot(ctx, ">")
	if err != nil {
		return err
	}
	isKept := func(r store.Row[lease]) bool {
		if r.Value.pending() {
			return !r.Value.abandoned()
		}
		return time.Since(r.Value.Used) <= s.cfg.ModuleFileAge
	}
	expired := slices.DeleteFunc(rows, isKept)
	return s.leases.Purge(ctx, expired)
}

// beginCollection does steps (A) and (B) of the comment at the top of this file, and returns step (C).
func (s *Service) beginCollection(ctx context.Context) (finish func() error, err error) {
	collection, err := s.content.BeginCollection(ctx, s.bus.JetStream)
	if err != nil {
		return nil, err
	}
	copies := s.large.allCopies()
	backups, err := s.backups.Snapshot(ctx, ">")
	if err != nil {
		return nil, err
	}
	leases, err := s.leases.Snapshot(ctx, ">")
	if err != nil {
		return nil, err
	}
	contents := map[string]bool{}
	chunks := map[string]bool{}
	want := func(digest string, c claim) {
		contents[digest] = true
		for _, chunk := range c.Chunks {
			chunks[chunk] = true
		}
	}
	for _, row := range backups {
		want(row.Value.SHA256, row.Value.claim)
	}
	for _, row := range leases {
		want(row.Key, row.Value.claim)
	}
	return func() error {
		err := collection.Finish(ctx, contents, chunks)
		for digest, paths := range copies {
			if !contents[digest] {
				err = errors.Join(err, s.large.remove(digest, paths))
			}
		}
		return err
	}, nil
}
