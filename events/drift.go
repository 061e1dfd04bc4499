package events

// DriftDetected says that managed files have changed since runs last managed them. It never holds their content.
type DriftDetected struct {
	// Policy is the node's response to the edits: "correct", "report" or "halt".
	Policy string `json:"policy"`
	// Noop says that a noop run found the edits.
	Noop bool `json:"noop,omitempty"`
	// Total is the number of files. Files, which is sorted by path, has fewer if they would not fit in an event.
	Total int           `json:"total"`
	Files []DriftedFile `json:"files"`
}

// DriftedFile is a managed file that was edited or deleted by hand.
type DriftedFile struct {
	Path    string `json:"path"`
	Deleted bool   `json:"deleted,omitempty"`
	// Expected and Found are SHA-256 checksums. Both are empty for a secret file. Found is also empty if the path is not a regular file.
	Expected string `json:"expected,omitempty"`
	Found    string `json:"found,omitempty"`
	// BackedUp is set if the edited file has been backed up to the node's bucket.
	BackedUp bool `json:"backed_up,omitempty"`
}

// RunHalted says that a run changed nothing, because of hand edits.
type RunHalted struct {
	// Total is the number of files. Paths may have fewer, as in [DriftDetected].
	Total int      `json:"total"`
	Paths []string `json:"paths"`
}
