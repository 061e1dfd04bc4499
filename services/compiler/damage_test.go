//go:build unix

package compiler

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// damagedSite has the relay export what it collects, and the asker count what a query gives.
const damagedSite = `
	define relay() { @@notify { "relayed ${title}": } }
	node /^web/ { @@notify { $trusted['certname']: } }
	node source { @@relay { 'word': } }
	node relay { Relay <<| |>> }
	node /^lb/ { Notify <<| |>> }
	node asker { notify { String(puppetdb_query($facts['query']).length): } }
	node plain { notify { 'plain': } }`

func (f *fleet) runAll(nodes ...string) {
	f.t.Helper()
	for _, node := range nodes {
		f.run(node, "{}")
	}
}

func (f *fleet) ask(query string) string {
	f.t.Helper()
	return f.run("asker", fmt.Sprintf(`{"query": %q}`, query))
}

// loseRow starts another compiler, as a server that is restarted would.
func (f *fleet) loseRow(bucket, key string) {
	f.compiler.Stop()
	f.LoseRow(bucket, key)
	clear(f.callers)
	f.compiler = f.anotherCompiler()
}

func TestCollectorsWaitUntilLostExportsAreBack(t *testing.T) {
	f := startFleet(t, damagedSite, nil)
	f.runAll("web1", "web2", "source", "relay", "plain", "lb1", "lb2")
	const all = "relayed word; web1; web2"
	f.want(f.run("lb1", ""), all)
	f.loseRow("BUNRAKU_EXPORTS", "web2")
	f.wantError(f.run("lb1", ""), `the store "exports" has lost data`, "bunraku stores accept exports")
	f.want(f.run("plain", ""), "plain")

	// The relay runs before its source, and so exports too little.
	f.runAll("lb2", "relay", "source", "web1", "web2", "lb2")
	f.wantError(f.run("lb1", ""), "The next to run is relay")
	f.runAll("relay", "lb2")
	f.want(f.run("lb1", ""), all)
	if damage, err := f.compiler.bus.Damage(f.Ctx); len(damage) > 0 || err != nil {
		t.Errorf("the damage is %v, %v", damage, err)
	}
}

func TestAnUnreadableRecordStopsCollectorsUntilItsNodeRunsOrIsRevoked(t *testing.T) {
	f := startFleet(t, damagedSite, nil)
	f.runAll("web1", "web2", "source", "relay")
	f.SpoilRow("BUNRAKU_EXPORTS", "source")
	f.wantError(f.run("relay", ""), `the row "source" of the store "exports" cannot be read`)
	f.wantError(f.run("lb", "{}"), `the row "source"`)
	f.want(f.run("plain", "{}"), "plain")
	f.runAll("source")
	f.want(f.run("lb", ""), "relayed word; web1; web2")

	f.SpoilRow("BUNRAKU_EXPORTS", "web1")
	_, err := f.compiler.exports.Withdraw(f.Ctx, "web1")
	bustest.Check(t, err)
	f.want(f.run("lb", ""), "relayed word; web2")
}

func TestAQueryNeverGetsLessFromADamagedInventory(t *testing.T) {
	const facts, resources = "inventory { certname ~ 'web' }", "resources { type = 'Stage' and certname ~ 'web' }"
	f := startFleet(t, damagedSite, nil)
	f.runAll("plain", "web1", "web2")
	for _, c := range []struct{ bucket, key, query string }{
		{"BUNRAKU_NODES", "web1", "nodes { certname ~ 'web' }"},
		{"BUNRAKU_INVENTORY", "facts.web1", facts},
		{"BUNRAKU_INVENTORY", "catalog.web1", resources},
	} {
		f.SpoilRow(c.bucket, c.key)
		f.wantError(f.ask(c.query), c.key, "cannot be read")
		f.want(f.ask("inventory { certname = 'web2' }"), "1")
		f.runAll("web1")
		f.want(f.ask(c.query), "2")
	}

	f.loseRow("BUNRAKU_INVENTORY", "facts.web2")
	for _, query := range []string{facts, resources} {
		f.wantError(f.ask(query), `the store "inventory" has lost data`)
	}
	f.runAll("web1", "web2")
	bustest.Check(t, f.compiler.bus.AcceptDamage(f.Ctx, "inventory"))
	f.want(f.ask(facts)+f.ask(resources), "22")
}

func TestAnOutageDuringAQueryIsNoFaultOfTheCode(t *testing.T) {
	f := startFleet(t, damagedSite, nil)
	f.runAll("web1")
	// With the service's own checks stopped, nothing makes the store again.
	f.compiler.bus.Stop()
	bustest.Check(t, f.js.DeleteStream(f.Ctx, "KV_BUNRAKU_NODES"))
	facts := value.NewHash(1).Put("query", value.String("nodes {}"))
	c := &compilation{Service: f.compiler, node: "asker", facts: facts, extensions: value.NewHash(0)}
	defer c.freeWorker()
	if err := c.run(f.Ctx, ""); !errors.Is(err, errInventory) || !isTransient(f.Ctx, err) {
		t.Errorf("got %v", err)
	}
}

func TestQueriesAndCollectorsMissNoNodeBesideWriters(t *testing.T) {
	const size = 150
	f := startFleet(t, damagedSite, nil)
	for i := range size {
		node := fmt.Sprint("web", i)
		f.callers[node] = rpc.NodeCaller(f.js.Conn(), node)
		f.runAll(node)
	}
	for _, bucket := range []string{"BUNRAKU_NODES", "BUNRAKU_INVENTORY", "BUNRAKU_EXPORTS"} {
		f.KeepRewriting(bucket)
	}
	for range 3 {
		for _, entity := range []string{"nodes", "inventory"} {
			f.want(f.ask(entity+"[certname] { certname ~ 'web' }"), fmt.Sprint(size))
		}
		f.compiler.Stop()
		f.compiler = f.anotherCompiler()
		f.want(fmt.Sprint(strings.Count(f.run("lb", "{}"), "web")), fmt.Sprint(size))
	}
}
