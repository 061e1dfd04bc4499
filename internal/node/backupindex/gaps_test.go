package backupindex

import (
	"fmt"
	"testing"
	"time"
)

func TestEachGapKeepsOneNote(t *testing.T) {
	entries := make([]Entry, 6)
	for i := range entries {
		entries[i] = Entry{Path: "/a", SHA256: "sum"}
	}
	got := ""
	for _, e := range Remains(entries, []bool{true, true, false, true, true, true}) {
		switch {
		case e == nil:
			got += "-"
		case e.IsGap():
			got += "n"
		default:
			got += "B"
		}
	}
	if got != "-nB--n" {
		t.Errorf("got %s", got)
	}
}

func TestTheNotesOfVanishedPathsAreBounded(t *testing.T) {
	entries := make([]Entry, mostLoneNotes+3)
	expired := make([]bool, len(entries))
	for i := range entries {
		entries[i] = Entry{Path: fmt.Sprint("/", i), SHA256: "sum", Time: time.Unix(int64(i), 0)}
		expired[i] = true
	}
	remains := Remains(entries, expired)
	if remains[0] != nil || remains[1] != nil || remains[2].Omitted != Forgotten || remains[3].Omitted != Pruned {
		t.Fatalf("got %v", remains[:4])
	}
	if !(Query{Path: "/0", WithGaps: true}).Matches(*remains[2]) {
		t.Error("a forgotten path is not told of")
	}
}
