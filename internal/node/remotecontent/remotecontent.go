// Package remotecontent reads the sources that name another file server, as in puppet://HOST/MOUNT/PATH.
// It speaks the file_metadata, file_metadatas and file_content parts of Puppet's HTTPS API, with the node's certificate.
package remotecontent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"sync"

	"github.com/bunraku-project/bunraku/internal/node/httpclient"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

const (
	// maxMetadata bounds one answer about files. It has room for a tree of 200,000 files, the most that a catalog's own sources may have.
	maxMetadata = 128 << 20
	// maxErrorText is how much of a server's refusal is quoted.
	maxErrorText = 300
)

// Identity returns the node's certificate, and the authorities that it trusts. If it returns no authorities, the system's are trusted.
type Identity func() (tls.Certificate, []*x509.Certificate, error)

// Client asks file servers on behalf of one run.
type Client struct {
	environment string
	// web is made at the first request, since most runs make none.
	web func() (*http.Client, error)
	// closeIdle is nil until there is a web client.
	closeIdle func()
}

// NewClient returns a client that names an environment in its requests. A nil identity makes every request fail.
func NewClient(identity Identity, environment string) *Client {
	c := &Client{environment: environment}
	c.web = sync.OnceValues(func() (*http.Client, error) {
		config, err := tlsConfig(identity)
		if err != nil {
			return nil, err
		}
		web := httpclient.New(config)
		// A redirect would offer the node's certificate to a server that the code does not name.
		web.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		c.closeIdle = web.CloseIdleConnections
		return web, nil
	})
	return c
}

func tlsConfig(identity Identity) (*tls.Config, error) {
	if identity == nil {
		return nil, errors.New("this run has no certificate to show to another file server")
	}
	certificate, authorities, err := identity()
	if err != nil {
		// Only the text is kept, since a missing file of the certificate must not pass for a missing source.
		return nil, errors.New(err.Error())
	}
	config := &tls.Config{
		MinVersion: tls.VersionTLS12,
		// Go would hold back a certificate whose issuer the server does not name, and Puppet does not.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil },
	}
	if len(authorities) > 0 {
		config.RootCAs = x509.NewCertPool()
	}
	for _, authority := range authorities {
		config.RootCAs.AddCert(authority)
	}
	return config, nil
}

// Close ends the connections that are kept open.
func (c *Client) Close() {
	if c.closeIdle != nil {
		c.closeIdle()
	}
}

// Source returns the files of a server, which is given as HOST:PORT, for one resource.
func (c *Client) Source(server string, request resource.FileRequest) resource.ContentSource {
	return &source{client: c, server: server, request: request}
}

// get returns the body of a successful answer. For the status 404 its error is [fs.ErrNotExist].
func (c *Client) get(ctx context.Context, server, endpoint, name string, query url.Values) (io.ReadCloser, error) {
	web, err := c.web()
	if err != nil {
		return nil, err
	}
	query.Set("environment", c.environment)
	address := url.URL{Scheme: "https", Host: server, Path: "/puppet/v3/" + endpoint + "/" + name, RawQuery: query.Encode()}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "Bunraku")
	request.Header.Set("Accept", "application/json")
	if endpoint == "file_content" {
		request.Header.Set("Accept", "application/octet-stream")
	}
	response, err := web.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("cannot reach the file server %s: %w", server, failure.Err)
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusNotFound {
		return nil, fs.ErrNotExist
	}
	// The status is reason enough if the body cannot be read.
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorText))
	return nil, fmt.Errorf("the file server %s answered %s: %q", server, response.Status, text)
}

// getJSON decodes an answer into the metadata of one file, or of a list of them.
func getJSON[T metadata | []metadata](ctx context.Context, s *source, endpoint, name string, query url.Values) (T, error) {
	var answer T
	body, err := s.client.get(ctx, s.server, endpoint, name, query)
	if err != nil {
		return answer, err
	}
	defer func() { _ = body.Close() }()
	err = json.NewDecoder(io.LimitReader(body, maxMetadata)).Decode(&answer)
	if err != nil {
		return answer, fmt.Errorf("the file server %s did not answer with Puppet's metadata in JSON, of at most %d MiB: %w",
			s.server, maxMetadata>>20, err)
	}
	return answer, nil
}
