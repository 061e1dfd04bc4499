package inventory

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// newIndex returns the index of another instance, which has its own connection.
func newIndex(t *testing.T, b *bustest.Bus) *Index {
	service := b.Service("reader")
	inv, err := Open(b.Ctx, service.JetStream)
	bustest.Check(t, err)
	return inv.NewIndex(service)
}

func joined(names []string, err error) string {
	if err != nil {
		return err.Error()
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " ")
}

func fact(path string, v value.Value) Fact { return Fact{Path: strings.Split(path, "."), Value: v} }

func TestTheIndexFindsFactsAsAQueryOrATargetComparesThem(t *testing.T) {
	b, inv, _ := open(t)
	var many []string
	// Some of so many values share a term, so a node must have well over the limit to be sure of passing it.
	for i := range 2 * maxTerms {
		many = append(many, fmt.Sprint(i))
	}
	for node, facts := range map[string]string{
		"a":       `{"os": {"family": "Debian"}, "cpus": 4, "disks": ["x", "y"], "up": true, "x.y": {"z": [[1500000]]}}`,
		"b":       `{"os": {"family": "RedHat"}, "cpus": 4.0, "zero": -0.0}`,
		"unknown": `{"os": {"family": {"__unknown_fact": "os.family", "cause": "none"}}}`,
		"vast":    `{"many": [` + strings.Join(many, ",") + `]}`,
	} {
		bustest.Check(t, inv.PutFacts(b.Ctx, node, []byte(facts)))
	}
	x := newIndex(t, b)
	for _, c := range []struct {
		facts []Fact
		want  string
	}{
		{[]Fact{fact("os.family", value.String("Debian"))}, "a unknown vast"},
		{[]Fact{fact("cpus", value.Integer(4))}, "a b vast"},
		{[]Fact{fact("cpus", value.Float(4)), fact("up", value.Boolean(true))}, "a vast"},
		{[]Fact{fact("zero", value.Integer(0))}, "b vast"},
		{[]Fact{fact("disks.01", value.String("y"))}, "a vast"},
		{[]Fact{fact("disks.0", value.String("y"))}, "vast"},
		{[]Fact{fact("os.family", value.String("debian"))}, "a unknown vast"},
		{[]Fact{fact("cpus", value.String("4")), fact("up", value.String("TRUE"))}, "a vast"},
		{[]Fact{fact("disks", value.String("y"))}, "a vast"},
		{[]Fact{fact("x.y.z", value.String("1500000"))}, "a vast"},
		{[]Fact{{Path: []string{"x.y"}}}, "a vast"},
		{[]Fact{fact("disks", nil)}, "a vast"},
		{[]Fact{fact("disks", value.Strings("x", "y"))}, "a vast"},
	} {
		if got := joined(x.NodesWithFacts(b.Ctx, c.facts)); got != c.want {
			t.Errorf("%v: got %q, want %q", c.facts, got, c.want)
		}
	}
}

func TestTheIndexHasEveryWriteOfAnotherInstanceAtOnce(t *testing.T) {
	b, inv, _ := open(t)
	x := newIndex(t, b)
	for round := range 100 {
		node := fmt.Sprint("node", round%3)
		name := fmt.Sprint("r", round)
		c := &catalog.Catalog{Name: node, Classes: []string{name}, Resources: []*catalog.Resource{{Ref: catalog.NewRef("user", name)}}}
		bustest.Check(t, inv.PutFacts(b.Ctx, node, fmt.Appendf(nil, `{"round": %d}`, round)))
		bustest.Check(t, inv.PutCatalog(b.Ctx, c, "", isPassword))
		got := []string{
			joined(x.NodesWithFacts(b.Ctx, []Fact{fact("round", value.Integer(round))})),
			joined(x.NodesWithResource(b.Ctx, catalog.NewRef("user", name))),
			joined(x.NodesWithResource(b.Ctx, catalog.NewRef("class", name))),
			joined(x.NodesWithFacts(b.Ctx, []Fact{fact("round", value.Integer(round-3))})),
		}
		if !slices.Equal(got, []string{node, node, node, ""}) {
			t.Fatalf("round %d: got %q", round, got)
		}
	}
}

func TestTheIndexOutlastsARestartAPurgeAndALoss(t *testing.T) {
	b, inv, _ := open(t)
	x := newIndex(t, b)
	want := func(nodes string) {
		t.Helper()
		for _, index := range []*Index{x, newIndex(t, b)} {
			if got := joined(index.NodesWithResource(b.Ctx, catalog.Ref{Type: "User"})); got != nodes {
				t.Errorf("got %q, want %q", got, nodes)
			}
		}
	}
	put := func(c *catalog.Catalog) { bustest.Check(t, inv.PutCatalog(b.Ctx, c, "", isPassword)) }
	put(catalogOf("a", nil))
	want("a")
	b.Stop()
	b.Resume()
	put(catalogOf("b", nil))
	want("a b")

	// The next write takes the revision of the one that was lost.
	b.LoseRow(documentsBucket, catalogPrefix+"b")
	put(catalogOf("c", nil))
	want("a c")
	if err := x.inventory.CheckDocuments(b.Ctx); !IsDamage(err) {
		t.Errorf("the loss gave %v", err)
	}

	put(large(0))
	bustest.Check(t, inv.Forget(b.Ctx, "a"))
	bustest.Check(t, x.resources.load.follower.DropPurged(b.Ctx))
	want("c web")
	put(catalogOf("a", nil))
	want("a c web")
}
