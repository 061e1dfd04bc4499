package filebucket

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
)

// abandonedAfter is how long an incoming copy must lie untouched to count as left by a crash.
const abandonedAfter = time.Hour

// Prune removes the backups that are over the limits, except those for which pinned returns true. With noop it only lists them.
func (b Bucket) Prune(
	ctx context.Context, limits backupindex.Retention, pinned func(backupindex.Entry) bool, noop bool,
) (pruning backupindex.Pruning, err error) {
	prune := func() error {
		entries, err := b.Entries()
		if err != nil {
			return err
		}
		expired := limits.Expired(entries, time.Now(), pinned)
		var unused []string
		pruning, unused = backupindex.Tally(entries, expired)
		if noop || !slices.Contains(expired, true) {
			return nil
		}
		index, err := encodeEntries(survivors(entries, expired)...)
		if err != nil {
			return err
		}
		if err := atomicfile.Write(b.path(indexFile), index, 0o600); err != nil {
			return err
		}
		for _, digest := range unused {
			err = errors.Join(err, b.removeContent(digest))
		}
		return errors.Join(err, b.shortenPaths(pruning.Removed))
	}
	// Taking the lock would make the bucket, so it is not taken in noop or if there is no bucket.
	if _, missing := os.Stat(string(b)); noop || missing != nil {
		err = prune()
	} else {
		err = b.locked(ctx, prune)
	}
	return pruning, err
}

// survivors returns the entries of the index after pruning. Besides the note at the end of each gap, it keeps a note for each
// expired entry whose run still has a backup, so that restoring that run can tell that it is incomplete.
func survivors(entries []backupindex.Entry, expired []bool) (kept []backupindex.Entry) {
	restorable := map[string]bool{}
	for i, e := range entries {
		restorable[e.RunID] = restorable[e.RunID] || !expired[i] && e.SHA256 != ""
	}
	for i, remains := range backupindex.Remains(entries, expired) {
		e := entries[i]
		switch {
		case remains != nil && (remains.Omitted != backupindex.Pruned || !restorable[e.RunID]):
			kept = append(kept, *remains)
		case restorable[e.RunID] && e.SHA256 != "":
			kept = append(kept, e.AsGap())
		case restorable[e.RunID]:
			kept = append(kept, e)
		}
	}
	return kept
}

func (b Bucket) removeContent(digest string) error {
	contents, err := b.ContentPath(digest)
	if err != nil {
		return err
	}
	dir := filepath.Dir(contents)
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	for range folderLevels {
		dir = filepath.Dir(dir)
		// This fails for a folder that holds other content, which then stays.
		_ = os.Remove(dir)
	}
	return nil
}

// Sweep removes the leftovers of crashes: unfinished copies, and content that has no entry. Such content may be Puppet's, so
// it stays until it is maxAge old, and for ever if maxAge is zero.
func (b Bucket) Sweep(ctx context.Context, maxAge time.Duration) error {
	if _, err := os.Stat(string(b)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return b.locked(ctx, func() error {
		entries, err := b.Entries()
		if err != nil {
			return err
		}
		indexed := map[string]bool{}
		for _, e := range entries {
			indexed[e.SHA256] = true
		}
		for _, name := range b.olderThan(abandonedAfter, incomingPattern, "."+indexFile+".*") {
			err = errors.Join(err, os.Remove(name))
		}
		if maxAge == 0 {
			return err
		}
		for _, name := range b.olderThan(maxAge, "?/?/?/?/?/?/?/?/*/contents") {
			digest := filepath.Base(filepath.Dir(name))
			if ours, _ := b.ContentPath(digest); ours == name && !indexed[digest] {
				err = errors.Join(err, b.removeContent(digest))
			}
		}
		return err
	})
}

func (b Bucket) olderThan(age time.Duration, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		// Glob fails only for a malformed pattern.
		names, _ := fs.Glob(os.DirFS(string(b)), pattern)
		for _, name := range names {
			if info, err := os.Stat(b.path(name)); err == nil && time.Since(info.ModTime()) > age {
				paths = append(paths, b.path(name))
			}
		}
	}
	return paths
}
