package openuri

import (
	"context"
	"net"
	"time"
)

// impatient is a connection on which each read has its own deadline, so that a silent server cannot hold up a compile.
type impatient struct{ net.Conn }

func (c impatient) Read(buffer []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	return c.Conn.Read(buffer)
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: patience}
	connection, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return impatient{connection}, nil
}
