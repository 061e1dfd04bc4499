package dispatcher

import (
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/retry"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// storeSeen stores the presence of a daemon that was last heard some time ago.
func (f *fixture) storeSeen(node string, ago time.Duration) (revision uint64) {
	seen := time.Now().UTC().Add(-ago)
	revision, err := f.service.presence.Put(f.Ctx, node, presence{Presence: api.Presence{Daemon: true}, Seen: seen, DaemonSeen: seen})
	bustest.Check(f.t, err)
	return revision
}

func (f *fixture) revisionOf(node string) uint64 {
	_, revision, err := f.service.presence.Get(f.Ctx, node)
	bustest.Check(f.t, err)
	return revision
}

func (f *fixture) summaryOf(node string) api.NodeSummary {
	listed, err := f.service.listNodes(f.Ctx, "", events.RunRequest{Nodes: []string{node}})
	bustest.Check(f.t, err)
	return listed[0]
}

func (f *fixture) waitUntil(what string, isDone func() bool) {
	for !isDone() {
		if !retry.Pause(f.Ctx, 0) {
			f.t.Fatalf("waiting until %s: %v", what, f.Ctx.Err())
		}
	}
}

func TestOnlyAHeartbeatWithNewsIsStored(t *testing.T) {
	f := setUp(t, 0)
	stale := f.storeSeen("db", storeInterval)
	stored := f.storeSeen("web", 10*time.Minute)
	if f.summaryOf("web").Online {
		t.Error("a silent node is online")
	}
	f.checkIn("web", "db")
	if f.revisionOf("web") != stored || !f.summaryOf("web").Online {
		t.Errorf("after a routine heartbeat: revision %d, %+v", f.revisionOf("web"), f.summaryOf("web"))
	}
	if f.revisionOf("db") == stale {
		t.Error("a row that is an hour old was not stored again")
	}
	_, err := f.service.heartbeat(f.Ctx, "web", api.Presence{})
	bustest.Check(t, err)
	if f.revisionOf("web") == stored || f.summaryOf("web").Online {
		t.Errorf("after the daemon has stopped: revision %d, %+v", f.revisionOf("web"), f.summaryOf("web"))
	}
}

func TestAnotherDispatcherKnowsWhenANodeWasLastHeard(t *testing.T) {
	f := setUp(t, 0)
	f.storeSeen("web", 10*time.Minute)
	f.checkIn("web")
	heard := f.summaryOf("web").LastSeen
	f.service.Stop()
	f.start(0)
	if got := f.summaryOf("web"); !got.Online || !got.LastSeen.Equal(heard) {
		t.Errorf("got %+v, want it last seen at %s", got, heard)
	}
	f.service.started = time.Time{}
	for after, want := range map[time.Duration]bool{offlineAfter - time.Second: false, offlineAfter: true} {
		if got, err := f.service.isSilent(f.Ctx, "web", heard.Add(after)); got != want || err != nil {
			t.Errorf("%s after its heartbeat, it is silent: %t, %v", after, got, err)
		}
	}
}

func TestADispatcherThatWasCutOffDoesNotMakeANodeOffline(t *testing.T) {
	f := setUp(t, 0)
	f.storeSeen("web", 10*time.Minute)
	f.checkIn("web")
	f.service.lastHeard.share(f.Ctx)
	cutOff, err := openLastHeard(f.Ctx, f.service.bus.JetStream)
	bustest.Check(t, err)
	cutOff.note("web", time.Now().Add(-offlineAfter))
	cutOff.share(f.Ctx)
	if got := f.summaryOf("web"); !got.Online {
		t.Errorf("got %+v", got)
	}
}

func TestAHeartbeatUndoesWhatAnotherDispatcherHasStored(t *testing.T) {
	f := setUp(t, 0)
	f.checkIn("web")
	first := f.service
	f.start(0)
	_, err := f.service.heartbeat(f.Ctx, "web", api.Presence{Daemon: true, Disabled: "repairs"})
	bustest.Check(t, err)
	f.waitUntil("the first dispatcher has stored its heartbeat", func() bool {
		_, err := first.heartbeat(f.Ctx, "web", api.Presence{Daemon: true})
		bustest.Check(t, err)
		return f.summaryOf("web").Disabled == ""
	})
}

func TestAfterARestartOfTheBusANodeIsNeitherOnlineNorLostUnheard(t *testing.T) {
	f := setUp(t, 0)
	f.storeSeen("web", 10*time.Minute)
	f.checkIn("web")
	f.service.lastHeard.share(f.Ctx)
	f.service.started = time.Time{}
	f.Stop()
	f.Resume()
	f.waitUntil("the dispatcher is back", func() bool { return f.service.conn.Stats().Reconnects > 0 && f.service.conn.IsConnected() })
	if f.summaryOf("web").Online {
		t.Error("the node is online before it has been heard")
	}
	for after, want := range map[time.Duration]bool{0: false, offlineAfter: true} {
		if got, err := f.service.isSilent(f.Ctx, "web", time.Now().Add(after)); got != want || err != nil {
			t.Errorf("%s after the restart, it is silent: %t, %v", after, got, err)
		}
	}
	f.checkIn("web")
	if !f.summaryOf("web").Online {
		t.Error("the node is offline after its heartbeat")
	}
}

func TestHeartbeatsGoToDiskWhileTheirTableIsDown(t *testing.T) {
	f := setUp(t, 0)
	stored := f.storeSeen("web", 10*time.Minute)
	// Nothing shares for this one, so its table stays down until the test says otherwise.
	heard, err := openLastHeard(f.Ctx, f.service.bus.JetStream)
	bustest.Check(t, err)
	f.service.Stop()
	f.service.lastHeard = heard
	f.service.started = time.Time{}
	heard.opened = time.Now().Add(-offlineAfter)
	bustest.Check(t, heard.js.DeleteStream(f.Ctx, "KV_"+store.LastHeard.Name()))

	if f.summaryOf("web").Online {
		t.Error("the node is online before it has been heard")
	}
	for after, want := range map[time.Duration]bool{0: false, offlineAfter: true} {
		if got, err := f.service.isSilent(f.Ctx, "web", time.Now().Add(after)); got != want || err != nil {
			t.Errorf("%s after the table went down, it is silent: %t, %v", after, got, err)
		}
	}
	_, err = f.service.heartbeat(f.Ctx, "web", api.Presence{Daemon: true})
	bustest.Check(t, err)
	if f.revisionOf("web") == stored || !f.summaryOf("web").Online {
		t.Errorf("after a heartbeat: revision %d, %+v", f.revisionOf("web"), f.summaryOf("web"))
	}

	heard.checkIfBack(f.Ctx)
	if !heard.note("web", time.Now()) {
		t.Error("heartbeats still go to disk once the table is back")
	}
}

func TestAHeartbeatIsToldOfWorkAndOfThePause(t *testing.T) {
	f := setUp(t, 0)
	awaitIdle := func(node string, want bool) {
		f.waitUntil("the reply to "+node+" has changed", func() bool {
			reply, err := api.Heartbeat.Call(f.Ctx, rpc.NodeCaller(f.service.conn, node), api.Presence{Daemon: true})
			bustest.Check(t, err)
			return reply.Idle == want
		})
	}
	awaitIdle("web", true)
	f.request(events.RunRequest{Nodes: []string{"web"}})
	awaitIdle("web", false)
	awaitIdle("db", true)
	_, err := f.service.pauseFleet(f.Ctx, "admin", api.PauseRequest{})
	bustest.Check(t, err)
	awaitIdle("db", false)
}
