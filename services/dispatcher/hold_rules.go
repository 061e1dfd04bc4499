package dispatcher

import (
	"cmp"
	"slices"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/fleet/holds"
)

// This file has the rules of holds. A "hold" keeps new code from the nodes that a job has not reached, even in their scheduled
// runs. It is "settled" once its job has ended, and then lists only the nodes that it still keeps the code from.

const codeChanged = "the code changed while it was open"

// isGuarded reports whether a job keeps its code from the nodes that it has not admitted.
func (j *job) isGuarded() bool {
	request := j.Request
	return !request.Noop && (request.Canary > 0 || request.Batch > 0 || request.MaxFailures > 0)
}

// holdsBack reports whether the job keeps its code from one of its nodes.
func (r rollout) holdsBack(j *job, node int) bool {
	switch r.States[node] {
	case waiting:
		// Once the canaries have passed, a job with no other limit has nothing left to find out.
		canariesPassed := count(r.States[:j.Request.Canary], waiting, running) == 0
		return !canariesPassed || j.Request.Batch > 0 || j.Request.MaxFailures > 0
	case skipped:
		return true
	case disabled, noopOnly, held, duplicate:
		// The job reached the node, but the node did not apply the code. It stays held only if the job was halted.
		return r.Halted != ""
	}
	return false
}

// whyHeld completes the sentence "the job holds the node, since".
func (r rollout) whyHeld() string {
	switch {
	case r.Halted == events.JobCancelled:
		return "it was " + r.Reason
	case r.ended():
		return cmp.Or(r.Reason, "it expired")
	}
	return cmp.Or(r.Reason, "it is still under way")
}

// stopForDeploy halts a job even if all its nodes have begun, since some may have yet to be compiled.
func (r *rollout) stopForDeploy() {
	r.halt(events.JobStopped, codeChanged)
	if r.Halted == "" && !r.ended() {
		r.Halted = events.JobStopped
		r.Reason = codeChanged
	}
}

// codeObservation is the digest that a compiler has reported for an environment's code.
type codeObservation struct {
	environment, digest string
	// isAdmitted says that it is for a run which the job has given out.
	isAdmitted bool
}

// noteCode adds an observation to a hold, and reports whether that changed the hold. A job is open until it is halted
// or ends.
func noteCode(h *holds.Hold, seen codeObservation, isOpen bool) (changed bool) {
	before, isKnown := h.Code[seen.environment]
	if !isKnown && !seen.isAdmitted {
		return false
	}
	after := before
	after.Current = seen.digest
	switch {
	case slices.Contains(after.Digests, seen.digest):
		// This is code that the hold already knows.
	case seen.digest == holds.NoCode:
		// The environment is deleted, or is just being replaced. That never counts as the job's code.
	case len(after.Digests) == 0, isOpen && !after.Used:
		// No node has been given the earlier code, so the job is taken to be for this code.
		after.Digests = []string{seen.digest}
	case isOpen:
		after.Digests = append(slices.Clip(after.Digests), seen.digest)
	}
	after.Used = after.Used || seen.isAdmitted
	if h.Code == nil {
		h.Code = map[string]holds.Code{}
	}
	h.Code[seen.environment] = after
	return after.Current != before.Current || after.Used != before.Used || !slices.Equal(after.Digests, before.Digests)
}

// hasMixedCode reports whether a deploy came after some node of the job had been given its code.
func hasMixedCode(h holds.Hold) bool {
	for _, code := range h.Code {
		if len(code.Digests) > 1 {
			return true
		}
	}
	return false
}

// isInForce reports whether any of the code that a hold keeps back is still deployed.
func isInForce(h holds.Hold) bool {
	for _, code := range h.Code {
		if code.IsDeployed() {
			return true
		}
	}
	return false
}

// holdStatus is a hold, together with the state of its job.
type holdStatus struct {
	holds.Hold
	// job is nil once the hold is settled, and while the job has yet to begin.
	job *snapshot
}

func (s holdStatus) isOpen() bool {
	if s.Settled {
		return false
	}
	if s.job == nil {
		// The job has yet to begin.
		return true
	}
	return s.job.Halted == "" && !s.job.ended()
}

// state returns a node's letter in the job's [rollout.States].
func (s holdStatus) state(node string) (letter byte, isInJob bool) {
	if s.job == nil {
		return 0, false
	}
	index, isInJob := s.job.indexOf[node]
	if !isInJob {
		return 0, false
	}
	return s.job.States[index], true
}

// holdsBack reports whether the node is among those from which the job's code is kept.
func (s holdStatus) holdsBack(node string) bool {
	if !s.Lists(node) {
		return false
	}
	if s.job == nil {
		return true
	}
	index, isInJob := s.job.indexOf[node]
	return isInJob && s.job.holdsBack(s.job.job, index)
}

// keepsFrom reports whether a node is kept from the code that is deployed in an environment. The environment is empty if it is not known.
func (s holdStatus) keepsFrom(node, environment string) bool {
	switch {
	case !s.holdsBack(node):
		return false
	case s.isOpen():
		return true
	case environment == "":
		return isInForce(s.Hold)
	}
	code, isKnown := s.Code[environment]
	return isKnown && code.IsDeployed()
}

func (s holdStatus) heldBy() *events.HeldBy {
	reason := s.Reason
	if !s.Settled {
		reason = "it is still under way"
	}
	if s.job != nil {
		reason = s.job.whyHeld()
	}
	return &events.HeldBy{JobID: s.JobID, Reason: reason}
}
