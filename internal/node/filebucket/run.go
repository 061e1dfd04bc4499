package filebucket

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Run makes the backups of one run. It is a [resource.BackupLedger], and touches the disk only when it has something to keep.
type Run struct {
	bucket   Bucket
	node, id string

	mu sync.Mutex
	// created has a key for each path that the run has changed, and says whether the run made it.
	created map[string]bool
	written []Bucket
	// latest holds the time of each path's last entry. It is read from the index when first needed.
	latest map[string]time.Time
}

// Begin starts the backups of a run. With no ID, it makes one up.
func (b Bucket) Begin(node, id string) *Run {
	return &Run{bucket: b, node: node, id: cmp.Or(id, uuid.NewString()), created: map[string]bool{}}
}

// ID returns the run's ID.
func (r *Run) ID() string { return r.id }

// Wrote reports whether the run has added to a bucket, or tried to.
func (r *Run) Wrote() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.written) > 0
}

// newEntry starts the entry for a backup of a path, and notes that the run writes to that bucket.
func (r *Run) newEntry(in Bucket, path string, access *resource.FileAccess) backupindex.Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.written, in) {
		r.written = append(r.written, in)
	}
	entry := backupindex.Entry{Node: r.node, Time: time.Now().UTC(), RunID: r.id, Access: (*backupindex.Access)(access)}
	entry.Created, entry.Interim = r.created[path]
	entry.Path, entry.RawPath = backupindex.SplitPath(path)
	if in == r.bucket {
		if r.latest == nil {
			r.latest = r.bucket.latestTimes()
		}
		entry.Previous = r.latest[path]
	}
	return entry
}

// noteIndexed remembers the time of an entry that is now in the run's own bucket.
func (r *Run) noteIndexed(entry backupindex.Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest[entry.File()] = entry.Time
}

// noteChanged remembers that the run has changed a path, and whether its first change created the path.
func (r *Run) noteChanged(path string, created bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.created[path]; !known {
		r.created[path] = created
	}
}

// Store implements [resource.BackupSink].
func (r *Run) Store(ctx context.Context, old resource.Backup) (string, error) {
	entry, err := r.Keep(ctx, old)
	return entry.SHA256, err
}

// Keep is Store for a caller that needs the entry.
func (r *Run) Keep(ctx context.Context, old resource.Backup) (backupindex.Entry, error) {
	in := cmp.Or(Bucket(old.Dir), r.bucket)
	entry := r.newEntry(in, old.Path, old.Access)
	entry.Secret = old.Secret
	entry, err := in.Add(ctx, entry, old.Content)
	if err != nil {
		return backupindex.Entry{}, err
	}
	if in != r.bucket {
		r.Omit(ctx, resource.Omission{Path: old.Path, Reason: "its backup is in the bucket " + old.Dir})
	} else {
		r.noteIndexed(entry)
	}
	const created = false
	r.noteChanged(old.Path, created)
	return entry, nil
}

// Omit implements [resource.BackupLedger].
func (r *Run) Omit(ctx context.Context, o resource.Omission) {
	if !o.Absent {
		entry := r.newEntry(r.bucket, o.Path, o.Directory)
		entry.Omitted = o.Reason
		entry.Directory = o.Directory != nil
		// No content is at stake, so a failure to write this note does not stop the change.
		_ = r.bucket.locked(ctx, func() error { return r.bucket.appendEntry(entry) })
		r.noteIndexed(entry)
	}
	r.noteChanged(o.Path, o.Absent)
}

// Prune applies limits to the buckets that the run wrote to. It keeps the run's own backups, and the backups for which pinned returns true.
func (r *Run) Prune(ctx context.Context, limits backupindex.Retention, pinned func(backupindex.Entry) bool) (failures error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, b := range r.written {
		isKept := func(e backupindex.Entry) bool { return e.RunID == r.id || pinned(e) }
		const noop = false
		pruning, err := b.Prune(ctx, limits, isKept, noop)
		if err == nil && len(pruning.Removed) > 0 && b == r.bucket {
			err = b.Sweep(ctx, limits.MaxAge)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}
