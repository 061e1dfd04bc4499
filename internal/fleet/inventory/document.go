package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/google/uuid"
	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
)

// document is a text, compressed with S2. Most fit in Data, and so replace the
// one before in a single write. A larger one is written in parts first.
type document struct {
	SHA256 string `json:"sha256"`
	Data   []byte `json:"data,omitempty"`
	Upload string `json:"upload,omitempty"`
	Parts  int    `json:"parts,omitempty"`
}

func partsPrefix(key string) string { return "part." + rpc.Token(key) + "." }

func (d document) partKey(key string, index int) string {
	return partsPrefix(key) + d.Upload + "." + strconv.Itoa(index)
}

// write replaces a document unless it is the same and whole. Of two writers at once, the first to finish wins.
func (inv *Inventory) write(ctx context.Context, key string, text []byte) error {
	row, err := inv.documents.GetRow(ctx, key)
	if err != nil {
		return err
	}
	old, revision := row.Value, row.Revision
	next := document{SHA256: blob.Digest(text)}
	if old.SHA256 == next.SHA256 {
		if _, err := inv.expand(ctx, key, old); !IsDamage(err) {
			return err
		}
	}
	// Parts from before this revision belong to no writer that can still win.
	obsolete := revision
	if packed := s2.EncodeBetter(nil, text); len(packed) <= blob.ChunkSize {
		next.Data = packed
	} else {
		next.Upload = uuid.NewString()
		var first uint64
		for part := range slices.Chunk(packed, blob.ChunkSize) {
			at, err := inv.parts.Put(ctx, next.partKey(key, next.Parts), part)
			if err != nil {
				return errors.Join(err, inv.dropParts(ctx, key, next))
			}
			first = cmp.Or(first, at)
			next.Parts++
		}
		obsolete = first
	}
	swapped, err := inv.documents.Swap(ctx, key, next, revision)
	switch {
	case err != nil || old.Parts+next.Parts == 0:
		return err
	case !swapped:
		return inv.dropParts(ctx, key, next)
	default:
		return inv.purge(ctx, documentsBucket, partsPrefix(key)+">", obsolete)
	}
}

func (inv *Inventory) dropParts(ctx context.Context, key string, d document) error {
	if d.Upload == "" {
		return nil
	}
	return inv.purge(ctx, documentsBucket, partsPrefix(key)+d.Upload+".*", 0)
}

// purge removes the keys that match and were written before a revision, or all for 0.
// Unlike a delete, it leaves no marker behind.
func (inv *Inventory) purge(ctx context.Context, bucket, pattern string, before uint64) error {
	stream, err := inv.js.Stream(ctx, "KV_"+bucket)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject("$KV."+bucket+"."+pattern), jetstream.WithPurgeSequence(before))
}

func (inv *Inventory) read(ctx context.Context, key string) ([]byte, error) {
	d, err := inv.head(ctx, key)
	if err != nil {
		return nil, err
	}
	return inv.expand(ctx, key, d)
}

func (inv *Inventory) head(ctx context.Context, key string) (document, error) {
	d, revision, err := inv.documents.Get(ctx, key)
	if err == nil && revision == 0 {
		err = fmt.Errorf("%s: %w", key, ErrNotFound)
	}
	return d, err
}

// expand returns a document's text, or that of its successor if it is replaced meanwhile.
func (inv *Inventory) expand(ctx context.Context, key string, d document) ([]byte, error) {
	packed := d.Data
	for index := range d.Parts {
		entry, err := inv.parts.Get(ctx, d.partKey(key, index))
		if errors.Is(err, jetstream.ErrKeyNotFound) {
			successor, err := inv.head(ctx, key)
			if err != nil {
				return nil, err
			}
			if successor.Upload != d.Upload {
				return inv.expand(ctx, key, successor)
			}
			return nil, corrupt(key)
		}
		if err != nil {
			return nil, fmt.Errorf("part %d of %s in the inventory: %w", index, key, err)
		}
		packed = append(packed, entry.Value()...)
	}
	text, err := s2.Decode(nil, packed)
	if err != nil || blob.Digest(text) != d.SHA256 {
		return nil, corrupt(key)
	}
	return text, nil
}

func corrupt(key string) error {
	return fmt.Errorf("%s in the inventory: %w; run that node to mend it", key, blob.ErrCorrupt)
}
