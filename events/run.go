package events

// CatalogCompiled describes a catalog. The catalog itself may hold secrets, and
// goes only to its node.
type CatalogCompiled struct {
	Environment   string  `json:"environment"`
	ResourceCount int     `json:"resource_count"`
	Seconds       float64 `json:"seconds"`
}

// CatalogFailed says why a node has no catalog.
type CatalogFailed struct {
	Environment string  `json:"environment"`
	Error       Problem `json:"error"`
}

// Problem is an error that stopped a whole compile or run.
type Problem struct {
	// Message is the whole error as a person should see it, perhaps in several lines.
	Message string `json:"message"`
	// File, Line and Column place the error in Puppet code, where it has a place.
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}

// RunStarted is the plan of a run.
type RunStarted struct {
	Environment string `json:"environment"`
	Noop        bool   `json:"noop"`
	// Cached says that the node could not get a new catalog, and applies the last one that it kept.
	Cached bool `json:"cached,omitempty"`
	// Total is the number of resources planned. A run may find more as it goes,
	// such as the files in a folder that it manages recursively.
	Total int `json:"total"`
	// Types is the number of resources of each type, such as "File".
	Types map[string]int `json:"types"`
}

// Status sums up a run.
type Status string

// The statuses of a run. In a noop run, StatusChanged means "would have changed". In any other run it means that something really changed.
const (
	StatusUnchanged Status = "unchanged"
	StatusChanged   Status = "changed"
	StatusFailed    Status = "failed"
)

// RunFinished is the result of a run.
type RunFinished struct {
	Status  Status  `json:"status"`
	Noop    bool    `json:"noop"`
	Counts  Counts  `json:"counts"`
	Seconds float64 `json:"seconds"`
	// Cached is as in [RunStarted].
	Cached bool `json:"cached,omitempty"`
	// CachedBecause says why there was no new catalog, if that is known.
	CachedBecause string `json:"cached_because,omitempty"`
	// Held is set if the run had no new catalog because a job keeps its code from the node.
	Held *HeldBy `json:"held,omitempty"`
	// Halted is set if the run failed because of hand edits: see [RunHalted].
	Halted bool `json:"halted,omitempty"`
	// Error is set if the run as a whole could not start or go on.
	Error *Problem `json:"error,omitempty"`
}

// Counts holds the number of resources with each [Outcome]. Those add up to Total.
type Counts struct {
	Total     int `json:"total"`
	Unchanged int `json:"unchanged"`
	Changed   int `json:"changed"`
	Refreshed int `json:"refreshed"`
	Failed    int `json:"failed"`
	Skipped   int `json:"skipped"`
	// Noop is how many of Changed and Refreshed were held back by noop: see [Resource.Noop].
	Noop int `json:"noop"`
}

// Add counts one more resource.
func (c *Counts) Add(r Resource) {
	c.Total++
	if r.Noop {
		c.Noop++
	}
	switch r.Outcome {
	case OutcomeUnchanged:
		c.Unchanged++
	case OutcomeChanged:
		c.Changed++
	case OutcomeRefreshed:
		c.Refreshed++
	case OutcomeFailed:
		c.Failed++
	case OutcomeSkipped:
		c.Skipped++
	}
}
