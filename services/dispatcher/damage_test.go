package dispatcher

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func (f *fixture) checkIn(nodes ...string) {
	f.t.Helper()
	for _, node := range nodes {
		_, err := f.service.heartbeat(f.Ctx, node, api.Presence{Daemon: true})
		bustest.Check(f.t, err)
	}
}

// loseRow starts another dispatcher, as a server that is restarted would.
func (f *fixture) loseRow(bucket, key string) {
	f.service.Stop()
	f.LoseRow(bucket, key)
	f.start(0)
	f.client = events.NewClient(f.Connect("operator"))
}

func TestListsAndTargetsMissNoNodeBesideWriters(t *testing.T) {
	const size = 300
	f := setUp(t, 0)
	for i := range size {
		f.checkIn(fmt.Sprint("web", i))
	}
	f.KeepRewriting("BUNRAKU_PRESENCE")
	// The first pattern lists the rows, and the second only their keys.
	for _, pattern := range slices.Repeat([]string{"*", "web*"}, 3) {
		all := events.RunRequest{Nodes: []string{pattern}}
		listed, err := f.service.listNodes(f.Ctx, "", all)
		bustest.Check(t, err)
		if targeted := f.request(all).Nodes; len(listed) != size || len(targeted) != size {
			t.Fatalf("%d nodes are listed, and %d are in the job", len(listed), len(targeted))
		}
	}
}

func TestANodeWhoseRowIsUnreadableIsStillListed(t *testing.T) {
	f := setUp(t, 0)
	f.checkIn("db", "web")
	f.SpoilRow("BUNRAKU_PRESENCE", "db")
	for _, isDamaged := range []bool{true, false} {
		for _, target := range [][]string{nil, {"db", "web"}, {"d?", "web*"}} {
			listed, err := f.service.listNodes(f.Ctx, "", events.RunRequest{Nodes: target})
			if err != nil || len(listed) != 2 || (listed[0].Unreadable != "") != isDamaged || !listed[1].Online {
				t.Fatalf("the nodes of %q are %+v, %v", target, listed, err)
			}
		}
		f.checkIn("db")
	}
}

func TestAPatternIsRefusedWhileNodesMayBeLost(t *testing.T) {
	f := setUp(t, 0)
	f.checkIn("web1", "web2")
	f.request(events.RunRequest{Nodes: []string{"web*"}})
	f.loseRow("BUNRAKU_PRESENCE", "web2")
	_, err := f.client.RequestRun(f.Ctx, events.RunRequest{Nodes: []string{"web*"}})
	if err == nil || !strings.Contains(err.Error(), "bunraku stores accept presence") {
		t.Errorf("got %v", err)
	}
	f.request(events.RunRequest{Nodes: []string{"web2"}})
}

func TestALostPauseOrHoldStillStopsRuns(t *testing.T) {
	f := setUp(t, 0)
	job := f.request(events.RunRequest{Nodes: []string{"web1", "web2"}, Canary: 1})
	_, err := f.service.pauseFleet(f.Ctx, "admin", api.PauseRequest{})
	bustest.Check(t, err)
	f.loseRow("BUNRAKU_PAUSE", pauseKey)
	if got := f.next("web1", "", ""); got.JobID != "" {
		t.Errorf("a run was handed out: %+v", got)
	}
	bustest.Check(t, f.service.bus.AcceptDamage(f.Ctx, "pause"))
	if got := f.next("web1", "", ""); got.JobID != job.JobID {
		t.Errorf("the canary got %+v", got)
	}

	f.loseRow("BUNRAKU_HOLDS", job.JobID)
	if answer, err := f.service.checkHold(f.Ctx, "", api.HoldQuestion{Node: "web2"}); !store.IsLoss(err) {
		t.Errorf("got %+v, %v", answer, err)
	}
}
