package dispatcher

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func (f *fixture) putFacts(node, facts string) {
	f.t.Helper()
	bustest.Check(f.t, f.service.inventory.PutFacts(f.Ctx, node, []byte(facts)))
	bustest.Check(f.t, f.service.inventory.AddNode(f.Ctx, node, "production"))
}

func (f *fixture) nodesInRack(rack string) (string, error) {
	listed, err := f.service.listNodes(f.Ctx, "", events.RunRequest{Facts: map[string]string{"rack": rack}})
	var names []string
	for _, n := range listed {
		names = append(names, n.Name)
	}
	return strings.Join(names, " "), err
}

func TestATargetSeesEachChangeOfFactsAtOnce(t *testing.T) {
	f := setUp(t, 0)
	want := func(rack int, nodes string) {
		t.Helper()
		if got, err := f.nodesInRack(fmt.Sprint(rack)); got != nodes || err != nil {
			t.Fatalf("rack %d has %q, %v; want %q", rack, got, err, nodes)
		}
	}
	// The index takes this for the number 0, and the target must not.
	f.putFacts("db", `{"rack": "0.0"}`)
	for rack := range 20 {
		f.putFacts("web", fmt.Sprintf(`{"rack": %d}`, rack))
		want(rack, "web")
		want(rack-1, "")
	}
	bustest.Check(t, f.service.inventory.Forget(f.Ctx, "web"))
	want(19, "")
}

func TestATargetSkipsNoNodeWhoseFactsAreInDoubt(t *testing.T) {
	f := setUp(t, 0)
	f.putFacts("web", `{"rack": 1}`)
	f.putFacts("db", `{"rack": {"__unknown_fact": "rack", "cause": "none"}}`)
	if got, err := f.nodesInRack("1"); err == nil || !strings.Contains(err.Error(), "cannot tell whether db fits") {
		t.Errorf("an unknown fact gave %q, %v", got, err)
	}
	f.SpoilRow("BUNRAKU_INVENTORY", "facts.db")
	if got, err := f.nodesInRack("1"); !store.IsUnreadable(err) {
		t.Errorf("unreadable facts gave %q, %v", got, err)
	}
	f.putFacts("db", `{"rack": 2}`)
	if got, err := f.nodesInRack("1"); got != "web" || err != nil {
		t.Errorf("mended facts gave %q, %v", got, err)
	}
	f.putFacts("mail", `{"rack": 3}`)
	f.loseRow("BUNRAKU_INVENTORY", "facts.mail")
	if got, err := f.nodesInRack("3"); !store.IsLoss(err) {
		t.Errorf("lost facts gave %q, %v", got, err)
	}
}
