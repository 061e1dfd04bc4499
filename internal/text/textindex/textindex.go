// Package textindex finds texts in a list that only grows.
//
// A compile makes hundreds of ordered hashes and scopes, and asks most of them
// little. An index holds no texts and no pointers, so it costs a fraction of a
// Go map to make, to copy and to collect.
package textindex

import (
	"hash/maphash"
	"iter"
	"math/bits"
	"slices"
)

// The seed is secret, so that nobody can choose texts that collide.
var seed = maphash.MakeSeed()

// Index is an open-addressed hash table that is at most half full.
type Index struct {
	slots []slot
	count uint32
}

// slot holds a position plus one, or zero if it is free.
type slot struct{ hash, ordinal uint32 }

// New returns an empty index with room for a number of texts.
func New(capacity int) *Index {
	return &Index{slots: make([]slot, 2<<bits.Len(uint(capacity)))}
}

// Add notes the text at the next position. The first is 0.
func (x *Index) Add(text string) {
	x.count++
	if 2*int(x.count) > len(x.slots) {
		old := x.slots
		x.slots = make([]slot, 2*len(old))
		for _, s := range old {
			if s.ordinal != 0 {
				x.place(s)
			}
		}
	}
	x.place(slot{hashOf(text), x.count})
}

func hashOf(text string) uint32 { return uint32(maphash.String(seed, text)) }

func (x *Index) wrap(i uint32) uint32 { return i & uint32(len(x.slots)-1) }

func (x *Index) place(s slot) {
	i := x.wrap(s.hash)
	for x.slots[i].ordinal != 0 {
		i = x.wrap(i + 1)
	}
	x.slots[i] = s
}

// Candidates yields each position that holds the text, and rarely one that does not.
func (x *Index) Candidates(text string) iter.Seq[int] {
	return func(yield func(int) bool) {
		hash := hashOf(text)
		for i := x.wrap(hash); x.slots[i].ordinal != 0; i = x.wrap(i + 1) {
			if s := x.slots[i]; s.hash == hash && !yield(int(s.ordinal-1)) {
				return
			}
		}
	}
}

// Clone returns a copy, or nil for nil.
func (x *Index) Clone() *Index {
	if x == nil {
		return nil
	}
	return &Index{slices.Clone(x.slots), x.count}
}
