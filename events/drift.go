package events

// DriftDetected says that managed files are not as runs left them. It never holds their content.
type DriftDetected struct {
	// Policy is what the node does about it: "correct", "report" or "halt".
	Policy string `json:"policy"`
	// Noop says that a noop run found them.
	Noop bool `json:"noop,omitempty"`
	// Total is the number of files. Files, which is sorted by path, has fewer if they would not fit in an event.
	Total int           `json:"total"`
	Files []DriftedFile `json:"files"`
}

// DriftedFile is a managed file that was edited or deleted by hand.
type DriftedFile struct {
	Path    string `json:"path"`
	Deleted bool   `json:"deleted,omitempty"`
	// Expected and Found are SHA-256 checksums. A secret file has neither, and what is no regular file has no Found.
	Expected string `json:"expected,omitempty"`
	Found    string `json:"found,omitempty"`
	// BackedUp is set if the node's bucket has been given the edit.
	BackedUp bool `json:"backed_up,omitempty"`
}

// RunHalted says that a run changed nothing, because of hand edits.
type RunHalted struct {
	// Total is the number of files. Paths may have fewer, as in [DriftDetected].
	Total int      `json:"total"`
	Paths []string `json:"paths"`
}
