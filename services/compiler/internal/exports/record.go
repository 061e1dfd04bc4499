package exports

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
)

const (
	// The limits on one node, as JSON.
	maxExports = 16 << 20
	maxQueries = 512 << 10
	// maxInline keeps a record small, since it is also written when only its other fields change.
	maxInline = 16 << 10

	partsBucket = "BUNRAKU_EXPORT_PARTS"
)

// record is all that is kept of one node.
type record struct {
	Exports packet `json:"exports,omitzero"`
	// Queries are read apart from the record, so that one node's cannot stop the mirror.
	Queries json.RawMessage `json:"queries,omitempty"`
	// Collected is the digest of what the queries gave the node's last real catalog.
	Collected string `json:"collected,omitempty"`
	// Outside is the digest of the part of that which no requested run had changed.
	Outside string `json:"outside,omitempty"`
	// IsPartial says that the last real catalog was applied only in part, and Collected is that of an earlier one.
	IsPartial bool `json:"partial,omitempty"`
	// Doubted is the digest of what the queries gave from a damaged store. Its exports may follow from that, and so be too few.
	Doubted string `json:"doubted,omitempty"`
	// Seen is about when the node was last heard, by the fleet's clock.
	Seen time.Duration `json:"seen,omitempty"`

	// Tried is a digest for which the node is not to be run again.
	Tried string `json:"tried,omitempty"`
	// NotBefore puts off another request to a node that did not take up the last.
	NotBefore time.Time `json:"not_before,omitzero"`
	// Ran is the last round in which it had a real catalog, and ChangedIn the round in which its exports last changed.
	Ran       uint64 `json:"ran,omitempty"`
	ChangedIn uint64 `json:"changed_in,omitempty"`
	// Depth counts the requested runs, each caused by the one before, that led to that change.
	Depth   int  `json:"depth,omitempty"`
	Looping bool `json:"looping,omitempty"`
}

func (r record) isEmpty() bool { return r.Exports.Count == 0 && len(r.Queries) == 0 }

// packet is a node's exports, as a catalog's JSON compressed with S2: in Data, or else in parts.
type packet struct {
	SHA256 string `json:"sha256"`
	// Content is a digest that leaves out where each was declared.
	Content string    `json:"content"`
	Changed time.Time `json:"changed"`
	Count   int       `json:"count"`
	Types   []string  `json:"types"`
	// Secrets are the parameters that their types call secret, as Type.name.
	Secrets []string `json:"secrets,omitempty"`

	Data   []byte `json:"data,omitempty"`
	Upload string `json:"upload,omitempty"`
	Parts  int    `json:"parts,omitempty"`
}

// packets stores the parts of packets. They are written before their record, and dropped after it.
type packets struct {
	js    jetstream.JetStream
	parts jetstream.KeyValue
}

func partKey(node, upload, index string) string { return rpc.Token(node) + "." + upload + "." + index }

func (ps packets) write(ctx context.Context, node string, p *packet, text []byte) error {
	packed := s2.EncodeBetter(nil, text)
	if len(packed) <= maxInline {
		p.Data = packed
		return nil
	}
	p.Upload = uuid.NewString()
	for part := range slices.Chunk(packed, blob.ChunkSize) {
		if _, err := ps.parts.Put(ctx, partKey(node, p.Upload, strconv.Itoa(p.Parts)), part); err != nil {
			return errors.Join(err, ps.drop(ctx, node, p.Upload))
		}
		p.Parts++
	}
	return nil
}

// read fails with [blob.ErrCorrupt] if the packet is damaged, or has been replaced.
func (ps packets) read(ctx context.Context, node string, p packet) ([]byte, error) {
	packed := slices.Clip(p.Data)
	for index := range p.Parts {
		entry, err := ps.parts.Get(ctx, partKey(node, p.Upload, strconv.Itoa(index)))
		if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrInvalidKey) {
			return nil, fmt.Errorf("part %d: %w", index, blob.ErrCorrupt)
		}
		if err != nil {
			return nil, err
		}
		packed = append(packed, entry.Value()...)
	}
	if size, _ := s2.DecodedLen(packed); size > maxExports {
		return nil, blob.ErrCorrupt
	}
	text, err := s2.Decode(nil, packed)
	if err != nil || blob.Digest(text) != p.SHA256 {
		return nil, blob.ErrCorrupt
	}
	return text, nil
}

// drop removes the parts of one upload, if there is one, or with "*" all of a node's.
func (ps packets) drop(ctx context.Context, node, upload string) error {
	if upload == "" {
		return nil
	}
	stream, err := ps.js.Stream(ctx, "KV_"+partsBucket)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject("$KV."+partsBucket+"."+partKey(node, upload, "*")))
}
