package events

import "time"

// Outcome is the result of applying a resource. Each resource of a run has exactly one, and one event that says so. Where several would
// fit, failed comes before changed, and changed before refreshed.
type Outcome string

// The outcomes of a resource.
const (
	OutcomeUnchanged Outcome = "unchanged"
	OutcomeChanged   Outcome = "changed"
	OutcomeRefreshed Outcome = "refreshed"
	OutcomeFailed    Outcome = "failed"
	OutcomeSkipped   Outcome = "skipped"
)

// EventType returns the type of the event that announces the outcome.
func (o Outcome) EventType() Type { return Type("bunraku.resource." + o + ".v1") }

// Resource is the result of applying one resource. Sensitive values are redacted.
type Resource struct {
	// Type is capitalised as in a reference, such as "File".
	Type  string `json:"type"`
	Title string `json:"title"`
	// File and Line are where the resource was declared.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Containers are the stage, classes and defined resources around it, outermost first.
	Containers []string `json:"containers,omitempty"`
	Outcome    Outcome  `json:"outcome"`
	// Noop says that the changes or the refresh were due, and were not made.
	Noop bool `json:"noop,omitempty"`
	// Refreshed says that the resource acted on another resource's change, or under noop would have.
	Refreshed bool `json:"refreshed,omitempty"`
	// Message describes anything other than a property's change: a skip, a refresh, or a failure of the whole resource.
	Message string   `json:"message,omitempty"`
	Changes []Change `json:"changes,omitempty"`
	Seconds float64  `json:"seconds"`
	// Truncated says that long text was cut to fit an event. The [Report] has all of it.
	Truncated bool `json:"truncated,omitempty"`
	// SkippedByTags says that the run's tags left it out.
	SkippedByTags bool `json:"skipped_by_tags,omitempty"`
	// Tags and Started are given only in a [Report], for a resource that changed, failed or was refreshed.
	Tags    []string  `json:"tags,omitempty"`
	Started time.Time `json:"started,omitzero"`
	// TagSet takes the place of Tags for any other resource of a [Report]. It is a position in [Report.TagSets], counted from 1.
	TagSet int `json:"tag_set,omitempty"`
	// StartOffset takes the place of Started for such a resource. It is in microseconds after [Report.Started].
	// A stored report may have only whole milliseconds for an unchanged resource, and no times for one that took less.
	StartOffset int64 `json:"start_offset,omitempty"`
}

// Ref returns the resource's reference, such as File[/etc/motd].
func (r Resource) Ref() string { return r.Type + "[" + r.Title + "]" }

// ChangeStatus says whether a [Change] was made.
type ChangeStatus string

// The statuses of a change, as in Puppet's reports.
const (
	ChangeSuccess ChangeStatus = "success"
	ChangeFailure ChangeStatus = "failure"
	ChangeNoop    ChangeStatus = "noop"
	// ChangeAudit is a change that something else made to an audited property.
	ChangeAudit ChangeStatus = "audit"
)

// Change is one property that differed from the catalog.
type Change struct {
	Property string       `json:"property"`
	Status   ChangeStatus `json:"status"`
	// From and To are the values as text. A file's content shows as its digest.
	From    string `json:"from,omitempty"`
	To      string `json:"to,omitempty"`
	Message string `json:"message"`
	// Diff is a unified diff of content, if the run was asked for diffs.
	Diff string `json:"diff,omitempty"`
	// Corrective says that the node had drifted from the state that an earlier run left.
	Corrective bool `json:"corrective,omitempty"`
}

// ResourceStarted names a resource that is taking a while.
type ResourceStarted struct {
	Type  string `json:"type"`
	Title string `json:"title"`
}

// LevelOutput is the level of a line that a slow resource's command has printed.
const LevelOutput = "output"

// ResourceOutput is text from a resource that is being applied.
type ResourceOutput struct {
	// Type and Title are empty for a message about the run as a whole.
	Type  string `json:"type,omitempty"`
	Title string `json:"title,omitempty"`
	// Level is [LevelOutput], or one of Puppet's log levels, such as "warning".
	Level string `json:"level"`
	Text  string `json:"text"`
	// Time is given only in a [Report], since an event has its own.
	Time time.Time `json:"time,omitzero"`
}
