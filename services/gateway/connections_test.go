package gateway

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// listenWithin returns a listener, a function that connects to it, and the connections that it accepts.
func listenWithin(t *testing.T, limits connectionLimits) (listener *limitedListener, dial func() net.Conn, accepted <-chan *countedConn) {
	listener = newLimitedListener(must(net.Listen("tcp", "127.0.0.1:0")), limits, func() {})
	t.Cleanup(func() { _ = listener.Close() })
	conns := make(chan *countedConn, 16)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			conns <- conn.(*countedConn)
		}
	}()
	return listener, func() net.Conn {
		conn := must(net.Dial("tcp", listener.Addr().String()))
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}, conns
}

func TestAnAddressIsLimitedUntilItsConnectionsShowANode(t *testing.T) {
	listener, dial, accepted := listenWithin(t, connectionLimits{total: 10, perAddress: 1, perNode: 1})
	dial()
	first := <-accepted
	if _, err := dial().Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Fatalf("a connection over the limit got %v", err)
	}
	if !first.assignToNode("web") {
		t.Fatal("a node's first connection was refused")
	}
	dial()
	second := <-accepted
	if second.assignToNode("web") {
		t.Error("a node got more than its limit")
	}
	bustest.Check(t, first.Close())
	if !second.assignToNode("web") {
		t.Error("a closed connection still counts")
	}
	_ = first.Close()
	if listener.open[owner{node: "web"}] != 1 {
		t.Error("a connection that was closed twice was taken off twice")
	}
	bustest.Check(t, second.Close())
	if len(listener.open) != 0 {
		t.Errorf("with no connection left, the counts are %v", listener.open)
	}
}

func TestConnectionsOverTheTotalWait(t *testing.T) {
	// If the second connection were accepted before the first is closed, the limit of its address would close it.
	_, dial, accepted := listenWithin(t, connectionLimits{total: 1, perAddress: 1, perNode: 1})
	dial()
	first := <-accepted
	waiting := dial()
	go func() {
		_ = first.Close()
		second := <-accepted
		_, _ = io.WriteString(second, "served")
		_ = second.Close()
	}()
	if got, err := io.ReadAll(waiting); string(got) != "served" {
		t.Errorf("the waiting connection got %q, %v", got, err)
	}
}

func TestOneNodeCannotTakeEveryConnection(t *testing.T) {
	s := startSite(t, emptySite())
	ask := func(c *client) int {
		conn := must(tls.Dial("tcp", s.gateways[0].Address().String(), c.transport.TLSClientConfig))
		t.Cleanup(func() { _ = conn.Close() })
		fmt.Fprintf(conn, "GET /puppet/v3/node/%s HTTP/1.1\r\nHost: x\r\n\r\n", c.name)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		bustest.Check(t, err)
		_ = response.Body.Close()
		return response.StatusCode
	}
	web := s.enrol("web")
	for i := range defaultConnectionLimits().perNode {
		if status := ask(web); status != http.StatusOK {
			t.Fatalf("connection %d got %d", i, status)
		}
	}
	if status := ask(web); status != http.StatusTooManyRequests {
		t.Errorf("a connection over the limit got %d", status)
	}
	if status := ask(s.enrol("db")); status != http.StatusOK {
		t.Errorf("another node at the same address got %d", status)
	}
}
