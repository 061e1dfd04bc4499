package events

// TypeExportsChanged says that a node's exported resources have changed: [ExportsChanged].
const TypeExportsChanged Type = "bunraku.exports.changed.v1"

// ExportsReason says what changed a node's exports.
type ExportsReason string

// The reasons. A node that is purged or revoked, or has expired, also gets no more runs when the exports that it collects change.
const (
	ExportsCompiled ExportsReason = "compiled"
	ExportsPurged   ExportsReason = "purged"
	ExportsRevoked  ExportsReason = "revoked"
	ExportsExpired  ExportsReason = "expired"
)

// ExportsChanged sums up a change to one node's exports. It holds no title and no value.
type ExportsChanged struct {
	Reason ExportsReason `json:"reason"`
	// Count is how many resources the node exports now, and PreviousCount how many it exported before.
	Count         int `json:"count"`
	PreviousCount int `json:"previous_count"`
	// Types are the resource types that the node exports now or exported before, sorted.
	Types []string `json:"types,omitempty"`
}
