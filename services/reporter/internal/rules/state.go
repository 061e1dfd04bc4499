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

// state is what the rules remember of one node, or of the fleet as a whole.
type state struct {
	// Node is empty for the fleet.
	Node        string `json:"node,omitempty"`
	Environment string `json:"environment,omitempty"`
	// Revoked is zero again once the node is back.
	Revoked time.Time `json:"revoked,omitzero"`
	// Marks are by [rule.key].
	Marks map[string]mark `json:"marks,omitempty"`

	// No event up to Place, in the record's Epoch, may change it any more.
	Epoch int    `json:"epoch,omitempty"`
	Place uint64 `json:"place"`
	// Causes are the IDs of the last events that changed it, since one may be recorded twice.
	Causes []string `json:"causes,omitempty"`
	// Changed is by the clock of the reporter that changed it.
	Changed time.Time `json:"changed"`
	// Owed are the events that may not yet be on the record, or with their actions.
	Owed []debt `json:"owed,omitempty"`
}

// mark is what one rule remembers. Its maps and lists are replaced, and never edited.
type mark struct {
	Alert *openAlert `json:"alert,omitempty"`
	// Environment is where the node was when the rule applied to it.
	Environment string `json:"environment,omitempty"`
	// Counted is when the node last counted for a rule about many.
	Counted time.Time `json:"counted,omitzero"`
	// Resources are those at fault, by the digest of their references, each with the number of runs in a row.
	Resources map[string]int `json:"resources,omitempty"`
	// Holds has the words for each job that holds nodes, by its ID.
	Holds map[string]string `json:"holds,omitempty"`
	// FailedAsAWhole says that the last failure was not that of a resource, but such as a compile error.
	FailedAsAWhole bool `json:"failed_as_a_whole,omitempty"`
	// DriftRun is the last run that found hand edits.
	DriftRun string `json:"drift_run,omitempty"`
}

func (m mark) environmentOr(usual string) string { return cmp.Or(m.Environment, usual) }

type openAlert struct {
	events.Alert
	RunID  string    `json:"run_id,omitempty"`
	Raised time.Time `json:"raised"`
	// Actions were told of it, and so are told when it is cleared.
	Actions []string `json:"actions,omitempty"`
}

type debt struct {
	Event events.Event `json:"event"`
	// After is a place that the event cannot be before, and Report that of its report, if it has one.
	After   uint64   `json:"after"`
	Report  uint64   `json:"report,omitempty"`
	Actions []string `json:"actions,omitempty"`
}

// draft is a state that is being changed.
type draft struct {
	state
	now time.Time
	// cause has only its place, unless an event is being judged.
	cause  bus.Recorded
	source string
	err    error
}

func newDraft(s state, cause bus.Recorded, now time.Time, source string) *draft {
	s.Marks, s.Owed, s.Causes = maps.Clone(s.Marks), slices.Clone(s.Owed), slices.Clone(s.Causes)
	return &draft{state: s, now: now, cause: cause, source: source}
}

func (d *draft) edit(r rule, change func(*mark)) {
	if d.Marks == nil {
		d.Marks = map[string]mark{}
	}
	m := d.Marks[r.key()]
	change(&m)
	d.Marks[r.key()] = m
}

// raise opens the rule's alert, or gives the present cause to the one that is open.
func (d *draft) raise(r rule, message string, nodes ...string) {
	message = bus.ClipTo(message, maxMessage)
	if open := d.Marks[r.key()].Alert; open != nil {
		if open.Message != message {
			updated := *open
			updated.Message, updated.Nodes, updated.RunID = message, nodes, d.cause.RunID
			d.edit(r, func(m *mark) { m.Alert = &updated })
		}
		return
	}
	alert := events.Alert{ID: uuid.NewString(), Rule: r.Name, Message: message, Nodes: nodes}
	d.edit(r, func(m *mark) { m.Alert = &openAlert{alert, d.cause.RunID, d.now, r.Actions} })
	d.owe(events.TypeAlertRaised, alert, r.Actions)
}

// clear forgets what a rule remembers, and clears its alert if it is open.
func (d *draft) clear(key, reason string) {
	if open := d.Marks[key].Alert; open != nil {
		d.owe(events.TypeAlertCleared, events.AlertCleared{Alert: open.Alert, Raised: open.Raised, Reason: reason}, open.Actions)
	}
	delete(d.Marks, key)
}

func (d *draft) owe(t events.Type, payload any, actions []string) {
	e, err := events.New(t, d.source, payload)
	if err != nil {
		d.err = err
	}
	e.Node, e.RunID, e.JobID, e.Time = d.Node, d.cause.RunID, d.cause.JobID, d.now
	owed := debt{Event: e, After: d.cause.Place, Actions: actions}
	if d.cause.Type == events.TypeReportStored {
		owed.Report = d.cause.Place
	}
	d.Owed = append(d.Owed, owed)
}

func (s state) markKeys() []string { return slices.Sorted(maps.Keys(s.Marks)) }
