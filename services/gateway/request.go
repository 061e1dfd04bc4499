package gateway

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
)

const (
	typeJSON     = "application/json"
	typeRichJSON = "application/vnd.puppet.rich+json"
	typeText     = "text/plain"
	typeBinary   = "application/octet-stream"
)

// request is one exchange with an agent.
type request struct {
	*http.Request
	ctx context.Context
	w   http.ResponseWriter
	// key is the part of the path after the route's prefix, such as the name of a node or of a file.
	key   string
	query url.Values
	// status is zero until the reply has begun.
	status int

	// The rest is set once the ca has admitted the client.
	certificate *x509.Certificate
	node        string
	caller      rpc.Caller
}

// checkName refuses a request that names a node other than the one in its certificate.
func (r *request) checkName(where, name string) error {
	if name != r.node {
		return fail(http.StatusForbidden, "the certificate is that of %s, and the %s names %.255q", r.node, where, name)
	}
	return nil
}

// begin sends the status and the headers of the reply.
func (r *request) begin(status int, contentType string, size int64) {
	r.status = status
	r.w.Header().Set("Content-Type", contentType)
	r.w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	r.w.WriteHeader(status)
}

func (r *request) reply(status int, contentType string, body []byte) {
	r.begin(status, contentType, int64(len(body)))
	_, _ = r.w.Write(body) // This fails only if the client has gone.
}

func (r *request) replyJSON(v any) error {
	body, err := json.Marshal(v)
	if err == nil {
		r.reply(http.StatusOK, typeJSON, body)
	}
	return err
}

// limitedBody returns a reader that fails past a limit. Its other errors become a 400.
func (r *request) limitedBody(limit int64) (io.Reader, error) {
	if r.ContentLength > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, fail(http.StatusUnsupportedMediaType, "a body may not be compressed")
	}
	return bodyReader{http.MaxBytesReader(r.w, r.Body, limit)}, nil
}

type bodyReader struct{ body io.Reader }

func (b bodyReader) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	_, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	if err != nil && !isTooLarge && !errors.Is(err, io.EOF) {
		err = fail(http.StatusBadRequest, "reading the body: %v", err)
	}
	return n, err
}

// openBody waits until the node is sending no other body. The node's next body must in turn wait until this request ends.
func (s *Service) openBody(r *request, limit int64) (io.Reader, error) {
	body, err := r.limitedBody(limit)
	if err != nil {
		return nil, err
	}
	unlock, err := s.sending.Lock(r.ctx, r.node)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(r.ctx, unlock)
	// The server's own read timeout is short, since it is meant for clients with no certificate.
	deadline, _ := r.ctx.Deadline()
	return body, http.NewResponseController(r.w).SetReadDeadline(deadline)
}

// readBody returns the whole body of a node's request, once there is memory for it.
func (s *Service) readBody(r *request, limit int64) ([]byte, error) {
	body, err := s.openBody(r, limit)
	if err != nil {
		return nil, err
	}
	// A body of unknown length reserves the most that it could need.
	room := r.ContentLength
	if room < 0 {
		room = limit
	}
	if err := s.bodies.Acquire(r.ctx, room); err != nil {
		return nil, err
	}
	context.AfterFunc(r.ctx, func() { s.bodies.Release(room) })
	whole, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	// The node may have been revoked while it was sending.
	return whole, s.admit(r.ctx, r)
}

// send replies with content, which is checked against its digest before the last chunk is sent.
func (s *Service) send(r *request, content blob.Ref, read func(ctx context.Context, index int) ([]byte, error)) error {
	whole := blob.Join(content, func(index int) ([]byte, error) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTime)
		defer cancel()
		// Checking the certificate at each chunk ends the download of a node that has been revoked.
		if index > 0 {
			if err := s.admit(ctx, r); err != nil {
				return nil, err
			}
		}
		return read(ctx, index)
	})
	// Even empty content needs a buffer of one byte to be read to its end.
	bufferSize := max(1, min(content.Size, blob.ChunkSize))
	chunk := make([]byte, bufferSize)
	for {
		n, err := whole.Read(chunk)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		// The reply begins only after the first read, so that a failure of that read can still get an error status.
		if r.status == 0 {
			r.begin(http.StatusOK, typeBinary, content.Size)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		deadline := time.Now().Add(requestTime)
		if err := http.NewResponseController(r.w).SetWriteDeadline(deadline); err != nil {
			return err
		}
		if _, err := r.w.Write(chunk[:n]); err != nil {
			return fail(http.StatusBadRequest, "sending content: %v", err)
		}
	}
}
