package security

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/testkit/fleettest"
)

func TestANodeThatFloodsProgressIsMuted(t *testing.T) {
	for name, flood := range map[string]struct{ messages, size int }{"large": {600, 60 << 10}, "small": {300_000, 1}} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			honest := f.Connect(api.RoleNode, victim)
			f.check(honest.PublishMsg(f.message(events.ProgressSubject(victim), events.TypeRunStarted, events.RunStarted{})))
			f.check(honest.Flush())

			kicked := make(chan struct{})
			flooder := f.Connect(api.RoleNode, rogue, nats.NoReconnect(), nats.DisconnectErrHandler(func(*nats.Conn, error) { close(kicked) }))
			for range flood.messages {
				if flooder.Publish(events.ProgressSubject(rogue), make([]byte, flood.size)) != nil {
					break
				}
			}
			select {
			case <-kicked:
			case <-f.Ctx.Done():
				t.Fatal("the flooder is still connected")
			}

			again := f.Connect(api.RoleNode, rogue)
			f.check(again.Publish(events.ProgressSubject(rogue), nil))
			if !f.denied(again, "Publish", events.ProgressSubject(rogue)) {
				t.Error("it may send progress again at once")
			}
			f.report(rogue)

			f.check(honest.Publish(events.ProgressSubject(victim), nil))
			if f.denied(honest, "Publish", events.ProgressSubject(victim)) {
				t.Error("another node is muted too")
			}
			stream, err := f.js.Stream(f.Ctx, events.StreamProgress)
			f.check(err)
			if first, err := stream.GetMsg(f.Ctx, 1); err != nil || first.Subject != events.ProgressSubject(victim) {
				t.Errorf("the other node's progress is gone: %v", err)
			}
		})
	}
}

func TestOneNameHasOnlySoManyConnections(t *testing.T) {
	for role, limit := range map[api.Role]int{api.RoleNode: 16, api.RoleWatch: 128} {
		t.Run(string(role), func(t *testing.T) {
			f := start(t)
			options := f.Options(role, rogue)
			dial := func() (*nats.Conn, error) {
				conn, err := fleettest.Dial(f.Ctx, f.URL(), rogue, f.Log, options...)
				t.Cleanup(conn.Close)
				return conn, err
			}
			var open []*nats.Conn
			for range limit {
				conn, err := dial()
				f.check(err)
				open = append(open, conn)
			}
			if _, err := dial(); !errors.Is(err, nats.ErrAuthorization) {
				t.Fatalf("a connection over the limit: %v", err)
			}
			f.Connect(role, "other")

			// Only those that are open count. The server may take a moment to see that they have closed.
			for _, conn := range open {
				conn.Close()
			}
			for _, err := dial(); err != nil; _, err = dial() {
				f.check(f.Ctx.Err())
			}
		})
	}
}

// The bus takes larger messages for the sake of jobs' events.
func TestANodesMessagesStaySmall(t *testing.T) {
	f := start(t)
	node := f.Connect(api.RoleNode, rogue)
	// The server tells a client its own limit just after it has connected.
	f.check(node.Flush())
	if node.MaxPayload() != 1<<20 || f.services.MaxPayload() != 8<<20 {
		t.Errorf("a node may send %d bytes, and a service %d", node.MaxPayload(), f.services.MaxPayload())
	}
}
