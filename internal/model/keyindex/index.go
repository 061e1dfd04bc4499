// Package keyindex finds the position of a key in a list of entries that keeps the order of insertion.
//
// A Go map would do, but it holds a second copy of each key. A compile builds and clones thousands of such lists, and this
// index takes a quarter of a map's memory and is cloned in one move.
package keyindex

import (
	"hash/maphash"
	"iter"
	"math/bits"
	"slices"
)

// MaxScanned is the length up to which scanning a list beats keeping an index of it.
const MaxScanned = 16

// seed differs for each process, so that nobody can choose keys which collide. It never changes.
var seed = maphash.MakeSeed()

// Index is a hash table with linear probing. It holds only the hash of each key, so its user compares the keys.
type Index struct {
	// slots has a length that is a power of two, and is never more than half full.
	slots []slot
	used  int
}

type slot struct {
	hash uint32
	// number is the entry's position, counted from 1. It is 0 in a free slot.
	number uint32
}

// New returns an empty index with room for a number of keys.
func New(capacity int) *Index {
	length := 1 << bits.Len(uint(2*max(capacity, 1)-1))
	return &Index{slots: make([]slot, length)}
}

func hashOf(key string) uint32 { return uint32(maphash.String(seed, key)) }

// Add records the position of a new entry.
func (x *Index) Add(key string, position int) {
	if 2*x.used == len(x.slots) {
		x.grow()
	}
	x.insert(slot{hash: hashOf(key), number: uint32(position + 1)})
	x.used++
}

func (x *Index) grow() {
	old := x.slots
	x.slots = make([]slot, 2*len(old))
	for _, s := range old {
		if s.number != 0 {
			x.insert(s)
		}
	}
}

func (x *Index) insert(s slot) {
	mask := uint32(len(x.slots) - 1)
	i := s.hash & mask
	for x.slots[i].number != 0 {
		i = (i + 1) & mask
	}
	x.slots[i] = s
}

// Candidates yields the positions of the entries that may have a key. Nearly always, that is the right entry or none.
func (x *Index) Candidates(key string) iter.Seq[int] {
	return func(yield func(position int) bool) {
		hash := hashOf(key)
		mask := uint32(len(x.slots) - 1)
		for i := hash & mask; x.slots[i].number != 0; i = (i + 1) & mask {
			if x.slots[i].hash == hash && !yield(int(x.slots[i].number)-1) {
				return
			}
		}
	}
}

// Clone returns an index that can be added to by itself. The clone of nil is nil.
func (x *Index) Clone() *Index {
	if x == nil {
		return nil
	}
	return &Index{slots: slices.Clone(x.slots), used: x.used}
}
