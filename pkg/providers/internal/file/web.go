package file

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/bunraku-project/bunraku/internal/node/httpclient"
)

// request asks a web server for a source. Any status but 200 is an error.
func (p *provider) request(ctx context.Context, method string, s source) (*http.Response, error) {
	if p.web == nil {
		p.web = httpclient.New(nil)
	}
	request, err := http.NewRequestWithContext(ctx, method, s.web.String(), http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "Bunraku")
	response, err := p.web.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		// The outer error repeats the address, with any token in its query.
		return nil, failure.Err
	}
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	_ = response.Body.Close()
	switch response.StatusCode {
	case http.StatusNotFound, http.StatusGone:
		return nil, fmt.Errorf("the server answered %s: %w", response.Status, fs.ErrNotExist)
	case http.StatusForbidden, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		// A signed address is often good only for GET.
		if method == http.MethodHead {
			return p.request(ctx, http.MethodGet, s)
		}
	}
	return nil, fmt.Errorf("the server answered %s", response.Status)
}

// inspectWeb learns the time and the digests of a source from the server's headers.
func (p *provider) inspectWeb(ctx context.Context, s source) (*origin, error) {
	response, err := p.request(ctx, http.MethodHead, s)
	if err != nil {
		return nil, err
	}
	_ = response.Body.Close()
	found := &origin{source: s, digests: map[string]string{}}
	found.Modified, _ = http.ParseTime(response.Header.Get("Last-Modified"))
	md5Bytes, err := base64.StdEncoding.DecodeString(response.Header.Get("Content-MD5"))
	md5Sum := hex.EncodeToString(md5Bytes)
	if err == nil && isValidDigest("md5", md5Sum) {
		found.digests["md5"] = md5Sum
	}
	for _, checksum := range announcedChecksums {
		if sum := strings.ToLower(response.Header.Get("X-Checksum-" + checksum)); isValidDigest(checksum, sum) {
			found.digests[checksum] = sum
		}
	}
	// A weak ETag starts with W/, and so is never a valid digest.
	etag := strings.ToLower(strings.Trim(response.Header.Get("ETag"), `"`))
	if etagChecksum(etag) != "" {
		found.digests["etag"] = etag
	}
	return found, nil
}

// etagChecksum returns the checksum whose digests look like an ETag, or "" if there is none.
func etagChecksum(etag string) string {
	for _, checksum := range announcedChecksums {
		if isValidDigest(checksum, etag) {
			return checksum
		}
	}
	return ""
}

// announcedChecksums are the checksums that a web server may announce for a source, best first.
var announcedChecksums = [...]string{"sha256", "sha1", "md5"}

func (p *provider) download(ctx context.Context, s source) (io.ReadCloser, error) {
	response, err := p.request(ctx, http.MethodGet, s)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}
