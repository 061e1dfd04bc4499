package events

// Outcome is what became of a resource. Each resource of a run has exactly one,
// and one event that says so. Where several would fit, failed comes before
// refreshed, and refreshed before changed.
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
	File    string  `json:"file,omitempty"`
	Line    int     `json:"line,omitempty"`
	Outcome Outcome `json:"outcome"`
	// Noop says that the changes or the refresh were due, and were not made.
	Noop bool `json:"noop,omitempty"`
	// Message says why the resource failed, was skipped or was refreshed.
	Message string   `json:"message,omitempty"`
	Changes []Change `json:"changes,omitempty"`
	Seconds float64  `json:"seconds"`
	// Truncated says that long text was cut to fit an event. The [Report] has all of it.
	Truncated bool `json:"truncated,omitempty"`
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
}

// ResourceStarted names a resource that is taking a while.
type ResourceStarted struct {
	Type  string `json:"type"`
	Title string `json:"title"`
}

// ResourceOutput is text from a resource that is being applied.
type ResourceOutput struct {
	Type  string `json:"type"`
	Title string `json:"title"`
	// Level is one of Puppet's log levels, such as "notice" or "warning".
	Level string `json:"level"`
	Text  string `json:"text"`
}
