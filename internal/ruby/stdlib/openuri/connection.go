package openuri

import (
	"context"
	"net"
	"time"
)

// timedConn is a connection on which each read has its own deadline, so that a silent server cannot hold up a compile.
type timedConn struct{ net.Conn }

func (c timedConn) Read(buffer []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(networkTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(buffer)
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: networkTimeout}
	connection, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return timedConn{connection}, nil
}
