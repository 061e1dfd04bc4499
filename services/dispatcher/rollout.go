package dispatcher

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/events"
)

// job is a run request that has been accepted or refused. It never changes once it has a rollout.
type job struct {
	ID string `json:"id"`
	// Refused is why the request was not accepted, if it was not.
	Refused string `json:"refused,omitempty"`
	// Request has the nodes that the target selected, in the order in which they are to run.
	Request     events.RunRequest `json:"request"`
	RequestedBy string            `json:"requested_by"`
	Accepted    time.Time         `json:"accepted"`
	Expires     time.Time         `json:"expires"`
	// Unknown are the plain names that no node had.
	Unknown []events.UnknownNode `json:"unknown,omitempty"`
	// Comparing says that the nodes have yet to be narrowed to those that have changed.
	Comparing bool `json:"comparing,omitempty"`
	// Found is the result of the comparison. Cancelled is the reason, if an operator cut the comparison short.
	Found     *events.Comparison `json:"found,omitempty"`
	Cancelled string             `json:"cancelled,omitempty"`
}

// rollout is how far a job has come. Its methods hold all the rules of who may run when.
type rollout struct {
	// States has a letter for each of the job's nodes.
	States string `json:"states"`
	// Unannounced is how many of the last nodes have no request on the record yet. They may not start until they do.
	Unannounced int `json:"unannounced,omitempty"`
	// Halted is stopped or cancelled, once no more nodes may start for that reason.
	Halted events.JobState `json:"halted,omitempty"`
	Reason string          `json:"reason,omitempty"`
	// Closed says that the end of the job is on the record.
	Closed bool `json:"closed,omitempty"`
}

// The letters of [rollout.States]. [nodeStates] gives the state that each stands for.
const (
	waiting    = 'w'
	running    = 'r'
	unchanged  = 'u'
	changed    = 'c'
	failed     = 'f'
	noopOnly   = 'h'
	disabled   = 'd'
	held       = 'k'
	duplicate  = 't'
	skipped    = 's'
	unanswered = 'n'
	lost       = 'l'
)

var nodeStates = map[byte]events.NodeState{
	waiting:    events.NodeWaiting,
	running:    events.NodeRunning,
	unchanged:  events.NodeUnchanged,
	changed:    events.NodeChanged,
	failed:     events.NodeFailed,
	noopOnly:   events.NodeNoop,
	disabled:   events.NodeDisabled,
	held:       events.NodeHeld,
	duplicate:  events.NodeDuplicate,
	skipped:    events.NodeSkipped,
	unanswered: events.NodeUnanswered,
	lost:       events.NodeLost,
}

// results are the states that a node may claim for itself.
var results = map[events.NodeState]byte{
	events.NodeUnchanged: unchanged,
	events.NodeChanged:   changed,
	events.NodeFailed:    failed,
	events.NodeDisabled:  disabled,
	events.NodeNoop:      noopOnly,
	events.NodeHeld:      held,
}

func newRollout(j *job) rollout {
	r := rollout{States: strings.Repeat(string(waiting), len(j.Request.Nodes))}
	if j.Cancelled != "" {
		r.halt(events.JobCancelled, j.Cancelled)
	}
	return r
}

// count returns how many nodes are in any of some states.
func count(states string, letters ...byte) (n int) {
	for _, letter := range letters {
		n += strings.Count(states, string(letter))
	}
	return n
}

func (r *rollout) set(node int, letter byte) {
	r.States = r.States[:node] + string(letter) + r.States[node+1:]
}

// freeSlots returns how many more nodes may start now. Only nodes with an index below limit may. The slots go to
// whichever asks first, so that an offline node holds up no other.
func (r rollout) freeSlots(j *job) (free, limit int) {
	request := j.Request
	canaries := r.States[:request.Canary]
	rest := r.States[request.Canary:]
	if count(canaries, waiting, running) > 0 {
		free = count(canaries, waiting)
		limit = len(canaries)
	} else {
		free = count(rest, waiting)
		limit = len(r.States)
		if request.Batch > 0 {
			ended := len(rest) - count(rest, waiting, running, skipped)
			active := count(rest, running)
			// The next batch begins only when every run of this one has ended.
			endedInBatch := ended % request.Batch
			free = min(free, request.Batch-endedInBatch-active)
		}
	}
	if request.Concurrency > 0 {
		free = min(free, request.Concurrency-count(r.States, running))
	}
	return max(free, 0), min(limit, len(r.States)-r.Unannounced)
}

// mayStart reports whether a node that is waiting may begin.
func (r rollout) mayStart(j *job, node int) bool {
	free, limit := r.freeSlots(j)
	return r.States[node] == waiting && free > 0 && node < limit
}

// claim handles a node's request for work. If the node's state is running afterwards, it must run.
func (r *rollout) claim(j *job, node int, now time.Time) {
	r.expire(j, now)
	switch {
	case r.States[node] == running && r.overdue(j, now):
		// Its agent ended during the run, and it is too late to begin again.
		r.set(node, lost)
	case r.mayStart(j, node):
		r.set(node, running)
	}
}

// overdue reports whether no run may begin any more.
func (r rollout) overdue(j *job, now time.Time) bool { return r.Halted != "" || !now.Before(j.Expires) }

// finish notes how a node's run ended, and halts the job if that is one failure too many.
func (r *rollout) finish(j *job, node int, result byte) {
	hasBegun := r.States[node] == running || r.States[node] == lost
	if r.Closed || !hasBegun {
		return
	}
	r.set(node, result)
	isCanary := node < j.Request.Canary
	failures := count(r.States, failed)
	switch {
	case isCanary && result == failed:
		r.halt(events.JobStopped, fmt.Sprintf("the canary %s failed", j.Request.Nodes[node]))
	case isCanary && result == disabled:
		r.halt(events.JobStopped, fmt.Sprintf("the canary %s is disabled", j.Request.Nodes[node]))
	case isCanary && result == noopOnly:
		r.halt(events.JobStopped, fmt.Sprintf("the canary %s is set to noop", j.Request.Nodes[node]))
	case isCanary && result == held:
		r.halt(events.JobStopped, fmt.Sprintf("another job holds the canary %s", j.Request.Nodes[node]))
	case isCanary && result == duplicate:
		r.halt(events.JobStopped, fmt.Sprintf("two agents answer for the canary %s", j.Request.Nodes[node]))
	case j.Request.MaxFailures > 0 && failures >= j.Request.MaxFailures:
		r.halt(events.JobStopped, fmt.Sprintf("the limit of failed nodes, %d, was reached", j.Request.MaxFailures))
	}
}

// withdraw gives a final state to a node that has been purged, and so will neither begin nor finish.
func (r *rollout) withdraw(j *job, node int) {
	var result byte
	switch r.States[node] {
	case waiting:
		result = skipped
	case running:
		result = lost
	default:
		return
	}
	if node < j.Request.Canary {
		r.halt(events.JobStopped, fmt.Sprintf("the canary %s was purged", j.Request.Nodes[node]))
	}
	r.set(node, result)
}

// halt stops a job, and skips the nodes that have not begun. If none is left, only a cancellation has an effect: a run
// whose agent died is then not begun again.
func (r *rollout) halt(state events.JobState, reason string) {
	hasNothingToStop := state == events.JobStopped && count(r.States, waiting) == 0
	if r.Halted != "" || r.ended() || hasNothingToStop {
		return
	}
	r.Halted = state
	r.Reason = reason
	r.States = strings.ReplaceAll(r.States, string(waiting), string(skipped))
}

// expire gives a final state to the nodes that have not begun in time: unanswered if they could have started, and
// otherwise skipped.
func (r *rollout) expire(j *job, now time.Time) {
	if now.Before(j.Expires) || count(r.States, waiting) == 0 {
		return
	}
	free, limit := r.freeSlots(j)
	if free == 0 {
		limit = 0
	}
	couldStart := strings.ReplaceAll(r.States[:limit], string(waiting), string(unanswered))
	others := strings.ReplaceAll(r.States[limit:], string(waiting), string(skipped))
	r.States = couldStart + others
}

func (r rollout) ended() bool { return count(r.States, waiting, running) == 0 }

func (r rollout) state() events.JobState {
	switch {
	case !r.ended():
		return events.JobRunning
	case r.Halted != "":
		return r.Halted
	case count(r.States, failed) > 0:
		return events.JobFailed
	case count(r.States, unchanged, changed) < len(r.States):
		return events.JobIncomplete
	default:
		return events.JobSucceeded
	}
}

func (r rollout) describe(j *job) events.Job {
	described := events.Job{
		JobID:       j.ID,
		State:       r.state(),
		Reason:      r.Reason,
		RequestedBy: j.RequestedBy,
		Noop:        j.Request.Noop,
		Accepted:    j.Accepted,
		Expires:     j.Expires,
		Nodes:       map[events.NodeState][]string{},
		Comparison:  j.Found,
	}
	for i, node := range j.Request.Nodes {
		state := nodeStates[r.States[i]]
		described.Nodes[state] = append(described.Nodes[state], node)
	}
	for _, nodes := range described.Nodes {
		slices.Sort(nodes)
	}
	return described
}

// accepted returns the payload of the job's job.accepted event. It lists no nodes while those are still being compared.
func (j *job) accepted() events.JobAccepted {
	nodes := j.Request.Nodes
	accepted := events.JobAccepted{
		JobID:       j.ID,
		Nodes:       []string{},
		RequestedBy: j.RequestedBy,
		Expires:     j.Expires,
		Comparison:  j.Found,
		Unknown:     j.Unknown,
	}
	if j.Comparing {
		accepted.Comparison = &events.Comparison{Nodes: len(nodes)}
		return accepted
	}
	accepted.Nodes = append(accepted.Nodes, nodes...)
	accepted.Canaries = nodes[:j.Request.Canary]
	slices.Sort(accepted.Nodes)
	return accepted
}
