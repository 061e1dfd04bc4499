package backupindex

import (
	"slices"
	"time"
)

// entryCost is how many bytes an entry is charged in addition to its content, so that the limit on size bounds the index too.
const entryCost = 512

// Retention limits a bucket. A zero field sets no limit.
//
// A path's latest backup is exempt from MaxAge, but not from MaxSize. To get under MaxSize, backups are removed from
// the node that holds the most. A path's latest backup is removed only once that node has no earlier backup of any path left.
type Retention struct {
	MaxAge time.Duration
	// MaxVersions is for each path of each node.
	MaxVersions int
	// MaxSize is in bytes, and counts each content once.
	MaxSize int64
}

// NodeRetention returns the default limits of a node's bucket.
func NodeRetention() Retention {
	return Retention{MaxAge: 30 * 24 * time.Hour, MaxVersions: 20, MaxSize: 1 << 30}
}

// ServerRetention returns the default limits of the server's bucket.
func ServerRetention() Retention {
	return Retention{MaxAge: 90 * 24 * time.Hour, MaxVersions: 20, MaxSize: 10 << 30}
}

// Pruning sums up the backups that were removed from a bucket, or that would be removed.
type Pruning struct {
	Removed []Entry `json:"removed"`
	// Bytes is the size of the content that no backup needs any more.
	Bytes int64 `json:"bytes"`
}

// Expired reports for each entry whether it must be pruned. The entries must be oldest first. If pinned is not nil, the entries
// for which it returns true are always kept.
func (r Retention) Expired(entries []Entry, now time.Time, pinned func(Entry) bool) []bool {
	// Entries without content are counted apart, so that they never push a backup out.
	type history struct {
		node, path string
		hasContent bool
	}
	expired := make([]bool, len(entries))
	latest := make([]bool, len(entries))
	newer := map[history]int{}
	mayGo := func(e Entry) bool { return pinned == nil || !pinned(e) }
	for i, e := range slices.Backward(entries) {
		if e.IsGap() {
			// [Remains] limits the number of these notes.
			continue
		}
		of := history{node: e.Node, path: e.File(), hasContent: e.SHA256 != ""}
		latest[i] = newer[of] == 0 && e.Omitted == ""
		tooOld := r.MaxAge > 0 && now.Sub(e.Time) > r.MaxAge && !latest[i]
		tooMany := r.MaxVersions > 0 && newer[of] >= r.MaxVersions
		newer[of]++
		expired[i] = (tooOld || tooMany) && mayGo(e)
	}
	if r.MaxSize <= 0 {
		return expired
	}

	shares := newShares()
	// The latest backups are added last, so that they are the last to be pruned.
	for _, isLatest := range []bool{false, true} {
		for i, e := range entries {
			if !expired[i] && !e.IsGap() && latest[i] == isLatest {
				shares.add(e, i, mayGo(e))
			}
		}
	}
	for _, i := range shares.shrinkTo(r.MaxSize, entries) {
		expired[i] = true
	}
	return expired
}

// Tally sums up the removal of the expired entries, and returns the digests that only those entries named.
func Tally(entries []Entry, expired []bool) (pruning Pruning, unused []string) {
	counted := map[string]bool{}
	for i, e := range entries {
		counted[e.SHA256] = counted[e.SHA256] || !expired[i]
	}
	pruning.Removed = []Entry{}
	for i, e := range entries {
		if !expired[i] || e.SHA256 == "" {
			continue
		}
		pruning.Removed = append(pruning.Removed, e)
		if !counted[e.SHA256] {
			counted[e.SHA256] = true
			unused = append(unused, e.SHA256)
			pruning.Bytes += e.Size
		}
	}
	return pruning, unused
}
