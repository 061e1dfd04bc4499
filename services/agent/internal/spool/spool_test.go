package spool_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/model/formatversion"
	"github.com/bunraku-project/bunraku/services/agent/internal/spool"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// add adds items whose first letter gives their kind, and returns what the spool then holds.
func add(t *testing.T, s spool.Spool, texts string) string {
	t.Helper()
	for text := range strings.FieldsSeq(texts) {
		_, err := s.Add(map[byte]spool.Kind{'e': spool.Events, 'b': spool.Backups, 'r': spool.Report}[text[0]], text)
		check(t, err)
	}
	items, err := s.List()
	check(t, err)
	held := make([]string, len(items))
	for i, item := range items {
		check(t, s.Read(item, &held[i]))
	}
	return strings.Join(held, " ")
}

func TestAFullSpoolDropsEventsBeforeReportsAndTheOldestFirst(t *testing.T) {
	const itemSize = int64(len(`{"version":1,"data":"e1"}`))
	for _, s := range []spool.Spool{{Dir: t.TempDir(), MaxItems: 4, MaxBytes: 1 << 20}, {Dir: t.TempDir(), MaxItems: 100, MaxBytes: 4 * itemSize}} {
		for _, step := range [][2]string{
			{"r1 b1 e1 e2", "r1 b1 e1 e2"}, {"r2", "r1 b1 e2 r2"}, {"r3 e3", "r1 b1 r2 r3"}, {"r4", "r1 r2 r3 r4"}, {"r5", "r2 r3 r4 r5"},
		} {
			if got := add(t, s, step[0]); got != step[1] {
				t.Fatalf("after %s it holds %s, want %s", step[0], got, step[1])
			}
		}
		if d := s.Dropped(); d[spool.Events] != 3 || d[spool.Backups] != 1 || d[spool.Report] != 1 {
			t.Errorf("dropped %v", d)
		}
		check(t, s.ForgetDropped())
		if len(s.Dropped()) != 0 {
			t.Error("the count was kept")
		}
	}
}

func TestOnlyTheLastRefusedItemsAreKept(t *testing.T) {
	s := spool.Spool{Dir: t.TempDir(), MaxItems: 100, MaxBytes: 1 << 20}
	add(t, s, strings.Repeat("r ", 20))
	items, err := s.List()
	check(t, err)
	var last string
	for _, item := range items {
		last, err = s.SetAside(item)
		check(t, err)
	}
	kept, err := filepath.Glob(filepath.Join(s.Dir, "refused", "*"))
	check(t, err)
	if len(kept) != 8 || kept[7] != last || add(t, s, "") != "" {
		t.Errorf("kept %v", kept)
	}
}

func TestWhatACrashOrAnotherReleaseLeaves(t *testing.T) {
	s := spool.Spool{Dir: t.TempDir(), MaxItems: 100, MaxBytes: 1 << 20}
	half := filepath.Join(s.Dir, ".00000000000000000001.9.report.123")
	check(t, os.WriteFile(half, []byte("{"), 0o600))
	// Its number is from a clock that was ahead.
	check(t, os.WriteFile(filepath.Join(s.Dir, "09000000000000000000.9.report"), []byte(`{"version":2,"data":[]}`), 0o600))
	_, err := s.Add(spool.Events, "e")
	check(t, errors.Join(err, s.Tidy()))
	items, err := s.List()
	check(t, err)
	if len(items) != 2 || !errors.Is(s.Read(items[0], new(string)), formatversion.ErrNewer) || items[1].Kind != spool.Events {
		t.Errorf("the items are %v", items)
	}
	if _, err := os.Stat(half); err == nil {
		t.Error("the half-written file is still there")
	}
}
