package textindex

import (
	"slices"
	"strconv"
	"testing"
)

func TestFindsEveryTextAsItGrows(t *testing.T) {
	const texts = 5000
	index := New(0)
	for i := range texts {
		index.Add(strconv.Itoa(i))
	}
	clone := index.Clone()
	clone.Add("only in the clone")
	candidates := 0
	for i := range texts {
		found := slices.Collect(index.Candidates(strconv.Itoa(i)))
		candidates += len(found)
		if !slices.Contains(found, i) {
			t.Fatalf("the candidates for %d are %v", i, found)
		}
	}
	if candidates > 2*texts {
		t.Errorf("%d texts have %d candidates", texts, candidates)
	}
	for x, want := range map[*Index]bool{index: false, clone: true} {
		if got := slices.Contains(slices.Collect(x.Candidates("only in the clone")), texts); got != want {
			t.Errorf("found is %v in an index of %d", got, x.count)
		}
	}
}
