//go:build unix

package compiler

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/services/bucket"
	"github.com/bunraku-project/bunraku/services/dispatcher"
)

// exportingSite lets each node's facts say what it exports and collects.
const exportingSite = `
	if $facts['broken'] { fail('broken') }
	$facts['exports'].lest || { [] }.each |$title| { @@notify { $title: tag => $title[0], message => Sensitive("hush ${facts['value']}") } }
	if $facts['restless'] { @@notify { "r${trusted['certname']}": tag => r, message => String(Timestamp()) } }
	if $facts['collects'] { Notify <<| tag == $facts['collects'] |>> }
	if $facts['huge'] { $text = sprintf('%1000000s', '') 20.each |$n| { @@notify { "h${n}": message => $text } } }
	$facts['many'].lest || { 0 }.each |$n| { @@notify { "m${n}": tag => m, message => sha256("${n} ${facts['value']}") } }`

// fleet is a site with a dispatcher, in which the test plays the agents. Unless it sets a
// debounce, runs are requested only when it says.
type fleet struct {
	*site
	cfg     Config
	callers map[string]rpc.Caller
	facts   map[string]string
	noop    map[string]bool
	js      jetstream.JetStream
}

func startFleet(t testing.TB, code string, configure func(*Config)) *fleet {
	f := &fleet{callers: map[string]rpc.Caller{}, facts: map[string]string{}, noop: map[string]bool{}}
	f.site = startSite(t, map[string]string{"envs/production/manifests/site.pp": code}, func(_ string, c *Config, _ *bucket.Config) {
		c.ExportDebounce = time.Hour
		if configure != nil {
			configure(c)
		}
		f.cfg = *c
	})
	jobs, err := dispatcher.Start(f.Ctx, dispatcher.Config{Conn: f.Connect("dispatcher"), Log: f.Log})
	bustest.Check(t, err)
	t.Cleanup(jobs.Stop)
	f.js, err = jetstream.New(f.Connect("test"))
	bustest.Check(t, err)
	return f
}

func (f *fleet) anotherCompiler() *Service {
	cfg := f.cfg
	cfg.Conn = f.Connect("compiler")
	s, err := Start(f.Ctx, cfg)
	bustest.Check(f.t, err)
	f.t.Cleanup(s.Stop)
	return s
}

func (f *fleet) caller(node string) rpc.Caller {
	if _, known := f.callers[node]; !known {
		f.callers[node] = f.Node(node)
	}
	return f.callers[node]
}

func (f *fleet) tell(presence api.Presence, nodes ...string) {
	for _, node := range nodes {
		_, err := api.Heartbeat.Call(f.Ctx, f.caller(node), presence)
		bustest.Check(f.t, err)
	}
}

func (f *fleet) online(nodes ...string) { f.tell(api.Presence{Daemon: true}, nodes...) }

// run compiles for a node, with new facts unless they are empty, and gives the outcome.
func (f *fleet) run(node, facts string, adjust ...func(*api.CatalogRequest)) string {
	f.t.Helper()
	if facts != "" {
		f.facts[node] = facts
	}
	r := request("", f.facts[node])
	r.Noop = f.noop[node]
	for _, change := range adjust {
		change(&r)
	}
	reply, err := api.CompileCatalog.Call(f.Ctx, f.caller(node), r)
	bustest.Check(f.t, err)
	return outcome(f.t, reply)
}

// asked has the runs that are due requested, and lists the nodes of each open job.
func (f *fleet) asked() string {
	f.t.Helper()
	jobs, err := f.compiler.RequestExportRuns(f.Ctx)
	bustest.Check(f.t, err)
	var lists []string
	for nodes := range maps.Values(jobs) {
		lists = append(lists, strings.Join(nodes, ","))
	}
	slices.Sort(lists)
	return strings.Join(lists, " ")
}

// obey does the run that a node has been asked for, if there is one.
func (f *fleet) obey(node string) string {
	f.t.Helper()
	next, err := api.NextRun.Call(f.Ctx, f.caller(node), api.NextRunRequest{})
	bustest.Check(f.t, err)
	if next.Pending == nil {
		return "not asked"
	}
	got := f.run(node, "", func(r *api.CatalogRequest) { r.JobID = next.Pending.JobID })
	_, err = api.NextRun.Call(f.Ctx, f.caller(node), api.NextRunRequest{Finished: &api.FinishedRun{JobID: next.Pending.JobID, State: events.NodeChanged}})
	bustest.Check(f.t, err)
	return got
}

func (f *fleet) want(got, want string) {
	f.t.Helper()
	if got != want {
		f.t.Fatalf("got  %q\nwant %q", got, want)
	}
}

func (f *fleet) wantError(got string, parts ...string) {
	f.t.Helper()
	for _, part := range append(parts, "error: ") {
		if !strings.Contains(got, part) {
			f.t.Fatalf("%q lacks %q", got, part)
		}
	}
}

func (f *fleet) stream(bucket string) jetstream.Stream {
	stream, err := f.js.Stream(f.Ctx, "KV_"+bucket)
	bustest.Check(f.t, err)
	return stream
}

// next waits for an event of a type, and gives its node and payload.
func (f *fleet) next(sub *events.Subscription, t events.Type) string {
	seen := f.Until(sub, t)
	payload, err := seen[len(seen)-1].Payload()
	bustest.Check(f.t, err)
	return fmt.Sprint(seen[len(seen)-1].Node, " ", payload)
}
