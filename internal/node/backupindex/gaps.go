package backupindex

import (
	"slices"
	"time"
)

// What a path held at some time is in its first entry from then on. If that entry simply
// vanished, the next would pass for it. So pruning leaves a note at the end of each gap.

// These are the values of [Entry.Omitted] for such a note.
const (
	// Pruned stands for an entry that retention has taken, and for those just before it.
	Pruned = "its backup has been pruned"
	// Forgotten says that up to its time, paths of the node have lost all their entries, and even their notes.
	Forgotten = "the bucket has pruned too much of that time to tell"
)

// neverReceived is the [Entry.Omitted] of an entry that is known only from the [Entry.Previous] of the next.
const neverReceived = "its backup has been pruned, or never left the node"

// mostLoneNotes bounds, for each node, the notes of paths that have no other entry left.
const mostLoneNotes = 10_000

// IsGap reports whether the entry is only the note of what was pruned.
func (e Entry) IsGap() bool { return e.Omitted == Pruned || e.Omitted == Forgotten }

// AsGap returns the note that takes the entry's place when it is pruned.
func (e Entry) AsGap() Entry {
	if !e.IsGap() {
		e.SHA256, e.Size, e.Access, e.Directory, e.Omitted = "", 0, nil, false, Pruned
	}
	return e
}

// AsOf is for a path's first known entry from some time on. It returns that, or else a note of an earlier one that is missing.
func (e Entry) AsOf(at time.Time) Entry {
	if e.Previous.IsZero() || e.Previous.Before(at) || e.Previous.After(e.Time) || e.IsGap() {
		return e
	}
	return Entry{Node: e.Node, Path: e.Path, RawPath: e.RawPath, Time: e.Previous, Omitted: neverReceived}
}

// Remains returns what is left of each entry, given oldest first, once the expired ones have gone: itself, a note, or nil.
func Remains(entries []Entry, expired []bool) []*Entry {
	type history struct{ node, path string }
	remains := make([]*Entry, len(entries))
	hasEntries, inGap := map[history]bool{}, map[history]bool{}
	for i, e := range slices.Backward(entries) {
		of := history{e.Node, e.File()}
		switch {
		case e.Omitted == Forgotten:
			remains[i] = &e
		case !expired[i] && !e.IsGap():
			remains[i], hasEntries[of], inGap[of] = &e, true, false
		case !inGap[of]:
			remains[i], inGap[of] = new(e.AsGap()), true
		}
	}
	loneNotes, hasForgotten := map[string]int{}, map[string]bool{}
	for i, e := range slices.Backward(remains) {
		if e == nil || e.Omitted != Forgotten && hasEntries[history{e.Node, e.File()}] {
			continue
		}
		loneNotes[e.Node]++
		if hasForgotten[e.Node] {
			remains[i] = nil
		} else if e.Omitted == Forgotten || loneNotes[e.Node] > mostLoneNotes {
			e.Omitted, hasForgotten[e.Node] = Forgotten, true
		}
	}
	return remains
}
