package apply

import (
	"time"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Report is the record of one run. It holds no secret.
type Report struct {
	Node           string `json:"node"`
	Environment    string `json:"environment"`
	CatalogVersion string `json:"catalog_version"`
	// TransactionUUID is the ID of the run, if whoever holds the report has set it.
	TransactionUUID string        `json:"transaction_uuid,omitempty"`
	CatalogUUID     string        `json:"catalog_uuid,omitempty"`
	Noop            bool          `json:"noop"`
	Started         time.Time     `json:"started"`
	Duration        time.Duration `json:"duration"`
	// Error says why the run was refused or cut short. It is empty if every resource had its turn.
	Error string `json:"error,omitempty"`
	// Drift is set if managed files had been edited by hand.
	Drift *Drift `json:"drift,omitempty"`
	// Resources are in the order in which they were applied. Containers are left out.
	Resources []*Status `json:"resources"`
	// Unlisted counts the unchanged resources that Resources leaves out. It is 0 unless the report was read from elsewhere.
	Unlisted int        `json:"unlisted,omitempty"`
	Logs     []LogEntry `json:"logs,omitempty"`
}

// Status is the result of applying one resource.
type Status struct {
	Type  string `json:"type"`
	Title string `json:"title"`
	File  string `json:"file,omitempty"`
	Line  int    `json:"line,omitempty"`
	// Containers names the stage, classes and defined resources around it, outermost first.
	Containers []string      `json:"containers,omitempty"`
	Tags       []string      `json:"tags,omitempty"`
	Started    time.Time     `json:"started"`
	Duration   time.Duration `json:"duration"`
	Events     []Event       `json:"events,omitempty"`
	// LogLevel is the level at which the resource asks its changes to be logged, if not notice.
	LogLevel resource.Level `json:"log_level,omitempty"`
	// Skipped says why the resource was not applied, if it was not.
	Skipped string `json:"skipped,omitempty"`
	// Blocked is set if it was skipped because something that it depends on failed.
	Blocked bool `json:"blocked,omitempty"`
	// ByTags is set if it was skipped because of the run's tags.
	ByTags bool `json:"by_tags,omitempty"`
	// Held is set if it was skipped so as to leave a hand edit alone.
	Held bool `json:"held,omitempty"`
	// Unsuitable is set if it failed because its provider cannot work on this machine. Its event says why.
	Unsuitable bool `json:"unsuitable,omitempty"`
	// RefreshPending is set if it would have been refreshed but for noop.
	RefreshPending bool `json:"refresh_pending,omitempty"`
	// Unplanned is set if it was found during the run, as the files of a recursive copy are.
	Unplanned bool `json:"unplanned,omitempty"`
}

// Event is one change that was made, tried or held back.
type Event struct {
	// Property is empty for a refresh, and for a failure of the whole resource.
	Property string      `json:"property,omitempty"`
	Refresh  bool        `json:"refresh,omitempty"`
	Status   EventStatus `json:"status"`
	Previous string      `json:"previous,omitempty"`
	Desired  string      `json:"desired,omitempty"`
	Message  string      `json:"message"`
	Diff     string      `json:"diff,omitempty"`
	// PrivateDiff is set if not everyone on the node may read the file, so that the diff must not leave the node.
	PrivateDiff bool `json:"private_diff,omitempty"`
	// Redacted is set if the values are secret, and so read "[redacted]".
	Redacted bool `json:"redacted,omitempty"`
	// Corrective is set if the machine had drifted from the state that an earlier run left.
	Corrective bool `json:"corrective,omitempty"`
}

// EventStatus is how a change went, under Puppet's names.
type EventStatus string

// The statuses of an event.
const (
	EventSuccess EventStatus = "success"
	EventFailure EventStatus = "failure"
	// EventNoop is a change that noop held back.
	EventNoop EventStatus = "noop"
	// EventAudit is a change that something else made to an audited property: from Previous to Desired.
	EventAudit EventStatus = "audit"
)

// LogEntry is a message of a provider or of the run itself.
type LogEntry struct {
	Time  time.Time      `json:"time"`
	Level resource.Level `json:"level"`
	// Resource is the reference of the resource that it concerns, if any.
	Resource string `json:"resource,omitempty"`
	Message  string `json:"message"`
}

// Outcome sums up a status or a report in one word.
type Outcome string

// The outcomes. A report's is only ever Unchanged, Changed or Failed.
const (
	Unchanged Outcome = "unchanged"
	Changed   Outcome = "changed"
	// Refreshed is a resource that was refreshed, and otherwise unchanged.
	Refreshed Outcome = "refreshed"
	// Pending is a resource that noop kept from being changed or refreshed.
	Pending Outcome = "pending"
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped"
)

// Ref returns the name of the resource.
func (s *Status) Ref() catalog.Ref { return catalog.Ref{Type: s.Type, Title: s.Title} }

// Outcome returns the gravest thing that happened to the resource.
func (s *Status) Outcome() Outcome {
	switch c := s.counts(); {
	case c.Failed > 0:
		return Failed
	case c.Skipped > 0:
		return Skipped
	case c.Changes > c.Refreshed:
		return Changed
	case c.Refreshed > 0:
		return Refreshed
	case c.Pending > 0:
		return Pending
	}
	return Unchanged
}

// Counts holds numbers of resources, except for Changes, which counts events. As in Puppet, a resource may count
// in several fields: one that is refreshed has also changed.
type Counts struct {
	Total           int `json:"total"`
	OutOfSync       int `json:"out_of_sync"`
	Changed         int `json:"changed"`
	Corrective      int `json:"corrective"`
	Refreshed       int `json:"refreshed"`
	Pending         int `json:"pending"`
	Failed          int `json:"failed"`
	FailedToRefresh int `json:"failed_to_refresh"`
	Skipped         int `json:"skipped"`
	// Changes counts the events that succeeded.
	Changes int `json:"changes"`
}

func (s *Status) counts() Counts {
	c := Counts{Total: 1}
	if s.Skipped != "" {
		c.Skipped = 1
	}
	if s.RefreshPending {
		c.Pending = 1
	}
	for i := range s.Events {
		event := &s.Events[i]
		switch event.Status {
		case EventAudit:
			continue
		case EventNoop:
			c.Pending = 1
		case EventSuccess:
			c.Changed = 1
			c.Changes++
			if event.Refresh {
				c.Refreshed = 1
			}
		case EventFailure:
			c.Failed = 1
			if event.Refresh {
				c.FailedToRefresh = 1
			}
		}
		c.OutOfSync = 1
		if event.Corrective {
			c.Corrective = 1
		}
	}
	if s.Unsuitable {
		// Nothing was compared, so nothing is known to be out of sync.
		c.OutOfSync = 0
	}
	return c
}

// Counts adds up the report.
func (r *Report) Counts() Counts {
	sum := Counts{Total: r.Unlisted}
	for _, status := range r.Resources {
		c := status.counts()
		sum.Total += c.Total
		sum.OutOfSync += c.OutOfSync
		sum.Changed += c.Changed
		sum.Corrective += c.Corrective
		sum.Refreshed += c.Refreshed
		sum.Pending += c.Pending
		sum.Failed += c.Failed
		sum.FailedToRefresh += c.FailedToRefresh
		sum.Skipped += c.Skipped
		sum.Changes += c.Changes
	}
	return sum
}

// Outcome returns Failed, Changed or Unchanged.
func (r *Report) Outcome() Outcome {
	switch c := r.Counts(); {
	case r.Error != "" || c.Failed > 0:
		return Failed
	case c.Changes > 0:
		return Changed
	}
	return Unchanged
}

// DetailedExitCode returns 1 if the run was refused or cut short, and otherwise
// the sum of 2 for any change and 4 for any failure.
func (r *Report) DetailedExitCode() int {
	if r.Error != "" {
		return 1
	}
	c := r.Counts()
	code := 0
	if c.Changes > 0 {
		code += 2
	}
	if c.Failed > 0 {
		code += 4
	}
	return code
}
