package backupindex

import (
	"slices"
	"time"
)

// The content that a path had at some time is in its first entry at or after that time. If pruning simply removed that entry,
// the next one would be mistaken for it. So pruning leaves a note, an entry with no content, at the end of each gap.

// These are the values of [Entry.Omitted] for such a note.
const (
	// Pruned marks a note that stands for a pruned entry, and for any pruned entries just before it.
	Pruned = "its backup has been pruned"
	// Forgotten marks a note which says that, up to its time, some paths of the node have lost all their entries and notes.
	Forgotten = "the bucket has pruned too much of that time to tell"
)

// neverReceived is the [Entry.Omitted] of an entry that is known only from the [Entry.Previous] of the next.
const neverReceived = "its backup has been pruned, or never left the node"

// mostLoneNotes bounds, for each node, the notes of paths that have no other entry left.
const mostLoneNotes = 10_000

// IsGap reports whether the entry is only a note that stands for pruned entries.
func (e Entry) IsGap() bool { return e.Omitted == Pruned || e.Omitted == Forgotten }

// AsGap returns the note that takes the entry's place when it is pruned.
func (e Entry) AsGap() Entry {
	if !e.IsGap() {
		e.SHA256 = ""
		e.Size = 0
		e.Access = nil
		e.Directory = false
		e.Omitted = Pruned
	}
	return e
}

// AsOf must be called on a path's first known entry at or after a time. It returns that entry, or a note if an earlier entry at
// or after that time is known to be missing.
func (e Entry) AsOf(at time.Time) Entry {
	if e.Previous.IsZero() || e.Previous.Before(at) || e.Previous.After(e.Time) || e.IsGap() {
		return e
	}
	return Entry{Node: e.Node, Path: e.Path, RawPath: e.RawPath, Time: e.Previous, Omitted: neverReceived}
}

// Remains returns what is left of each entry once the expired ones are pruned: the entry itself, a note, or nil. The entries
// must be oldest first.
func Remains(entries []Entry, expired []bool) []*Entry {
	type history struct{ node, path string }
	remains := make([]*Entry, len(entries))
	hasEntries := map[history]bool{}
	inGap := map[history]bool{}
	for i, e := range slices.Backward(entries) {
		of := history{node: e.Node, path: e.File()}
		switch {
		case e.Omitted == Forgotten:
			remains[i] = &e
		case !expired[i] && !e.IsGap():
			remains[i] = &e
			hasEntries[of] = true
			inGap[of] = false
		case !inGap[of]:
			remains[i] = new(e.AsGap())
			inGap[of] = true
		}
	}
	// A node that has too many lone notes keeps its newest, and one Forgotten note in place of all the older ones.
	loneNotes := map[string]int{}
	hasForgotten := map[string]bool{}
	for i, e := range slices.Backward(remains) {
		if e == nil || e.Omitted != Forgotten && hasEntries[history{node: e.Node, path: e.File()}] {
			continue
		}
		loneNotes[e.Node]++
		if hasForgotten[e.Node] {
			remains[i] = nil
		} else if e.Omitted == Forgotten || loneNotes[e.Node] > mostLoneNotes {
			e.Omitted = Forgotten
			hasForgotten[e.Node] = true
		}
	}
	return remains
}
