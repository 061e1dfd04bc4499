package events

import "time"

// Report is the full account of one run. A node and a run ID identify it.
type Report struct {
	Node        string    `json:"node"`
	RunID       string    `json:"run_id"`
	JobID       string    `json:"job_id,omitempty"`
	Environment string    `json:"environment"`
	Started     time.Time `json:"started"`
	// CatalogVersion is what config_version printed, or else the time of the compile. It and CatalogUUID are empty if no catalog was applied.
	CatalogVersion string `json:"catalog_version,omitempty"`
	CatalogUUID    string `json:"catalog_uuid,omitempty"`
	RunFinished

	// Resources are in the order in which they were applied. Unchanged ones may be left out, and are still counted.
	Resources []Resource `json:"resources,omitempty"`
	// Logs are the messages of the run, without the lines of [LevelOutput].
	Logs []ResourceOutput `json:"logs,omitempty"`
	// Overflow is set, in place of Resources and Logs, in the event of a report
	// that is too large for one message. [Client.Report] and
	// [Client.ConsumeReports] fetch the whole.
	Overflow *Content `json:"overflow,omitempty"`
}

// Content identifies stored bytes.
type Content struct {
	// SHA256 is the digest in lower-case hexadecimal.
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// FileStored says that the bucket holds what a file held before a run replaced
// or removed it.
type FileStored struct {
	Path string `json:"path"`
	Content
}
