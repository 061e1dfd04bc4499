package webclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"
)

// These are Puppet's defaults for http_connect_timeout and http_read_timeout.
const (
	connectTimeout = 2 * time.Minute
	readTimeout    = 10 * time.Minute
)

// Identity returns a node's current certificate, and the authorities that it trusts, if it has any.
type Identity func() (tls.Certificate, []*x509.Certificate, error)

// exchange sends a request once.
func (c Client) exchange(ctx context.Context, request Request) (*Response, error) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	ctx = httptrace.WithClientTrace(ctx, trace)
	address := *request.URL
	address.User = nil
	sent, err := http.NewRequestWithContext(ctx, request.Method, address.String(), strings.NewReader(request.Body))
	if err != nil {
		return nil, err
	}
	sent.Header = request.Header
	sent.Host = request.Header.Get("Host")
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dial, TLSHandshakeTimeout: connectTimeout, DisableKeepAlives: true,
	}
	if address.Scheme == "https" {
		transport.TLSClientConfig, err = c.tlsConfig(request)
		if err != nil {
			return nil, err
		}
	}
	received, err := transport.RoundTrip(sent)
	if err != nil && !connected.Load() {
		return nil, fmt.Errorf("%w: %w", ErrNoConnection, err)
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = received.Body.Close() }()
	// One byte more than the limit is read, to tell whether there is more.
	body, err := io.ReadAll(io.LimitReader(received.Body, int64(c.MostBytes)+1))
	if err != nil {
		return nil, err
	}
	if len(body) > c.MostBytes {
		return nil, fmt.Errorf("%w: the limit is %d MiB", ErrTooLarge, c.MostBytes>>20)
	}
	_, reason, _ := strings.Cut(received.Status, " ")
	return &Response{URL: request.URL, Code: received.StatusCode, Reason: reason, Header: received.Header, Body: string(body)}, nil
}

// tlsConfig trusts only the node's authorities, unless the node has none or the request asks for the system's authorities too.
func (c Client) tlsConfig(request Request) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.Identity == nil {
		return config, nil
	}
	certificate, authorities, err := c.Identity()
	if err != nil {
		return nil, err
	}
	if !request.anonymous {
		// Go would hold back a certificate whose issuer the server does not name, and Puppet does not.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
	}
	if len(authorities) == 0 {
		return config, nil
	}
	config.RootCAs = x509.NewCertPool()
	if request.SystemStore {
		config.RootCAs, err = x509.SystemCertPool()
		if err != nil {
			return nil, fmt.Errorf("cannot read the system's authorities: %w", err)
		}
	}
	for _, authority := range authorities {
		config.RootCAs.AddCert(authority)
	}
	return config, nil
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: connectTimeout}
	connection, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return timedConn{connection}, nil
}

// timedConn gives each read its own deadline, so that a silent server cannot hold up a run for ever.
type timedConn struct{ net.Conn }

func (c timedConn) Read(buffer []byte) (int, error) {
	err := c.SetReadDeadline(time.Now().Add(readTimeout))
	if err != nil {
		return 0, err
	}
	return c.Conn.Read(buffer)
}
