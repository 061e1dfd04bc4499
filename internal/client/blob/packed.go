package blob

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"github.com/klauspost/compress/s2"
)

// Packed describes a value that is compressed with S2. The caller keeps it as JSON in a row of its own,
// and so replaces the value with a single write, however large the value is.
//
// To replace a value, call [Bucket.Pack], write the row, and then remove the chunks that no row points to.
type Packed struct {
	// SHA256 is the digest of the value before compression.
	SHA256 string `json:"sha256"`
	// Data is the compressed value, if that is small enough for the row.
	Data []byte `json:"data,omitempty"`
	// Upload and Parts are set if the value is too large for Data. Upload is the unique last token of the name of its
	// chunks, and Parts is their number.
	Upload string `json:"upload,omitempty"`
	Parts  int    `json:"parts,omitempty"`
}

func (p Packed) name(group string) string { return group + "." + p.Upload }

// IsSameCopy reports whether p and other are the same stored copy of a value. The digest alone cannot tell:
// a damaged value that is written again keeps its digest.
func (p Packed) IsSameCopy(other Packed) bool {
	return p.SHA256 == other.SHA256 && p.Upload == other.Upload && bytes.Equal(p.Data, other.Data)
}

// Pack compresses a value. If more than maxInline bytes remain, it writes them as chunks under a new name in a group. It
// also returns the revision of the first chunk, or 0 if it wrote none. If it fails, it removes the chunks that it wrote.
func (b *Bucket) Pack(ctx context.Context, group string, value []byte, maxInline int) (p Packed, firstRevision uint64, err error) {
	p.SHA256 = Digest(value)
	compressed := s2.EncodeBetter(nil, value)
	if len(compressed) <= maxInline {
		p.Data = compressed
		return p, 0, nil
	}
	p.Upload = uuid.NewString()
	_, err = Split(bytes.NewReader(compressed), func(index int, chunk []byte) error {
		revision, err := b.PutChunk(ctx, p.name(group), index, chunk)
		if index == 0 {
			firstRevision = revision
		}
		p.Parts++
		return err
	})
	if err != nil {
		return Packed{}, 0, errors.Join(err, b.Discard(ctx, group, p))
	}
	return p, firstRevision, nil
}

// Unpack returns a value, verified. It fails with [ErrCorrupt] if the value is damaged, and takes one that claims
// more than maxSize bytes as damaged. After [ErrMissingChunk], read the row again: the value may have been replaced.
func (b *Bucket) Unpack(ctx context.Context, group string, p Packed, maxSize int) ([]byte, error) {
	// Clip keeps append from writing into memory that other readers of p share.
	compressed := slices.Clip(p.Data)
	for index := range p.Parts {
		chunk, err := b.Chunk(ctx, p.name(group), index)
		if err != nil {
			return nil, fmt.Errorf("part %d: %w", index, err)
		}
		compressed = append(compressed, chunk...)
	}
	// Decode allocates whatever size the header states, so a damaged header is caught first.
	if size, err := s2.DecodedLen(compressed); err != nil || size > maxSize {
		return nil, ErrCorrupt
	}
	value, err := s2.Decode(nil, compressed)
	if err != nil || Digest(value) != p.SHA256 {
		return nil, ErrCorrupt
	}
	return value, nil
}

// Discard removes the chunks of a value, if it has any.
func (b *Bucket) Discard(ctx context.Context, group string, p Packed) error {
	if p.Upload == "" {
		return nil
	}
	return b.Remove(ctx, p.name(group))
}
