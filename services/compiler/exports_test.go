//go:build unix

package compiler

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestOnlyARealCompilePublishes(t *testing.T) {
	f := startFleet(t, exportingSite, nil)
	f.anotherCompiler()
	sub := f.Subscribe()
	f.run("z", `{"exports":["k2","k1"]}`)
	f.want(f.next(sub, events.TypeExportsChanged), "z {compiled 2 0 [Notify]}")
	f.run("a", `{"exports":["k4","x","k3"]}`)
	f.want(f.run("c", `{"collects":"k"}`), "k4; k3; k2; k1")

	written := f.stream("BUNRAKU_EXPORTS").CachedInfo().State.LastSeq
	f.run("z", "")
	f.run("bystander", `{}`)
	f.run("a", `{"exports":["k5"]}`, func(r *api.CatalogRequest) { r.Noop = true })
	f.run("a", "", func(r *api.CatalogRequest) { r.Plugins = "of other code" })
	f.wantError(f.run("a", `{"broken":true}`), "broken")
	f.wantError(f.run("a", `{"huge":true}`), "over the limit of 16 MiB")
	for range 10 {
		f.want(f.run("c", ""), "k4; k3; k2; k1")
	}
	if now := f.stream("BUNRAKU_EXPORTS").CachedInfo().State.LastSeq; now != written {
		t.Errorf("%d records were written again", now-written)
	}
	// Whichever compiler answers has what the other has just stored.
	for i := range 10 {
		f.run("a", fmt.Sprintf(`{"exports":["k-%d"]}`, i))
		f.want(f.run("c", ""), fmt.Sprintf("k-%d; k2; k1", i))
	}
	f.run("a", `{"exports":["k1"]}`)
	f.wantError(f.run("c", ""), "exported by a at ", "exported by z at ", "site.pp:3")
	f.run("a", `{}`)
	f.want(f.run("c", ""), "k2; k1")
}

func TestExportedSecretsReachOnlyTheCatalog(t *testing.T) {
	f := startFleet(t, exportingSite+` if $facts['user'] { @@user { u: password => 'hush', comment => 'open' } }`, nil)
	sub := f.Subscribe()
	f.run("a", `{"exports":["k1"],"value":"now","user":true}`)
	reply, err := api.CompileCatalog.Call(f.Ctx, f.caller("c"), request("", `{"collects":"k"}`))
	bustest.Check(t, err)
	var c catalog.Catalog
	bustest.Check(t, c.UnmarshalJSON(reply.Catalog))
	message, _ := c.Resources[len(c.Resources)-1].Parameters.Lookup("message")
	if secret, ok := message.(value.Sensitive); !ok || secret.Unwrap() != value.String("hush now") {
		t.Errorf("the collector got %#v", message)
	}
	listing, err := f.compiler.exports.List(f.Ctx, "", api.ExportsFilter{})
	bustest.Check(t, err)
	exportsOf, err := f.compiler.exports.Redacted(f.Ctx)
	bustest.Check(t, err)
	redacted, err := exportsOf("a")
	bustest.Check(t, err)
	shown, err := json.Marshal([]any{listing, &catalog.Catalog{Resources: redacted}, f.Until(sub, events.TypeExportsChanged), f.Logged()})
	if err != nil || strings.Contains(string(shown), "hush") || !strings.Contains(string(shown), `"comment":"open"`) {
		t.Errorf("%v: %s", err, shown)
	}
}

func TestDamagedExportsStopOnlyTheirCollectors(t *testing.T) {
	f := startFleet(t, exportingSite+` if $facts['files'] { File <<| |>> }`, nil)
	for _, value := range []int{1, 2} {
		f.run("a", fmt.Sprintf(`{"many":1000,"value":%d}`, value))
	}
	parts := f.stream("BUNRAKU_EXPORT_PARTS")
	f.want(fmt.Sprint(parts.CachedInfo().State.Msgs), "1")
	bustest.Check(t, parts.Purge(f.Ctx))
	f.wantError(f.run("c", `{"collects":"m"}`), "the stored exports of a cannot be read")
	f.want(f.run("d", `{"files":true}`), "")
	f.run("a", "")
	f.want(fmt.Sprint(strings.Count(f.run("c", ""), "m")), "1000")
}

func TestWithoutTheStoreACollectorGetsNoCatalog(t *testing.T) {
	f := startFleet(t, exportingSite, nil)
	f.run("a", `{"exports":["k1"]}`)
	f.want(f.run("c", `{"collects":"k"}`), "k1")
	bustest.Check(t, f.js.DeleteStream(f.Ctx, "KV_BUNRAKU_EXPORTS"))
	r := request("", `{"collects":"k"}`)
	r.Noop = true
	if reply, err := f.compiler.answer(f.Ctx, "c", r); err == nil || reply.Catalog != nil || !strings.Contains(err.Error(), "store of exports is unavailable") {
		t.Errorf("got %s, %v", reply.Catalog, err)
	}
}

func TestExactlyTheMatchingCollectorsRun(t *testing.T) {
	f := startFleet(t, exportingSite, nil)
	other := f.anotherCompiler()
	f.online("a", "c", "d")
	f.run("a", `{"collects":"k"}`)
	f.run("c", `{"collects":"k"}`)
	f.run("d", `{"collects":"x"}`)
	f.want(f.asked(), "")

	f.run("a", `{"collects":"k","exports":["k1"]}`)
	var both sync.WaitGroup
	for _, compiler := range []*Service{f.compiler, other, f.compiler, other} {
		both.Go(func() {
			if _, err := compiler.RequestExportRuns(f.Ctx); err != nil {
				t.Error(err)
			}
		})
	}
	both.Wait()
	f.run("a", `{"collects":"k","exports":["k1","k2"]}`)
	f.want(f.asked(), "c")
	f.want(f.obey("c"), "k1; k2")
	f.want(f.obey("c"), "not asked")
	f.want(f.asked(), "")

	// Neither a trial nor a run of some tags takes the place of the run for a changed secret.
	f.run("a", `{"collects":"k","exports":["k1","k2"],"value":1}`)
	f.run("c", "", func(r *api.CatalogRequest) { r.Noop = true })
	f.run("c", "", func(r *api.CatalogRequest) { r.Partial = true })
	f.want(f.asked(), "c")
	f.obey("c")

	sub := f.Subscribe()
	_, err := api.ForgetNode.Call(f.Ctx, f.Service("test").Caller(), api.NodeName{Node: "a"})
	bustest.Check(t, err)
	f.want(f.next(sub, events.TypeExportsChanged), "a {purged 0 2 [Notify]}")
	f.want(f.asked(), "c")
	f.want(f.obey("c"), "")
	f.run("b", `{"exports":["k3"]}`)
	f.want(f.asked(), "c")
}

func TestNodesThatCannotCollectGetNoPileOfJobs(t *testing.T) {
	f := startFleet(t, exportingSite, nil)
	for _, node := range []string{"broken", "disabled", "noop", "offline"} {
		f.run(node, `{"collects":"k"}`)
	}
	f.online("broken", "noop")
	f.tell(api.Presence{Daemon: true, Disabled: "at work"}, "disabled")
	f.facts["broken"], f.noop["noop"] = `{"broken":true}`, true
	for _, title := range []string{"k1", "k2"} {
		f.run("a", `{"exports":["`+title+`"]}`)
		f.want(f.asked(), "broken,noop")
		f.wantError(f.obey("broken"))
		f.want(f.obey("noop"), title)
		f.want(f.asked(), "")
	}
	f.online("disabled", "offline")
	f.want(f.asked(), "disabled,offline")
}

func TestACollectorThatFailedOnADuplicateRunsOnceItIsMended(t *testing.T) {
	f := startFleet(t, exportingSite, nil)
	f.run("a", `{"exports":["k1"]}`)
	f.run("b", `{"exports":["k1"]}`)
	f.run("changed", `{"collects":"x"}`)
	f.online("changed", "new")
	f.wantError(f.run("new", `{"collects":"k","exports":["x1"]}`), "exported by a")
	f.wantError(f.run("changed", `{"collects":"k"}`), "exported by a")
	f.want(f.run("other", `{"collects":"x"}`), "")
	f.want(f.asked(), "")
	f.run("b", `{}`)
	f.want(f.asked(), "changed,new")
	f.want(f.obey("changed"), "k1")
	f.want(f.obey("new"), "k1")
	f.want(f.asked(), "")
}

func TestTheCapHoldsAcrossJobs(t *testing.T) {
	f := startFleet(t, exportingSite, func(c *Config) { c.ExportConcurrency = 2 })
	for _, node := range []string{"j1", "k1", "k2"} {
		f.online(node)
		f.run(node, `{"collects":"`+node[:1]+`"}`)
	}
	f.run("a", `{"exports":["k"]}`)
	f.want(f.asked(), "k1,k2")
	f.run("b", `{"exports":["j"]}`)
	f.want(f.asked(), "k1,k2")
	f.obey("k1")
	f.want(f.asked(), "j1 k2")
}

func TestALoopComesToRestAndRecovers(t *testing.T) {
	f := startFleet(t, exportingSite, nil)
	sub := f.Subscribe()
	nodes := []string{"a", "b", "c", "reader"}
	f.online(nodes...)
	f.run("reader", `{"collects":"r"}`)
	settle := func() (rounds int) {
		for ; f.asked() != ""; rounds++ {
			if rounds > 20 {
				t.Fatal("the runs do not end")
			}
			for _, node := range nodes {
				f.obey(node)
			}
		}
		return rounds
	}
	for _, node := range nodes[:3] {
		f.run(node, `{"collects":"r","restless":true}`)
	}
	settle()
	if alert := f.next(sub, events.TypeAlertRaised); !strings.Contains(alert, "exports-loop") {
		t.Error(alert)
	}
	listing, err := f.compiler.exports.List(f.Ctx, "", api.ExportsFilter{Collectors: []string{"a", "reader"}})
	bustest.Check(t, err)
	f.want(listing.Collectors[0].State+" "+listing.Collectors[1].State, "looping current")

	// A change from outside the loop still reaches all of it.
	f.run("outsider", `{"exports":["r1"]}`)
	f.want(fmt.Sprint(strings.Count(f.asked(), ",")), "3")
	settle()

	for _, node := range nodes[:3] {
		f.run(node, `{"collects":"r","exports":["r-`+node+`"]}`)
	}
	settle()
	f.run("a", `{"collects":"r"}`)
	f.want(fmt.Sprint(strings.Count(f.asked(), ","), settle()), "2 1")
}

func TestARunThatFellDueUnseenIsRequestedAtStart(t *testing.T) {
	f := startFleet(t, exportingSite, func(c *Config) { c.NoExportRuns = true })
	f.online("c")
	f.run("c", `{"collects":"k"}`)
	f.run("a", `{"exports":["k1"]}`)
	f.want(f.asked(), "")
	f.compiler.Stop()
	sub := f.Subscribe()
	f.cfg.NoExportRuns, f.cfg.ExportDebounce = false, time.Millisecond
	f.anotherCompiler()
	for _, want := range []string{"k1", "k2"} {
		if job := f.next(sub, events.TypeJobAccepted); !strings.Contains(job, "[c] [] [] exports") {
			t.Fatal(job)
		}
		got := f.obey("c")
		for got == "not asked" && f.Ctx.Err() == nil { // the job is announced before it begins
			got = f.obey("c")
		}
		f.want(got, want)
		f.run("a", `{"exports":["k2"]}`)
	}
}

func TestOnlySilentNodesExpire(t *testing.T) {
	f := startFleet(t, exportingSite, func(c *Config) { c.ExportExpiry = time.Second })
	f.tell(api.Presence{Daemon: true, Disabled: "at work"}, "disabled")
	f.online("c")
	for _, node := range []string{"broken", "disabled", "noop", "silent"} {
		f.run(node, `{"exports":["k-`+node+`"]}`)
	}
	sub := f.Subscribe()
	f.facts["broken"], f.noop["noop"] = `{"broken":true}`, true
	got := f.run("c", `{"collects":"k"}`)
	for ; strings.Contains(got, "k-silent"); got = f.run("c", "") {
		f.run("broken", "")
		f.run("noop", "")
	}
	f.want(got, "k-broken; k-disabled; k-noop")
	f.want(f.next(sub, events.TypeExportsChanged), "silent {expired 0 1 [Notify]}")
}

func TestListingFilters(t *testing.T) {
	f := startFleet(t, exportingSite, nil)
	f.run("web1", `{"exports":["k1","x1"],"collects":"k"}`)
	f.run("db", `{"collects":"x"}`)
	f.run("web2", `{"exports":["k2"]}`)
	const web1, db = "web1:Notify <<| tag == 'k' |>>:1:behind", "db:Notify <<| tag == 'x' |>>:1:current"
	for filter, want := range map[string]string{
		`{}`:                                   "k1[] x1[db] k2[web1] " + db + " " + web1,
		`{"exporters":["*2"]}`:                 "k2[web1] " + web1,
		`{"collectors":["db"]}`:                "x1[db] " + db,
		`{"tag":"X"}`:                          "x1[db] " + db,
		`{"type":"file"}`:                      "",
		`{"type":"notify","exporters":["db"]}`: "",
	} {
		var request api.ExportsFilter
		bustest.Check(t, json.Unmarshal([]byte(filter), &request))
		listing, err := api.ListExports.Call(f.Ctx, rpc.OperatorCaller(f.Connect("ops"), "ops"), request)
		bustest.Check(t, err)
		var lines []string
		for _, export := range listing.Exports {
			lines = append(lines, fmt.Sprintf("%s%s", export.Title, export.CollectedBy))
		}
		for _, c := range listing.Collectors {
			lines = append(lines, fmt.Sprintf("%s:%s:%d:%s", c.Node, c.Query, c.Matches, c.State))
		}
		f.want(strings.Join(lines, " "), want)
	}
}
