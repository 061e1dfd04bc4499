package events

import "time"

// Report is the full account of one run. A node and a run ID identify it.
type Report struct {
	Node        string    `json:"node"`
	RunID       string    `json:"run_id"`
	JobID       string    `json:"job_id,omitempty"`
	Environment string    `json:"environment"`
	Started     time.Time `json:"started"`
	// CatalogVersion is the output of config_version, or else the time of the compile. It and CatalogUUID are empty
	// if no catalog was applied.
	CatalogVersion string `json:"catalog_version,omitempty"`
	CatalogUUID    string `json:"catalog_uuid,omitempty"`
	RunFinished

	// Resources are in the order in which they were applied. Unchanged ones may be left out, and are still counted.
	Resources []Resource `json:"resources,omitempty"`
	// TagSets holds each distinct list of tags once, for the resources that have a [Resource.TagSet].
	TagSets [][]string `json:"tag_sets,omitempty"`
	// Logs are the messages of the run, without the lines of [LevelOutput].
	Logs []ResourceOutput `json:"logs,omitempty"`
	// Overflow is set, in place of Resources, TagSets and Logs, in the event of a report
	// that is too large for one message. [Client.Report] and
	// [Client.ConsumeReports] fetch the whole.
	Overflow *Content `json:"overflow,omitempty"`
	// ResourceList is set in the event of a report whose Resources leave out the resources to which nothing happened. [Client.Report] and
	// [Client.ConsumeReports] put them back.
	ResourceList *ResourceList `json:"resource_list,omitempty"`
}

// TagsOf returns the tags of one of the report's resources, in whichever form the report holds them.
// The result must not be modified.
func (r Report) TagsOf(resource Resource) []string {
	if resource.TagSet < 1 || resource.TagSet > len(r.TagSets) {
		return resource.Tags
	}
	return r.TagSets[resource.TagSet-1]
}

// StartOf returns when one of the report's resources began, or the zero time if the report does not say.
func (r Report) StartOf(resource Resource) time.Time {
	if resource.StartOffset == 0 {
		return resource.Started
	}
	return r.Started.Add(time.Duration(resource.StartOffset) * time.Microsecond)
}

// Content identifies stored bytes.
type Content struct {
	// SHA256 is the digest in lower-case hexadecimal.
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// FileStored says that the bucket holds a file's content from before a run replaced or removed the file.
type FileStored struct {
	Path string `json:"path"`
	Content
}
