package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
)

// A document is the JSON of one node's facts or catalog. Its row is a [blob.Packed]. Most documents fit in
// their row. The chunks of a larger one are in the same bucket as the rows, under keys that start with "part".

// chunkGroup returns the group that holds the chunks of every version of a document.
func chunkGroup(key string) string { return "part." + rpc.Token(key) }

// write replaces a document, unless the stored one is the same and undamaged. Of two writers at once, the first to finish wins.
func (inv *Inventory) write(ctx context.Context, key string, text []byte) error {
	row, err := inv.documents.GetRow(ctx, key)
	if err != nil {
		return err
	}
	old := row.Value
	if old.SHA256 == blob.Digest(text) {
		if _, err := inv.unpack(ctx, key, old); !IsDamage(err) {
			return err
		}
	}
	next, firstChunk, err := inv.chunks.Pack(ctx, chunkGroup(key), text, blob.ChunkSize)
	if err != nil {
		return err
	}
	swapped, err := inv.documents.Swap(ctx, key, next, row.Revision)
	switch {
	case err != nil:
		// The row may have been stored all the same, so its chunks stay.
		return err
	case !swapped:
		return inv.chunks.Discard(ctx, chunkGroup(key), next)
	case old.Parts == 0 && next.Parts == 0:
		return nil
	default:
		// Earlier chunks belong to the old document, or to a writer that has crashed or whose swap must now fail.
		return inv.chunks.RemoveBefore(ctx, chunkGroup(key), cmp.Or(firstChunk, row.Revision))
	}
}

// read returns a document's text, or [ErrNotFound].
func (inv *Inventory) read(ctx context.Context, key string) ([]byte, error) {
	document, err := inv.documentRow(ctx, key)
	if err != nil {
		return nil, err
	}
	return inv.unpack(ctx, key, document)
}

// documentRow returns a document's row, or [ErrNotFound].
func (inv *Inventory) documentRow(ctx context.Context, key string) (blob.Packed, error) {
	document, revision, err := inv.documents.Get(ctx, key)
	if err == nil && revision == 0 {
		err = fmt.Errorf("%s: %w", key, ErrNotFound)
	}
	return document, err
}

// unpack returns a document's text. If the document is replaced during the read, it returns the new text.
func (inv *Inventory) unpack(ctx context.Context, key string, document blob.Packed) ([]byte, error) {
	text, err := inv.chunks.Unpack(ctx, chunkGroup(key), document, MaxCatalog)
	if errors.Is(err, blob.ErrMissingChunk) {
		latest, err := inv.documentRow(ctx, key)
		if err != nil {
			return nil, err
		}
		if !latest.IsSameCopy(document) {
			return inv.unpack(ctx, key, latest)
		}
	}
	if errors.Is(err, blob.ErrCorrupt) {
		return nil, fmt.Errorf("%s in the inventory: %w; run that node to mend it", key, blob.ErrCorrupt)
	}
	if err != nil {
		return nil, fmt.Errorf("%s in the inventory: %w", key, err)
	}
	return text, nil
}
