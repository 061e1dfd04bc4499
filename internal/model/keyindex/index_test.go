package keyindex

import (
	"slices"
	"strconv"
	"testing"
)

func TestEveryKeyIsFoundAsTheIndexGrows(t *testing.T) {
	for _, capacity := range []int{0, 1, 17, 64} {
		index := New(capacity)
		const count = 5000
		for position := range count {
			index.Add(strconv.Itoa(position), position)
			// A search for a missing key ends only if a slot is free.
			if found := slices.Collect(index.Candidates("missing")); len(found) > 1 {
				t.Fatalf("a missing key has the candidates %v", found)
			}
		}
		for position := range count {
			if found := slices.Collect(index.Candidates(strconv.Itoa(position))); !slices.Contains(found, position) {
				t.Fatalf("the key at %d has the candidates %v", position, found)
			}
		}
	}
}

func TestEntriesWithOneHashAreAllCandidates(t *testing.T) {
	index := New(1)
	for position := range 3 {
		index.Add("same", position)
	}
	if found := slices.Sorted(index.Candidates("same")); !slices.Equal(found, []int{0, 1, 2}) {
		t.Errorf("got %v", found)
	}
}

func TestACloneIsApartFromItsOriginal(t *testing.T) {
	original := New(8)
	original.Add("shared", 0)
	clone := original.Clone()
	clone.Add("shared", 1)
	if found := slices.Collect(original.Candidates("shared")); !slices.Equal(found, []int{0}) {
		t.Errorf("the original has %v", found)
	}
	if found := slices.Sorted(clone.Candidates("shared")); !slices.Equal(found, []int{0, 1}) {
		t.Errorf("the clone has %v", found)
	}
}
