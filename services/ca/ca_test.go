package ca_test

import (
	"testing"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/bustest"
	"github.com/bunraku-project/bunraku/internal/bus/fleettest"
	"github.com/nats-io/nats.go"
)

func TestRevocationDisconnects(t *testing.T) {
	f := fleettest.Start(t)
	closed := make(chan struct{})
	f.Connect(bus.RoleNode, "web", nats.NoReconnect(), nats.ClosedHandler(func(*nats.Conn) { close(closed) }))
	_, err := bus.RevokeCertificates.Call(f.Ctx, bus.OperatorCaller(f.Connect(bus.RoleAdmin, "root"), "root"), bus.Revocation{Name: "web"})
	bustest.Check(t, err)
	select {
	case <-closed:
	case <-f.Ctx.Done():
		t.Fatal("the node is still connected")
	}
}
