package bus_test

import (
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// startCutOff starts a server of a cluster that has no route to any other.
func startCutOff(t *testing.T, name string) (url string) {
	s, err := server.NewServer(&server.Options{
		ServerName: name, Host: "127.0.0.1", Port: -1, NoSigs: true,
		Cluster: server.ClusterOpts{Name: "bunraku", Host: "127.0.0.1", Port: -1},
	})
	bustest.Check(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	return s.ClientURL()
}

func TestAConnectionLeavesAServerThatIsCutOff(t *testing.T) {
	log, arrived := bustest.Logger(t), make(chan string, 10)
	conn, err := bus.Connect(startCutOff(t, "first")+","+startCutOff(t, "second"), "test", log, nats.DontRandomize(),
		nats.ReconnectHandler(func(conn *nats.Conn) { arrived <- conn.ConnectedServerName() }))
	bustest.Check(t, err)
	defer conn.Close()
	detector, began := bus.PartitionDetector{Conn: conn, Log: log}, time.Now()
	for _, step := range []struct {
		second  int
		reached bool
		want    string
	}{
		{0, false, "first"}, {15, false, "first"}, {16, true, "first"}, // a failover
		{30, false, "first"}, {60, false, "second"},
		{61, false, "second"}, {91, false, "second"}, {121, false, "first"}, // a move that did not help is repeated later
	} {
		before := conn.ConnectedServerName()
		detector.Note(step.reached, began.Add(time.Duration(step.second)*time.Second))
		if step.want != before {
			select {
			case <-arrived:
			case <-time.After(time.Minute):
			}
		}
		if got := conn.ConnectedServerName(); got != step.want {
			t.Fatalf("after %d s the connection is on %q, want %s", step.second, got, step.want)
		}
	}
}

func TestAnOverloadedServiceMovesNobody(t *testing.T) {
	log := bustest.Logger(t)
	conn, err := bus.Connect(startCutOff(t, "first")+","+startCutOff(t, "second"), "test", log, nats.DontRandomize())
	bustest.Check(t, err)
	defer conn.Close()
	detector, now := bus.PartitionDetector{Conn: conn, Log: log}, time.Now()
	for i, err := range []error{rpc.ErrLost, rpc.ErrLost, rpc.ErrLost, nats.ErrNoResponders} {
		detector.NoteCall(err, now.Add(time.Duration(i)*time.Minute))
		if stayed := conn.ConnectedServerName() == "first"; stayed != errors.Is(err, rpc.ErrLost) {
			t.Fatalf("after %d minutes and %q, it has stayed: %v", i, err, stayed)
		}
	}
}
