package file

import (
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"math"
	"strings"
)

// liteLength is how much of a file the "lite" checksums look at.
const liteLength = 512

// digester computes one of the checksums that are digests.
type digester struct {
	hash hash.Hash
	// wanted is how many more bytes count.
	wanted int64
}

// newDigester returns false for a checksum that is not a digest, such as mtime.
func newDigester(checksum string) (*digester, bool) {
	d := &digester{wanted: math.MaxInt64}
	algorithm, lite := strings.CutSuffix(checksum, "lite")
	if lite {
		d.wanted = liteLength
	}
	switch algorithm {
	// OpenVox takes etag to mean md5 unless the source is on the web.
	case "md5", "etag":
		d.hash = md5.New()
	case "sha1":
		d.hash = sha1.New()
	case "sha224":
		d.hash = sha256.New224()
	case "sha256":
		d.hash = sha256.New()
	case "sha384":
		d.hash = sha512.New384()
	case "sha512":
		d.hash = sha512.New()
	}
	return d, d.hash != nil
}

func (d *digester) Write(data []byte) (int, error) {
	counted := min(int64(len(data)), d.wanted)
	d.hash.Write(data[:counted])
	d.wanted -= counted
	return len(data), nil
}

func (d *digester) sum() string { return hex.EncodeToString(d.hash.Sum(nil)) }

func isValidDigest(checksum, text string) bool {
	d, ok := newDigester(checksum)
	return ok && len(text) == 2*d.hash.Size() && strings.Trim(text, "0123456789abcdef") == ""
}

// opener opens some content.
type opener func(ctx context.Context) (io.ReadCloser, error)

// digest reads content in constant memory.
func (p *provider) digest(ctx context.Context, checksum string, open opener) (string, error) {
	d, _ := newDigester(checksum)
	err := p.copy(ctx, d, open, d.wanted)
	return d.sum(), err
}

// copy writes up to limit bytes of content, and stops soon after ctx ends.
func (p *provider) copy(ctx context.Context, to io.Writer, open opener, limit int64) error {
	content, err := open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	for err == nil && limit > 0 {
		var length int
		size := min(int64(len(p.buffer)), limit)
		length, err = content.Read(p.buffer[:size])
		if length > 0 {
			if _, err := to.Write(p.buffer[:length]); err != nil {
				return err
			}
		}
		limit -= int64(length)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
