package tool

import (
	"context"
	"net"
	"net/http"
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

// NewWebClient returns a client for downloads.
func NewWebClient() *http.Client {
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
