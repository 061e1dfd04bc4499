package rpc_test

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func TestAnOperatorsCallOutlastsAMoveOnlyInACluster(t *testing.T) {
	for servers, want := range map[int]error{1: nats.ErrDisconnected, 2: nil} {
		b := bustest.Start(t)
		// The same server stands for each of a cluster's.
		url := strings.Repeat(","+b.Connect("first").ConnectedUrl(), servers)[1:]
		conn, err := bus.Connect(url, "admin", b.Log)
		bustest.Check(t, err)
		defer conn.Close()
		move := sync.OnceValue(conn.ForceReconnect)
		echo(t, b, func(api.CatalogRequest) error { return move() })
		_, err = api.CompileCatalog.Call(b.Ctx, rpc.OperatorCaller(conn, "admin"), api.CatalogRequest{Facts: []byte("{}")})
		if !errors.Is(err, want) {
			t.Errorf("with %d servers the call gave %v, want %v", servers, err, want)
		}
	}
}
