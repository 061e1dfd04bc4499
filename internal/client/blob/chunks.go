package blob

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"
	"strings"
)

// ChunkSize is the length of every chunk but the last. It leaves room for
// headers under NATS's default limit of 1 MiB a message.
const ChunkSize = 512 << 10

var (
	// ErrNotFound means that the store holds no such content.
	ErrNotFound = errors.New("no such content")
	// ErrCorrupt means that content does not match its digest.
	ErrCorrupt = errors.New("content does not match its digest")
)

// Ref identifies content.
type Ref struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// Digest returns the SHA-256 of data in lower-case hexadecimal.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// ValidDigest reports whether text has the form that Digest returns.
func ValidDigest(text string) bool {
	return len(text) == 2*sha256.Size && strings.Trim(text, "0123456789abcdef") == ""
}

// Split hands each chunk of r to put, and returns the digest and size of the whole. It reuses the chunk's memory once
// put returns. Empty content has no chunks.
func Split(r io.Reader, put func(index int, chunk []byte) error) (Ref, error) {
	whole := sha256.New()
	var chunk bytes.Buffer
	var size int64
	for index := 0; ; index++ {
		chunk.Reset()
		n, err := chunk.ReadFrom(io.LimitReader(r, ChunkSize))
		if err != nil {
			return Ref{}, err
		}
		if n == 0 {
			return Ref{SHA256: hex.EncodeToString(whole.Sum(nil)), Size: size}, nil
		}
		if err := put(index, chunk.Bytes()); err != nil {
			return Ref{}, err
		}
		whole.Write(chunk.Bytes())
		size += n
	}
}

// Identify reads r to its end, and returns the digest and size of its content.
func Identify(r io.Reader) (Ref, error) {
	return Split(r, func(int, []byte) error { return nil })
}

// ChunkAt returns one chunk of content that is kept whole, as in a file. Past the end it fails with [ErrNotFound].
func ChunkAt(content io.ReaderAt, index int) ([]byte, error) {
	if index < 0 || int64(index) >= math.MaxInt64/ChunkSize {
		return nil, fmt.Errorf("%w: chunk %d", ErrNotFound, index)
	}
	chunk := make([]byte, ChunkSize)
	n, err := content.ReadAt(chunk, int64(index)*ChunkSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if n == 0 {
		return nil, fmt.Errorf("%w: chunk %d", ErrNotFound, index)
	}
	return chunk[:n], nil
}

// Join returns a reader of the content whose chunks are supplied by the function get. It holds one chunk at a time, and
// fails with ErrCorrupt in place of the last chunk if the whole does not match ref.
func Join(ref Ref, get func(index int) ([]byte, error)) io.Reader {
	return &joiner{ref: ref, get: get, left: ref.Size, whole: sha256.New()}
}

// joiner is the reader that [Join] returns.
type joiner struct {
	ref    Ref
	get    func(index int) ([]byte, error)
	whole  hash.Hash
	next   int
	left   int64
	unread []byte
	err    error
}

func (j *joiner) Read(p []byte) (int, error) {
	if len(j.unread) == 0 && j.err == nil {
		j.unread, j.err = j.fetch()
	}
	if len(j.unread) == 0 {
		return 0, j.err
	}
	n := copy(p, j.unread)
	j.unread = j.unread[n:]
	return n, nil
}

// fetch returns the next chunk. With the last one it also returns [io.EOF].
func (j *joiner) fetch() (chunk []byte, err error) {
	if j.left > 0 {
		if chunk, err = j.get(j.next); err != nil {
			return nil, err
		}
		if int64(len(chunk)) != min(j.left, ChunkSize) {
			return nil, fmt.Errorf("%w: chunk %d has %d bytes", ErrCorrupt, j.next, len(chunk))
		}
		j.whole.Write(chunk)
		j.next++
		j.left -= int64(len(chunk))
	}
	if j.left > 0 {
		return chunk, nil
	}
	if j.left < 0 || hex.EncodeToString(j.whole.Sum(nil)) != j.ref.SHA256 {
		return nil, fmt.Errorf("%w: %.64s", ErrCorrupt, j.ref.SHA256)
	}
	return chunk, io.EOF
}
