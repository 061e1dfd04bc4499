package history

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

const record = "record"

func hour(n uint64) time.Time { return time.Date(2026, time.January, 1, int(n), 0, 0, 0, time.UTC) }

// run returns a report with one change. Its place on the record is also its ID, and the hour at which it was stored.
func run(place uint64) Entry {
	var e Entry
	e.Type, e.Node, e.RunID = events.TypeReportStored, "web1", strconv.FormatUint(place, 10)
	e.Place, e.Stored = place, hour(place)
	e.Report = &events.Report{
		Started:     e.Stored,
		RunFinished: events.RunFinished{Status: events.StatusChanged},
		Resources:   []events.Resource{{Type: "File", Title: "/etc/motd", Outcome: events.OutcomeChanged}},
	}
	return e
}

func open(t *testing.T, path string) *History {
	t.Helper()
	h, err := Open(t.Context(), path)
	bustest.Check(t, err)
	t.Cleanup(func() { bustest.Check(t, h.Close()) })
	return h
}

// filled returns a new history with the runs at places 1, 2 and 3.
func filled(t *testing.T) *History {
	t.Helper()
	h := open(t, filepath.Join(t.TempDir(), "history.db"))
	bustest.Check(t, h.Add(t.Context(), record, []Entry{run(1), run(2), run(3)}))
	return h
}

// wantRuns checks that these runs, newest first, and their changes are all that is listed.
func wantRuns(t *testing.T, h *History, want ...string) {
	t.Helper()
	runs, err := h.Runs(t.Context(), api.HistoryQuery{})
	bustest.Check(t, err)
	changes, err := h.Changes(t.Context(), api.HistoryQuery{})
	bustest.Check(t, err)
	var ofRuns, ofChanges []string
	for _, r := range runs {
		ofRuns = append(ofRuns, r.RunID)
	}
	for _, change := range changes {
		ofChanges = append(ofChanges, change.RunID)
	}
	if !slices.Equal(ofRuns, want) || !slices.Equal(ofChanges, want) {
		t.Errorf("the history has the runs %q and changes of %q, want %q", ofRuns, ofChanges, want)
	}
}

func wantPlace(t *testing.T, h *History, name string, end, want uint64) {
	t.Helper()
	if place, err := h.Place(t.Context(), name, end); err != nil || place != want {
		t.Errorf("%s, ending at %d, is read up to %d (error %v), want %d", name, end, place, err, want)
	}
}

func TestRunsAndThePlaceOutlastAKilledProcess(t *testing.T) {
	live := filled(t)
	// A copy of the open files is what a kill leaves.
	path := filepath.Join(t.TempDir(), "history.db")
	for _, suffix := range []string{"", "-wal"} {
		data, err := os.ReadFile(live.path + suffix)
		bustest.Check(t, err)
		bustest.Check(t, os.WriteFile(path+suffix, data, 0o600))
	}
	h := open(t, path)
	wantRuns(t, h, "3", "2", "1")
	wantPlace(t, h, record, 3, 3)
}

func TestALogCutShortLosesTheLastRunTogetherWithItsPlace(t *testing.T) {
	live := filled(t)
	bustest.Check(t, live.Add(t.Context(), record, []Entry{run(4)}))
	path := filepath.Join(t.TempDir(), "history.db")
	for suffix, lost := range map[string]int{"": 0, "-wal": 100} {
		data, err := os.ReadFile(live.path + suffix)
		bustest.Check(t, err)
		bustest.Check(t, os.WriteFile(path+suffix, data[:len(data)-lost], 0o600))
	}
	h := open(t, path)
	wantRuns(t, h, "3", "2", "1")
	wantPlace(t, h, record, 4, 3)
}

func TestRedeliveryChangesNothing(t *testing.T) {
	h := filled(t)
	bustest.Check(t, h.Add(t.Context(), record, []Entry{run(1), run(2), run(2)}))
	wantRuns(t, h, "3", "2", "1")
	wantPlace(t, h, record, 3, 3)
	counts, err := h.Counts(t.Context(), api.HistoryQuery{})
	bustest.Check(t, err)
	total := 0
	for _, count := range counts {
		total += count.Changed
	}
	if total != 3 {
		t.Errorf("%d runs are counted, want 3", total)
	}
}

func TestABatchThatFailsHalfwayIsLeftToBeReadAgain(t *testing.T) {
	h := filled(t)
	unwritable := run(5)
	unwritable.Report.Seconds = math.NaN()
	if h.Add(t.Context(), record, []Entry{run(4), unwritable}) == nil {
		t.Fatal("a report that JSON cannot hold was added")
	}
	wantRuns(t, h, "3", "2", "1")
	wantPlace(t, h, record, 5, 3)
}

func TestARestoredOrOtherRecordIsReadFromItsStart(t *testing.T) {
	h := filled(t)
	wantPlace(t, h, "other", 3, 0)
	wantPlace(t, h, record, 2, 0)
	// The record may grow past the old place before anything is added.
	wantPlace(t, h, record, 9, 0)
	wantRuns(t, h, "3", "2", "1")
}

func TestPruneAndShrinkDropOnlyTheOldest(t *testing.T) {
	h := filled(t)
	bustest.Check(t, h.Prune(t.Context(), hour(2)))
	wantRuns(t, h, "3", "2")
	bustest.Check(t, h.Shrink(t.Context(), math.MaxInt64))
	wantRuns(t, h, "3", "2")
	bustest.Check(t, h.Shrink(t.Context(), 1))
	wantRuns(t, h, "3")
	wantPlace(t, h, record, 3, 3)
}

func TestAFileThatCannotBeReadIsNamedAndLeftAsItIs(t *testing.T) {
	h := filled(t)
	bustest.Check(t, h.Close())
	whole, err := os.ReadFile(h.path)
	bustest.Check(t, err)
	// SQLite's header has the user's version in the four bytes from offset 60.
	later := bytes.Clone(whole)
	later[63] = formatVersion + 1

	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"truncated":      {whole[:len(whole)/2], "the history is damaged"},
		"overwritten":    {bytes.Repeat([]byte("x"), len(whole)), "the history is damaged"},
		"a later format": {later, "upgrade it"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "history.db")
			bustest.Check(t, os.WriteFile(path, c.content, 0o600))
			_, err := Open(t.Context(), path)
			if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), path) {
				t.Errorf("Open returned %v, want the path and %q", err, c.want)
			}
			if after, err := os.ReadFile(path); err != nil || !bytes.Equal(after, c.content) {
				t.Errorf("the file was changed (error %v)", err)
			}
		})
	}
}
