package blob

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
)

// Gzip compresses a value that programs in any language must be able to read.
func Gzip(value []byte) []byte {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	// Neither can fail, since they write to memory.
	_, _ = w.Write(value)
	_ = w.Close()
	return compressed.Bytes()
}

// Gunzip undoes [Gzip]. It fails with [ErrCorrupt] if the data is damaged, or holds more than maxSize bytes.
func Gunzip(compressed []byte, maxSize int64) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	value, err := io.ReadAll(io.LimitReader(r, maxSize+1))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	if int64(len(value)) > maxSize {
		return nil, fmt.Errorf("%w: it holds more than %d bytes", ErrCorrupt, maxSize)
	}
	return value, nil
}

// GzipSize returns the size of the value that [Gzip] was given, which gzip notes in its last four bytes.
func GzipSize(compressed []byte) int64 {
	const trailer = 4
	if len(compressed) < trailer {
		return 0
	}
	return int64(binary.LittleEndian.Uint32(compressed[len(compressed)-trailer:]))
}
