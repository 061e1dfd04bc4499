package ca_test

import (
	"errors"
	"testing"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/internal/testkit/fleettest"
)

func TestANodeLearnsWhoWatchesIt(t *testing.T) {
	f := fleettest.Start(t)
	node := rpc.NodeCaller(f.Connect(api.RoleNode, "web"), "web")
	check := func(step string, want api.Watchers) {
		t.Helper()
		if got, err := api.FindWatchers.Call(f.Ctx, node, rpc.Empty{}); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", step, got, err)
		}
	}
	stock := f.Connect(api.RoleWatch, "stock")
	_, err := stock.SubscribeSync(events.ProgressSubject("db"))
	bustest.Check(t, errors.Join(err, stock.Flush()))
	check("only another node is watched", api.Watchers{})

	client := events.NewClient(f.Connect(api.RoleWatch, "ann"))
	for _, filter := range []events.Filter{{}, {Nodes: []string{"web"}}} {
		_, err := client.Subscribe(f.Ctx, filter)
		bustest.Check(t, err)
		check("clients that read batches", api.Watchers{Any: true})
	}

	sub, err := stock.SubscribeSync(events.SubjectAllProgress)
	bustest.Check(t, errors.Join(err, stock.Flush()))
	check("a stock client too", api.Watchers{Any: true, Unbatched: true})
	bustest.Check(t, errors.Join(sub.Unsubscribe(), stock.Flush()))
	check("the stock client has left", api.Watchers{Any: true})
}
