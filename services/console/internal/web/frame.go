package web

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/services/console/internal/live"
)

// silenceGrace is how long a run is taken to be under way on the strength of its own events alone. That covers the time
// that its agent's heartbeat takes to reach the list of nodes.
const silenceGrace = 30 * time.Second

// frame holds everything that the Live page or a job's page shows: the stored record, and the live events of the runs that the record does
// not have yet. So it does not matter when, or at which instance, the page was opened.
type frame struct {
	Job *jobView `json:"job,omitempty"`
	// Count is how many runs are under way. Running has the runs that began first.
	Count    int           `json:"count"`
	Running  []live.Run    `json:"running"`
	Finished page[pastRun] `json:"finished"`
	Changes  []live.Change `json:"changes"`
	// HasMoreChanges says that Changes was cut short.
	HasMoreChanges bool `json:"has_more_changes,omitempty"`
	// Problem says why the record may be out of date.
	Problem string `json:"problem,omitempty"`
}

// frameOf joins a record and a board by the IDs of their runs.
func frameOf(r request, stored record, board *live.Board, now time.Time) frame {
	var jobID string
	if stored.job != nil {
		jobID = stored.job.JobID
	}
	isOnBoard := map[string]bool{}
	snapshot := board.Snapshot(jobID, now, func(run live.Run) bool {
		isOnBoard[run.Node] = true
		return stored.lacks(run, now)
	})
	// A run has no events while its catalog compiles, and the bus keeps the events of a long run for only some minutes.
	for _, name := range stored.runningNodes() {
		if !isOnBoard[name] {
			snapshot.AddRunning(live.Run{Node: name})
		}
	}
	runs := joinRuns(stored, snapshot)
	changes := joinChanges(stored, snapshot)
	if stored.job == nil {
		runs = runs[:min(len(runs), maxRecentRuns)]
	} else {
		slices.SortStableFunc(runs, func(a, b pastRun) int {
			return failuresFirst(a.Status == events.StatusFailed, b.Status == events.StatusFailed)
		})
		slices.SortStableFunc(changes, func(a, b live.Change) int {
			return failuresFirst(a.Outcome == events.OutcomeFailed, b.Outcome == events.OutcomeFailed)
		})
	}
	return frame{
		Job:            viewJob(stored, events.NodeState(r.FormValue("all"))),
		Count:          snapshot.Count,
		Running:        snapshot.Running,
		Finished:       pageOf(r, "offset", runs),
		Changes:        changes[:min(len(changes), maxChangesShown)],
		HasMoreChanges: len(changes) > maxChangesShown,
	}
}

// runningNodes returns the nodes that the record says are in a run, sorted.
func (stored record) runningNodes() (names []string) {
	if stored.job == nil {
		for name, n := range stored.nodes {
			if n.Running {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		return names
	}
	// A job learns of a run's end a moment after its report is stored.
	hasReported := map[string]bool{}
	for _, run := range stored.runs {
		hasReported[run.Node] = true
	}
	for _, name := range stored.job.Nodes[events.NodeRunning] {
		if !hasReported[name] && !stored.hasGoneOffline(name) {
			names = append(names, name)
		}
	}
	return names
}

// hasGoneOffline reports whether a node that was once seen is now offline.
// It is false for a new node, which may begin a run before its first heartbeat is stored.
func (stored record) hasGoneOffline(name string) bool {
	n := stored.nodes[name]
	return n != nil && !n.Online && !n.LastSeen.IsZero()
}

// lacks reports whether a run on the board should be shown because the record does not have it. It returns false for a run whose agent died
// without finishing it, since the record tells what became of that run.
func (stored record) lacks(run live.Run, now time.Time) bool {
	if stored.isStored[runKey{node: run.Node, runID: run.RunID}] {
		return false
	}
	if run.Result != nil {
		return true
	}
	if stored.job != nil {
		if _, isRunning := slices.BinarySearch(stored.job.Nodes[events.NodeRunning], run.Node); !isRunning {
			return false
		}
	}
	if stored.nodes == nil {
		return true
	}
	// A node that is not listed has been purged.
	n := stored.nodes[run.Node]
	return n != nil && (n.Running || now.Sub(run.Heard) < silenceGrace)
}

// joinRuns returns the finished runs, the newest first.
func joinRuns(stored record, snapshot live.Snapshot) []pastRun {
	var runs []pastRun
	for _, run := range slices.Concat(stored.runs, snapshot.Finished) {
		runs = append(runs, pastRunOf(run))
	}
	slices.SortStableFunc(runs, func(a, b pastRun) int {
		return cmp.Or(b.Finished.Compare(a.Finished), strings.Compare(a.Node, b.Node))
	})
	return runs
}

// joinChanges returns the changes, the newest first. The changes of one run are all from the record, or all from the board.
func joinChanges(stored record, snapshot live.Snapshot) []live.Change {
	changes := []live.Change{}
	isInRecord := map[runKey]bool{}
	for _, c := range slices.Concat(stored.changes, stored.unreported) {
		isInRecord[runKey{node: c.Node, runID: c.RunID}] = true
		changes = append(changes, live.ChangeOf(c.Node, c.RunID, c.Finished, c.Resource))
	}
	for _, c := range snapshot.Changes {
		if !isInRecord[runKey{node: c.Node, runID: c.RunID}] {
			changes = append(changes, c)
		}
	}
	slices.SortStableFunc(changes, newestFirst)
	return changes
}

// newestFirst orders changes. The changes of one stored run share a time, and among them the failures come first.
func newestFirst(a, b live.Change) int {
	return cmp.Or(b.Time.Compare(a.Time), failuresFirst(a.Outcome == events.OutcomeFailed, b.Outcome == events.OutcomeFailed))
}

// failuresFirst compares two things, for a stable sort that moves those which have failed to the front.
func failuresFirst(aFailed, bFailed bool) int {
	switch {
	case aFailed == bFailed:
		return 0
	case aFailed:
		return -1
	default:
		return 1
	}
}
