package exports

import (
	"context"
	"encoding/json"
	"time"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
)

const (
	// These limit the size in bytes of one node's exports and queries, as JSON.
	maxExports = 16 << 20
	maxQueries = 512 << 10
	// maxInline is the size of the largest exports that are kept inside their record. It is small because the whole record is
	// also written when only its other fields change.
	maxInline = 16 << 10

	partsBucket = "BUNRAKU_EXPORT_PARTS"
)

// record is everything that is stored for one node.
type record struct {
	Exports packet `json:"exports,omitzero"`
	// Queries are parsed only when they are needed, so that one node's malformed queries cannot stop the mirror.
	Queries json.RawMessage `json:"queries,omitempty"`
	// Collected is the digest of the exports that the queries gave the node's last real catalog.
	Collected string `json:"collected,omitempty"`
	// Outside is the digest of the part of Collected that was not changed by runs which this package requested.
	Outside string `json:"outside,omitempty"`
	// IsPartial says that the last real catalog was applied only in part, and Collected belongs to an earlier catalog.
	IsPartial bool `json:"partial,omitempty"`
	// Doubted is the digest of the exports that the queries gave while the store was damaged. The node's own exports may depend on those,
	// and so be incomplete.
	Doubted string `json:"doubted,omitempty"`
	// Seen is about when the node was last heard from, by the fleet's [clock].
	Seen time.Duration `json:"seen,omitempty"`

	// Tried is a digest that the node has already been run for without collecting it. It is not run for that digest
	// again.
	Tried string `json:"tried,omitempty"`
	// NotBefore puts off the next request to a node that did not run for the last one.
	NotBefore time.Time `json:"not_before,omitzero"`
	// Ran is the last round in which it had a real catalog, and ChangedIn the round in which its exports last changed.
	Ran       uint64 `json:"ran,omitempty"`
	ChangedIn uint64 `json:"changed_in,omitempty"`
	// Depth counts the requested runs, each caused by the one before, that led to that change.
	Depth int `json:"depth,omitempty"`
	// Looping says that the node's runs are held back, because they seem to cause each other without end.
	Looping bool `json:"looping,omitempty"`
}

func (r record) isEmpty() bool { return r.Exports.Count == 0 && len(r.Queries) == 0 }

// packet is a node's exports, stored as the JSON of a catalog, with a summary of them.
type packet struct {
	blob.Packed
	// Content is a digest of the exports that leaves out their files and lines. Changed is when that digest last changed.
	Content string    `json:"content"`
	Changed time.Time `json:"changed"`
	Count   int       `json:"count"`
	Types   []string  `json:"types"`
	// Secrets are the parameters that their types call secret, as Type.name.
	Secrets []string `json:"secrets,omitempty"`
}

// packets keeps the chunks of the packets that are too large for their record, in one group for each node.
// Chunks are written before their record, and removed after it.
type packets struct{ chunks *blob.Bucket }

func (ps packets) write(ctx context.Context, node string, text []byte) (blob.Packed, error) {
	packed, _, err := ps.chunks.Pack(ctx, rpc.Token(node), text, maxInline)
	return packed, err
}

// read fails with [blob.ErrCorrupt] if the packet is damaged, or has been replaced.
func (ps packets) read(ctx context.Context, node string, p packet) ([]byte, error) {
	return ps.chunks.Unpack(ctx, rpc.Token(node), p.Packed, maxExports)
}

func (ps packets) discard(ctx context.Context, node string, p packet) error {
	return ps.chunks.Discard(ctx, rpc.Token(node), p.Packed)
}

func (ps packets) discardAll(ctx context.Context, node string) error {
	return ps.chunks.Remove(ctx, rpc.Token(node))
}
