// Package httpclient makes the HTTP clients with which a run fetches files.
package httpclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/bunraku-project/bunraku/pkg/support/command"
)

// idleTimeout is how long a web server may send nothing, and how long connecting may take.
const idleTimeout = 2 * time.Minute

// idleTimeoutConn fails a read after idleTimeout. The download as a whole has no limit.
type idleTimeoutConn struct{ net.Conn }

func (c idleTimeoutConn) Read(data []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(idleTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(data)
}

// proxyFor chooses a proxy by the environment of the run that makes the request.
// [http.ProxyFromEnvironment] would read the process's environment, and only once.
func proxyFor(request *http.Request) (*url.URL, error) {
	ctx := request.Context()
	// As in Puppet, the name in lower case wins.
	setting := func(name string) string {
		return cmp.Or(command.Getenv(ctx, name), command.Getenv(ctx, strings.ToUpper(name)))
	}
	config := httpproxy.Config{HTTPProxy: setting("http_proxy"), HTTPSProxy: setting("https_proxy"), NoProxy: setting("no_proxy")}
	choose := config.ProxyFunc()
	return choose(request.URL)
}

// New returns a client. With a nil config, it trusts the system's authorities and shows no certificate.
func New(config *tls.Config) *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy:           proxyFor,
		TLSClientConfig: config,
		// Otherwise a .gz that is served with a Content-Encoding would arrive unpacked.
		DisableCompression: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			dialer := &net.Dialer{Timeout: idleTimeout}
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return idleTimeoutConn{conn}, nil
		},
	}}
}
