package ca

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// startRouted starts a server of a cluster, with routes to some others. Its users have their accounts' names, and the
// system's has the permissions that the ca gives itself.
func startRouted(t *testing.T, routes string) *server.Server {
	grant, err := api.RoleSystem.Grant(serviceName)
	bustest.Check(t, err)
	allowed, err := json.Marshal(grant.Publish)
	bustest.Check(t, err)
	options := &server.Options{NoSigs: true}
	bustest.Check(t, options.ProcessConfigString(fmt.Sprintf(`
listen: "127.0.0.1:-1"
cluster { name: bunraku, listen: "127.0.0.1:-1", routes: [%s], no_advertise: true }
system_account: SYS
accounts {
  SYS { users: [{user: SYS, password: x, permissions: {publish: %s}}] }
  CORE { users: [{user: CORE, password: x}] }
  NODES { users: [{user: NODES, password: x}] }
}`, routes, allowed)))
	s, err := server.NewServer(options)
	bustest.Check(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	return s
}

func TestIdleClientsAreEvictedFromAServerWithNoRoutes(t *testing.T) {
	t.Parallel()
	sound := startRouted(t, "")
	startRouted(t, fmt.Sprintf(`"nats://%s"`, sound.ClusterAddr()))
	alone := startRouted(t, "")

	arrivals := make(chan string, 10)
	connect := func(account string, first, second *server.Server) *nats.Conn {
		conn, err := nats.Connect(first.ClientURL()+","+second.ClientURL(), nats.DontRandomize(), nats.Timeout(time.Minute),
			nats.UserInfo(account, "x"), nats.ReconnectHandler(func(conn *nats.Conn) { arrivals <- conn.ConnectedServerId() }))
		bustest.Check(t, err)
		t.Cleanup(conn.Close)
		return conn
	}
	connect("NODES", alone, sound)
	connect("CORE", alone, sound)
	bystander := connect("NODES", sound, alone)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	log := bustest.Logger(t)
	monitors := []*routeMonitor{{address: alone.ClientURL(), log: log}, {address: sound.ClientURL(), log: log}}
	for _, m := range monitors {
		running.Go(func() { m.run(ctx, monitors, []nats.Option{nats.UserInfo("SYS", "x")}) })
	}
	for range 2 {
		select {
		case arrived := <-arrivals:
			if arrived != sound.ID() {
				t.Fatal("a client has moved to the server that is cut off")
			}
		case <-ctx.Done():
			t.Fatal("a client has not been moved")
		}
	}
	if moves := bystander.Stats().Reconnects; moves > 0 {
		t.Errorf("a client of the sound server has moved %d times", moves)
	}
}
