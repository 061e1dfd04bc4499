package live

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/fleet/outcomes"
)

const (
	// These are the most that one [Snapshot] holds of each kind.
	maxRunning  = 50
	maxFinished = 20
	maxChanges  = 50
	// maxKept is how many changes the board remembers, for the snapshots of one job.
	maxKept = 2000
	// maxText is how many bytes of a text from a node are kept.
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
	// Heard is the time of its latest event, by the node's clock but never in the future.
	Heard time.Time `json:"-"`
	// Result is set once it is over.
	Result *events.RunFinished `json:"-"`

	jobID     string
	lastEvent time.Time
}

// Change is a resource that a run changed, refreshed or failed on.
type Change struct {
	Node    string         `json:"node"`
	RunID   string         `json:"run_id"`
	Time    time.Time      `json:"time"`
	Ref     string         `json:"ref"`
	Outcome events.Outcome `json:"outcome"`
	// Label is the outcome as the commands name it.
	Label   string `json:"label"`
	Message string `json:"message"`

	jobID string
}

// longDigest matches the digest of a file's content. Its first few digits are enough for a list.
var longDigest = regexp.MustCompile(`(\{\w+\}[0-9a-f]{8})[0-9a-f]{24,}`)

// ChangeOf describes a resource in the same way, whether it comes from a live event or from the history.
func ChangeOf(node, runID string, at time.Time, r events.Resource) Change {
	var messages []string
	for _, change := range r.Changes {
		messages = append(messages, change.Property+": "+change.Message)
	}
	if r.Message != "" {
		messages = append(messages, r.Message)
	}
	message := longDigest.ReplaceAllString(strings.Join(messages, "; "), "$1…")
	return Change{
		Node:    node,
		RunID:   runID,
		Time:    at,
		Ref:     clip(r.Ref()),
		Outcome: clip(r.Outcome),
		Label:   clip(outcomes.OfResource(r.Outcome, r.Noop)),
		Message: clip(message),
	}
}

// Snapshot is a part of a board. Its size does not grow with the fleet's.
type Snapshot struct {
	// Count is how many runs are under way. Running has the runs that began first.
	Count   int
	Running []Run
	// Finished and Changes have the newest first.
	Finished []api.PastRun
	Changes  []Change
}

// AddRunning counts one more run as under way, and lists it if there is room.
func (s *Snapshot) AddRunning(r Run) {
	s.Count++
	if len(s.Running) < maxRunning {
		s.Running = append(s.Running, r)
	}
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
		if r := b.run(e, now); r.Result == nil {
			r.Counts.Add(p)
			r.Doing = clip(p.Ref())
			r.Output = ""
		}
		b.noteChange(e, p, now)
	case events.RunFinished:
		r := b.run(e, now)
		r.Result = &events.RunFinished{
			Status:  cmp.Or(clip(p.Status), events.StatusFailed),
			Noop:    p.Noop,
			Counts:  p.Counts,
			Seconds: p.Seconds,
			Cached:  p.Cached,
		}
		if p.Error != nil {
			r.Result.Error = &events.Problem{Message: clip(p.Error.Message)}
		}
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
	r.Heard = earlier(e.Time, now)
	return r
}

func (b *Board) noteChange(e events.Event, r events.Resource, now time.Time) {
	if r.Outcome == events.OutcomeUnchanged || r.Outcome == events.OutcomeSkipped {
		return
	}
	// Old changes are dropped in bulk, so that the rest are not moved for each new one.
	if len(b.changes) == 2*maxKept {
		b.changes = slices.Delete(b.changes, 0, maxKept)
	}
	change := ChangeOf(e.Node, e.RunID, earlier(e.Time, now), r)
	change.jobID = e.JobID
	b.changes = append(b.changes, change)
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// clip cuts a long text in the middle, since the end of a path or of a message is often what tells it from others.
func clip[T ~string](text T) T {
	if len(text) <= maxText {
		return text
	}
	head := string(text[:maxText/2])
	tail := string(text[len(text)-maxText/2:])
	// A cut may have split a character, whose remains are dropped.
	return T(strings.ToValidUTF8(head+"…"+tail, ""))
}

// Snapshot describes the runs that isShown accepts. With a jobID it has only that job's runs, and only their changes.
// It also drops the runs that have been idle for too long.
func (b *Board) Snapshot(jobID string, now time.Time, isShown func(Run) bool) Snapshot {
	b.mu.Lock()
	defer b.mu.Unlock()
	var running, finished []*Run
	for node, r := range b.runs {
		switch {
		case now.Sub(r.lastEvent) > maxIdle:
			delete(b.runs, node)
		case jobID != "" && r.jobID != jobID:
		// The run is not of this job.
		case !isShown(*r):
			// The caller does not want the run.
		case r.Result == nil:
			running = append(running, r)
		default:
			finished = append(finished, r)
		}
	}
	oldestFirst := func(a, b *Run) int { return a.Started.Compare(b.Started) }
	latestFirst := func(a, b *Run) int { return b.Heard.Compare(a.Heard) }
	snapshot := Snapshot{
		Count:   len(running),
		Running: first(maxRunning, running, oldestFirst),
	}
	for _, r := range first(maxFinished, finished, latestFirst) {
		past := api.PastRun{Node: r.Node, RunID: r.RunID, JobID: r.jobID, Finished: r.Heard, RunFinished: *r.Result}
		snapshot.Finished = append(snapshot.Finished, past)
	}
	for _, c := range slices.Backward(b.changes) {
		if len(snapshot.Changes) == maxChanges {
			break
		}
		r := b.runs[c.Node]
		isOfLatestRun := r != nil && r.RunID == c.RunID
		if jobID == "" || c.jobID == jobID && isOfLatestRun && isShown(*r) {
			snapshot.Changes = append(snapshot.Changes, c)
		}
	}
	return snapshot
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
