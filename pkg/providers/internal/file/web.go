package file

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// patience is how long a web server may stay silent.
const patience = 2 * time.Minute

// patientConn fails a read that takes too long, however long the whole download may take.
type patientConn struct{ net.Conn }

func (c patientConn) Read(data []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	return c.Conn.Read(data)
}

func newWebClient() *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		// Otherwise a .gz that is served with a Content-Encoding would arrive unpacked.
		DisableCompression: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return patientConn{conn}, nil
		},
	}}
}

func (p *provider) request(ctx context.Context, method string, s source) (*http.Response, error) {
	if p.web == nil {
		p.web = newWebClient()
	}
	request, err := http.NewRequestWithContext(ctx, method, s.web.String(), http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "Bunraku")
	response, err := p.web.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err // The rest repeats the address, with any token in its query.
	}
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	_ = response.Body.Close()
	switch response.StatusCode {
	case http.StatusNotFound, http.StatusGone:
		return nil, fmt.Errorf("the server answered %s: %w", response.Status, fs.ErrNotExist)
	case http.StatusForbidden, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		if method == http.MethodHead { // A signed address is often good only for GET.
			return p.request(ctx, http.MethodGet, s)
		}
	}
	return nil, fmt.Errorf("the server answered %s", response.Status)
}

func (p *provider) inspectWeb(ctx context.Context, s source) (*origin, error) {
	response, err := p.request(ctx, http.MethodHead, s)
	if err != nil {
		return nil, err
	}
	_ = response.Body.Close()
	found := &origin{source: s, digests: map[string]string{}}
	found.Modified, _ = http.ParseTime(response.Header.Get("Last-Modified"))
	if sum, err := base64.StdEncoding.DecodeString(response.Header.Get("Content-MD5")); err == nil && isValidDigest("md5", hex.EncodeToString(sum)) {
		found.digests["md5"] = hex.EncodeToString(sum)
	}
	for _, checksum := range announcedChecksums {
		if sum := strings.ToLower(response.Header.Get("X-Checksum-" + checksum)); isValidDigest(checksum, sum) {
			found.digests[checksum] = sum
		}
	}
	return found, nil
}

// announcedChecksums are those that a source may give for itself, best first.
var announcedChecksums = [...]string{"sha256", "sha1", "md5"}

func (p *provider) download(ctx context.Context, s source) (io.ReadCloser, error) {
	response, err := p.request(ctx, http.MethodGet, s)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}
