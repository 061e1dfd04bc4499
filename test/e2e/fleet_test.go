//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestAFleetOnThreeServers(t *testing.T) {
	t.Parallel()
	nodes := []string{"web1.test", "web2.test", "web3.test", "web4.test", "web5.test"}
	c := startCluster(t, nodes)
	// ran holds the nodes that must have a report, by job.
	ran := map[string][]string{}
	succeeded := func(j job, want ...string) {
		t.Helper()
		ran[j.ID] = slices.Sorted(slices.Values(slices.Concat(j.Nodes["changed"], j.Nodes["unchanged"])))
		if j.State != "succeeded" || !slices.Equal(ran[j.ID], want) || j.RequestedBy != "admin" {
			t.Fatalf("got %+v, want runs on %v", j, want)
		}
	}

	t.Log("the first runs are asked for while the nodes are still enrolling")
	succeeded(c.follow(0, nodes...), nodes...)
	c.wantVersions(nodes, "v1 v1 v1 v1 v1")

	t.Log("a change goes to a canary, and then to batches of two")
	c.deploy("v2")
	slow := c.hold("web2.test", "gate")
	batches := c.request("web*", "--canary", "1", "--batch", "2")
	gate := slow()
	// With one node of a batch held, the job comes to rest short of the next, even for a node that asks.
	var resting job
	for len(resting.Nodes["changed"]) < 2 {
		resting = c.show(batches)
	}
	succeeded(c.follow(0, "web5.test", "--noop"), "web5.test")
	if got := fmt.Sprint(c.show(batches).Nodes); got != "map[changed:[web1.test web3.test] running:[web2.test] waiting:[web4.test web5.test]]" {
		t.Fatalf("the job stands at %s", got)
	}
	if version := read(t, c.path("web5.test", "version")); !strings.HasPrefix(version, "v1") {
		t.Errorf("a noop run left %q", version)
	}
	check(t, gate.Close())
	succeeded(c.follow(0, "--follow", batches), nodes...)
	c.wantVersions(nodes, "v2 v2 v2 v2 v2")

	t.Log("a canary that fails keeps a change from the rest")
	c.deploy("v3")
	c.write("web3.test/sick", "")
	stopped := c.follow(4, "web3.test", "web*", "--canary", "1")
	ran[stopped.ID] = stopped.Nodes["failed"]
	if stopped.State != "stopped" || len(stopped.Nodes["skipped"]) != 4 {
		t.Fatalf("got %+v", stopped)
	}
	c.wantVersions(nodes, "v2 v2 v3 v2 v2")
	if open := c.alerts(); fmt.Sprint(open) != "[{nodes-held  } {run-failed web3.test }]" {
		t.Errorf("the alerts are %v", open)
	}
	check(t, os.Remove(c.path("web3.test/sick")))

	t.Log("a compiler is killed in the middle of a compile")
	compiling := c.hold("web1.test", "compile-gate")
	id := c.request("web1.test")
	gate = compiling()
	pid, err := strconv.Atoi(strings.TrimSpace(read(t, c.path("web1.test", "compile-gate.pid"))))
	check(t, err)
	c.compilers[pid].kill()
	check(t, gate.Close())
	succeeded(c.follow(0, "--follow", id), "web1.test")

	t.Log("an agent is killed in the middle of a run, and asked for another while it is away")
	applying := c.hold("web2.test", "gate")
	id = c.request("web2.test")
	gate = applying()
	c.agents["web2.test"].kill()
	check(t, gate.Close())
	away := c.request("web2.test")
	c.startAgent("web2.test")
	succeeded(c.follow(0, "--follow", id), "web2.test")
	succeeded(c.follow(0, "--follow", away), "web2.test")

	t.Log("the server that leads the record is killed while every node is in a run")
	c.deploy("v4")
	var arrivals []func() io.Closer
	for _, node := range nodes {
		arrivals = append(arrivals, c.hold(node, "gate"))
	}
	id = c.request("--environment", "production")
	var gates []io.Closer
	for _, arrived := range arrivals {
		gates = append(gates, arrived())
	}
	queued := c.request("web4.test")
	wantReplicated(t, c.awaitRecord(0))
	c.buses[c.recordLeader()].kill()
	for _, gate := range gates {
		check(t, gate.Close())
	}
	during := c.request("web5.test")
	succeeded(c.follow(0, "--follow", id), nodes...)
	succeeded(c.follow(0, "--follow", queued), "web4.test")
	succeeded(c.follow(0, "--follow", during), "web5.test")
	c.wantVersions(nodes, "v4 v4 v4 v4 v4")

	t.Log("every run has one report, and so has the one that was cut short")
	total := 0
	for _, nodes := range ran {
		total += len(nodes)
	}
	c.awaitCleared(2)
	record := c.record(total)
	reported, cutShort := map[string][]string{}, 0
	for _, e := range record {
		if e.name() == "report.stored" && e.JobID != "" {
			reported[e.JobID] = slices.Sorted(slices.Values(append(reported[e.JobID], e.Node)))
		} else if e.name() == "report.stored" && e.Node == "web2.test" && e.Data.Status == "failed" {
			cutShort++
		}
	}
	if fmt.Sprint(reported) != fmt.Sprint(ran) || cutShort != 1 {
		t.Errorf("the record has the reports\n%v, and %d of the killed run; want\n%v", reported, cutShort, ran)
	}

	t.Log("the two reporters raised and cleared one alert for the canary, one for the hold, and one for the run that was cut short")
	var alerts, runs []string
	for _, e := range record {
		if strings.HasPrefix(e.name(), "alert.") {
			alerts = append(alerts, e.Node+" "+e.Data.Rule+" "+e.name())
		} else if e.name() == "report.stored" && !e.Data.Noop {
			runs = append(runs, e.Node+" "+e.RunID+" "+e.Data.Status)
		}
	}
	// Alerts are in order only for each node.
	slices.SortStableFunc(alerts, func(a, b string) int { return strings.Compare(strings.Fields(a)[0], strings.Fields(b)[0]) })
	if want := []string{
		" nodes-held alert.raised", " nodes-held alert.cleared",
		"web2.test run-failed alert.raised", "web2.test run-failed alert.cleared",
		"web3.test run-failed alert.raised", "web3.test run-failed alert.cleared",
	}; !slices.Equal(alerts, want) {
		t.Errorf("the record has the alerts\n%q, want\n%q", alerts, want)
	}

	t.Log("the history agrees with the record")
	slices.Sort(runs)
	for range 6 { // either reporter may answer, from a database of its own
		if listed := c.history(); !slices.Equal(listed, runs) {
			t.Fatalf("reports lists\n%q, and the record has\n%q", listed, runs)
		}
	}
}

type listedAlert struct{ Rule, Node, Reason string }

func (c *cluster) alerts(args ...string) []listedAlert {
	c.t.Helper()
	out, _ := c.operate(0, append([]string{"alerts", "--json"}, args...)...)
	var listing struct{ Alerts []listedAlert }
	check(c.t, json.Unmarshal([]byte(out), &listing))
	return listing.Alerts
}

// awaitCleared wants no alert open, and waits until the record has so many cleared: the
// reporter that answers may know of one that the other has yet to write.
func (c *cluster) awaitCleared(want int) {
	c.t.Helper()
	if open := c.alerts(); len(open) > 0 {
		c.t.Fatalf("these alerts are still open: %v", open)
	}
	for ctx := deadline(c.t); len(c.alerts("--cleared", "1h")) < want; {
		check(c.t, ctx.Err())
	}
}

// history returns the node, ID and status of each real run that `reports` lists, sorted.
func (c *cluster) history() (runs []string) {
	c.t.Helper()
	out, _ := c.operate(0, "reports", "--json", "--limit", "1000")
	var listing []struct {
		Node, Status string
		RunID        string `json:"run_id"`
	}
	check(c.t, json.Unmarshal([]byte(out), &listing))
	for _, r := range listing {
		runs = append(runs, r.Node+" "+r.RunID+" "+r.Status)
	}
	slices.Sort(runs)
	return runs
}
