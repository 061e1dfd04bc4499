package tool

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/bunraku-project/bunraku/pkg/support/command"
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

// proxyFor chooses a proxy by the environment of the run that makes the request.
// [http.ProxyFromEnvironment] would read the process's environment, and only once.
func proxyFor(request *http.Request) (*url.URL, error) {
	ctx := request.Context()
	// As in Puppet, the name in lower case wins.
	setting := func(name string) string {
		return cmp.Or(command.Getenv(ctx, name), command.Getenv(ctx, strings.ToUpper(name)))
	}
	config := httpproxy.Config{HTTPProxy: setting("http_proxy"), HTTPSProxy: setting("https_proxy"), NoProxy: setting("no_proxy")}
	return config.ProxyFunc()(request.URL)
}

// NewWebClient returns a client for downloads.
func NewWebClient() *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy: proxyFor,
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
