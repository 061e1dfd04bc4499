package live

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
)

const (
	// The most that one [Snapshot] holds of each kind.
	maxRunning, maxFinished, maxChanges = 50, 20, 30
	// maxKept is how many changes the board remembers, for the snapshots of one job.
	maxKept = 2000
	maxText = 300
	// maxIdle is how long after its last event a run is taken to be over.
	maxIdle = time.Hour
)

// Run is how far one run has come.
type Run struct {
	Node    string    `json:"node"`
	RunID   string    `json:"run_id"`
	Noop    bool      `json:"noop"`
	Started time.Time `json:"started"`
	// Planned is zero if the run's start was missed.
	Planned int           `json:"planned"`
	Counts  events.Counts `json:"counts"`
	// Doing is the resource that was last heard of, and Output its last line.
	Doing  string `json:"doing,omitempty"`
	Output string `json:"output,omitempty"`
	// Status, Finished and Seconds are set once it is over.
	Status   events.Status `json:"status,omitempty"`
	Cached   bool          `json:"cached,omitempty"`
	Finished time.Time     `json:"finished,omitzero"`
	Seconds  float64       `json:"seconds,omitempty"`

	jobID     string
	lastEvent time.Time
}

// Change is a resource that a run changed, refreshed or failed on.
type Change struct {
	Node    string         `json:"node"`
	Time    time.Time      `json:"time"`
	Ref     string         `json:"ref"`
	Outcome events.Outcome `json:"outcome"`
	Noop    bool           `json:"noop"`
	Message string         `json:"message"`

	jobID string
}

// Snapshot is what a browser is sent. Its size does not grow with the fleet's.
type Snapshot struct {
	// Count is how many runs are under way. Running has those that began first.
	Count   int   `json:"count"`
	Running []Run `json:"running"`
	// Finished and Changes have the newest first.
	Finished []Run    `json:"finished"`
	Changes  []Change `json:"changes"`
}

// Board holds each node's latest run. It is safe for concurrent use.
type Board struct {
	mu      sync.Mutex
	runs    map[string]*Run
	changes []Change
}

// note updates the board with one event of a run's progress.
func (b *Board) note(e events.Event, now time.Time) {
	payload, err := e.Payload()
	if err != nil || !isValid(e) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch p := payload.(type) {
	case events.RunStarted:
		r := b.run(e, now)
		r.Planned = p.Total
		r.Noop = p.Noop
	case events.ResourceStarted:
		r := b.run(e, now)
		r.Doing = clip(p.Type + "[" + p.Title + "]")
		r.Output = ""
	case events.ResourceOutput:
		b.run(e, now).Output = clip(p.Text)
	case events.Resource:
		if r := b.run(e, now); r.Status == "" {
			r.Counts.Add(p)
			r.Doing = clip(p.Ref())
			r.Output = ""
		}
		b.noteChange(e, p, now)
	case events.RunFinished:
		r := b.run(e, now)
		r.Status = cmp.Or(clip(p.Status), events.StatusFailed)
		r.Noop = p.Noop
		r.Counts = p.Counts
		r.Seconds = p.Seconds
		r.Finished = now
		r.Cached = p.Cached
		r.Doing = ""
		r.Output = ""
	}
}

// isValid checks an event, which no service has done, since progress comes straight from a node. A single time that
// cannot be encoded would make every snapshot fail for every browser.
func isValid(e events.Event) bool {
	_, err := e.Time.MarshalText()
	return err == nil && api.Run{RunID: e.RunID, JobID: e.JobID}.Check() == nil
}

// run returns the run that an event belongs to. For a late event of a node's earlier run, it returns a run that is not
// on the board.
func (b *Board) run(e events.Event, now time.Time) *Run {
	r := b.runs[e.Node]
	if r == nil || r.RunID != e.RunID {
		isLate := r != nil && e.Type != events.TypeRunStarted && e.Time.Before(r.Started)
		r = &Run{Node: e.Node, RunID: e.RunID, Started: e.Time, jobID: e.JobID}
		if !isLate {
			b.runs[e.Node] = r
		}
	}
	r.lastEvent = now
	return r
}

func (b *Board) noteChange(e events.Event, r events.Resource, now time.Time) {
	if r.Outcome == events.OutcomeUnchanged || r.Outcome == events.OutcomeSkipped {
		return
	}
	message := r.Message
	if message == "" && len(r.Changes) > 0 {
		message = r.Changes[0].Message
	}
	if e.Time.Before(now) {
		now = e.Time
	}
	if len(b.changes) == 2*maxKept {
		b.changes = slices.Delete(b.changes, 0, maxKept)
	}
	b.changes = append(b.changes, Change{
		Node:    e.Node,
		Time:    now,
		Ref:     clip(r.Ref()),
		Outcome: clip(r.Outcome),
		Noop:    r.Noop,
		Message: clip(message),
		jobID:   e.JobID,
	})
}

func clip[T ~string](text T) T { return T(strings.Clone(bus.ClipTo(string(text), maxText))) }

// Snapshot describes all runs, or those of one job.
func (b *Board) Snapshot(jobID string, now time.Time) Snapshot {
	b.mu.Lock()
	defer b.mu.Unlock()
	var running, finished []*Run
	for node, r := range b.runs {
		switch {
		case now.Sub(r.lastEvent) > maxIdle:
			delete(b.runs, node)
		case jobID != "" && r.jobID != jobID:
		case r.Status == "":
			running = append(running, r)
		default:
			finished = append(finished, r)
		}
	}
	p := Snapshot{
		Count:    len(running),
		Running:  first(maxRunning, running, func(a, b *Run) int { return a.Started.Compare(b.Started) }),
		Finished: first(maxFinished, finished, func(a, b *Run) int { return b.Finished.Compare(a.Finished) }),
		Changes:  []Change{},
	}
	for i := len(b.changes) - 1; i >= 0 && len(p.Changes) < maxChanges; i-- {
		if jobID == "" || b.changes[i].jobID == jobID {
			p.Changes = append(p.Changes, b.changes[i])
		}
	}
	return p
}

// first copies the runs that sort first.
func first(limit int, runs []*Run, order func(a, b *Run) int) []Run {
	slices.SortFunc(runs, func(a, b *Run) int { return cmp.Or(order(a, b), strings.Compare(a.Node, b.Node)) })
	copies := make([]Run, min(limit, len(runs)))
	for i := range copies {
		copies[i] = *runs[i]
	}
	return copies
}
