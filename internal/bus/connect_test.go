package bus

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/rs/zerolog"
)

func TestAMalformedAddressIsNotQuoted(t *testing.T) {
	if _, err := Connect("nats://secret@127.0.0.1:port", "test", zerolog.Nop()); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}

func TestCheckServerVersion(t *testing.T) {
	for version, ok := range map[string]bool{
		"2.15.3": true, "2.15.10": true, "2.16.0-RC.1": true, "3.0.0": true,
		"2.15.2": false, "2.9.25": false, "": false,
	} {
		if err := checkServerVersion(version); (err == nil) != ok {
			t.Errorf("%q: %v", version, err)
		}
	}
}

func TestConnectingToASilentBusEndsWithItsContext(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		if conn, err := silent.Accept(); err == nil {
			context.AfterFunc(t.Context(), func() { _ = conn.Close() })
		}
	}()
	if _, err := ConnectContext(ctx, silent.Addr().String(), "test", zerolog.Nop()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
