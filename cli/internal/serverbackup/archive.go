// Package serverbackup puts a whole installation in one ZIP file, and back: the CA's folder,
// the history, large content, functions' data, and a snapshot of each stream.
package serverbackup

import (
	"encoding/json"
	"time"
)

const (
	// An archive gets format 2 only if it holds functions' data, which a reader of format 1 would silently drop. Others stay in
	// format 1.
	firstFormat   = 1
	formatVersion = 2

	manifestName       = "manifest.json"
	historyName        = "history.db"
	caPrefix           = "ca/"
	contentPrefix      = "content/"
	functionDataPrefix = "function-data/"
	streamPrefix       = "streams/"
)

// Places are the paths of the installation's data that is stored outside the bus.
type Places struct {
	CA, History string
	// Content is empty if there is no folder for large content.
	Content string
	// FunctionData is empty if there is no folder for functions' data.
	FunctionData string
}

// Manifest describes an archive.
type Manifest struct {
	Version int       `json:"version"`
	Created time.Time `json:"created"`
	Streams []Stream  `json:"streams"`
}

// Stream is the bus's description of a stream at the time of the snapshot.
type Stream struct {
	Name string `json:"name"`
	// Config is kept whole, with the settings that only a later NATS knows.
	Config map[string]json.RawMessage `json:"config"`
	State  json.RawMessage            `json:"state"`
}
