package backupindex

import (
	"slices"
	"time"
)

// entryCost is what an entry counts for beside its content, so that the limit on size bounds the index too.
const entryCost = 512

// Retention limits a bucket. A zero field sets no limit.
//
// A path's latest backup outlives MaxAge, but not MaxSize. That takes from the node that holds
// the most, and takes a path's latest backup only once none of that node's paths has an earlier one left.
type Retention struct {
	MaxAge time.Duration
	// MaxVersions is for each path of each node.
	MaxVersions int
	// MaxSize is in bytes, and counts each content once.
	MaxSize int64
}

// NodeRetention returns the default limits of a node's bucket.
func NodeRetention() Retention { return Retention{30 * 24 * time.Hour, 20, 1 << 30} }

// ServerRetention returns the default limits of the server's bucket.
func ServerRetention() Retention { return Retention{90 * 24 * time.Hour, 20, 10 << 30} }

// Pruning is what was taken from a bucket, or would be.
type Pruning struct {
	Removed []Entry `json:"removed"`
	// Bytes is the size of the content that no backup needs any more.
	Bytes int64 `json:"bytes"`
}

// Expired says of each entry, given oldest first, whether it must go. None goes for which pinned, if given, holds.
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
			continue // [Remains] bounds these.
		}
		of := history{e.Node, e.File(), e.SHA256 != ""}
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

// Tally sums up the removal of the expired entries, and returns the digests that only they named.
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
			counted[e.SHA256], unused = true, append(unused, e.SHA256)
			pruning.Bytes += e.Size
		}
	}
	return pruning, unused
}
