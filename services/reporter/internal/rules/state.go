package rules

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
)

// maxMessage keeps a row small, though it holds each new alert twice.
const maxMessage = 1000

// state is the rules' memory of one node, or of the fleet as a whole.
type state struct {
	// Node is empty for the fleet.
	Node        string `json:"node,omitempty"`
	Environment string `json:"environment,omitempty"`
	// Revoked is zero again once the node is back.
	Revoked time.Time `json:"revoked,omitzero"`
	// Marks holds each rule's memory, by [rule.key].
	Marks map[string]ruleMemory `json:"marks,omitempty"`

	// Events up to Place, in this Epoch of the record, have been applied, and must not change the state again.
	Epoch int    `json:"epoch,omitempty"`
	Place uint64 `json:"place"`
	// Causes are the IDs of the last events that changed it, since one may be recorded twice.
	Causes []string `json:"causes,omitempty"`
	// Changed is when the state last changed, by the clock of the reporter that changed it.
	Changed time.Time `json:"changed"`
	// Pending holds the alert events that may not yet be on the record, or queued for their actions. They are stored with the change
	// that causes them, so that a crash loses none.
	Pending []pendingEvent `json:"owed,omitempty"`
}

// ruleMemory is one rule's memory of a node or the fleet. Its maps and lists are shared between copies, so they are
// replaced and never edited.
type ruleMemory struct {
	Alert *openAlert `json:"alert,omitempty"`
	// Environment is where the node was when the rule applied to it.
	Environment string `json:"environment,omitempty"`
	// Counted is when the node last failed or changed, for a rule about many nodes.
	Counted time.Time `json:"counted,omitzero"`
	// Resources holds the resources at fault, by the digest of their references, each with the number of runs in a row.
	Resources map[string]int `json:"resources,omitempty"`
	// Holds has the alert's message for each job that holds nodes, by the job's ID.
	Holds map[string]string `json:"holds,omitempty"`
	// FailedAsAWhole says that the last failure was a failure of the whole run and not of a resource, as with a compile error.
	FailedAsAWhole bool `json:"failed_as_a_whole,omitempty"`
	// DriftRun is the last run that found hand edits.
	DriftRun string `json:"drift_run,omitempty"`
}

func (m ruleMemory) environmentOr(usual string) string { return cmp.Or(m.Environment, usual) }

type openAlert struct {
	events.Alert
	RunID  string    `json:"run_id,omitempty"`
	Raised time.Time `json:"raised"`
	// Actions are the actions that were told of the alert, and so are told when it is cleared.
	Actions []string `json:"actions,omitempty"`
}

// pendingEvent is an alert event that has yet to be recorded and queued for its actions.
type pendingEvent struct {
	Event events.Event `json:"event"`
	// After is the place from which to search the record for an earlier copy of the event. Report is the place of the report that
	// caused it, or 0.
	After   uint64   `json:"after"`
	Report  uint64   `json:"report,omitempty"`
	Actions []string `json:"actions,omitempty"`
}

// draft is a state that is being changed.
type draft struct {
	state
	now time.Time
	// cause is the event to which the rules are being applied. In a round, only its Place is set.
	cause  bus.Recorded
	source string
	err    error
}

func newDraft(s state, cause bus.Recorded, now time.Time, source string) *draft {
	s.Marks = maps.Clone(s.Marks)
	s.Pending = slices.Clone(s.Pending)
	s.Causes = slices.Clone(s.Causes)
	return &draft{state: s, now: now, cause: cause, source: source}
}

// edit changes a rule's memory.
func (d *draft) edit(r rule, change func(*ruleMemory)) {
	if d.Marks == nil {
		d.Marks = map[string]ruleMemory{}
	}
	m := d.Marks[r.key()]
	change(&m)
	d.Marks[r.key()] = m
}

// raise opens the rule's alert. If it is open already, it only updates the message.
func (d *draft) raise(r rule, message string, nodes ...string) {
	message = bus.ClipTo(message, maxMessage)
	if open := d.Marks[r.key()].Alert; open != nil {
		if open.Message != message {
			updated := *open
			updated.Message = message
			updated.Nodes = nodes
			updated.RunID = d.cause.RunID
			d.edit(r, func(m *ruleMemory) { m.Alert = &updated })
		}
		return
	}
	alert := events.Alert{ID: uuid.NewString(), Rule: r.Name, Message: message, Nodes: nodes}
	d.edit(r, func(m *ruleMemory) {
		m.Alert = &openAlert{Alert: alert, RunID: d.cause.RunID, Raised: d.now, Actions: r.Actions}
	})
	d.addPending(events.TypeAlertRaised, alert, r.Actions)
}

// clear erases a rule's memory, and clears its alert if it is open.
func (d *draft) clear(key, reason string) {
	if open := d.Marks[key].Alert; open != nil {
		d.addPending(events.TypeAlertCleared, events.AlertCleared{Alert: open.Alert, Raised: open.Raised, Reason: reason}, open.Actions)
	}
	delete(d.Marks, key)
}

// addPending adds an event to those that are sent once the state is stored.
func (d *draft) addPending(t events.Type, payload any, actions []string) {
	e, err := events.New(t, d.source, payload)
	if err != nil {
		d.err = err
	}
	e.Node = d.Node
	e.RunID = d.cause.RunID
	e.JobID = d.cause.JobID
	e.Time = d.now
	pending := pendingEvent{Event: e, After: d.cause.Place, Actions: actions}
	if d.cause.Type == events.TypeReportStored {
		pending.Report = d.cause.Place
	}
	d.Pending = append(d.Pending, pending)
}

func (s state) markKeys() []string { return slices.Sorted(maps.Keys(s.Marks)) }
