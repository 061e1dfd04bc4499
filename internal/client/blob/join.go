package blob

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
)

// Join returns a reader of the content whose chunks get supplies. It holds one
// chunk at a time, and fails with ErrCorrupt in place of the last chunk if the
// whole does not match ref.
func Join(ref Ref, get func(index int) ([]byte, error)) io.Reader {
	return &joiner{ref: ref, get: get, left: ref.Size, whole: sha256.New()}
}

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
