package console_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/testkit/browsertest"
)

func TestEveryPageWorksByKeyboardAndKeepsTextAsText(t *testing.T) {
	f := start(t)
	b := browsertest.Start(t)
	f.seed()
	b.Do(chromedp.Navigate(f.url))
	b.See("bunraku console login")
	b.Press(f.login(api.RoleAdmin, "ops").Link() + kb.Enter)
	b.See("web1", "db1", "3 runs", "1 failed")
	b.Reach("Chart of runs")
	b.Press(kb.ArrowLeft + kb.ArrowLeft + kb.ArrowLeft)
	b.See("0 runs, ")
	b.Search("web")
	b.Until("document.querySelectorAll('tbody tr').length === 2")

	b.Use("web1", "1 changed, 1 failed", "run-failed")
	b.Use("Facts", "fact"+hostile, "os.family", "4611686018427387905")
	b.Use("Graph", "Nginx", "Base")
	b.Use("Nginx", "/title"+hostile)
	b.Until("document.querySelectorAll('.arrow').length === 2 && document.querySelectorAll('.arrow.refresh').length === 1")
	b.Use("/title", "parameter"+hostile, "Service[nginx]")
	b.Use("History", "1 changed, 1 failed")
	b.Use("failed", "File[/title"+hostile+"]", "change"+hostile, "+diff"+hostile, "output"+hostile+`\u{1b}[2J\u{202e}`)
	b.Use("All", "Package[nginx]")
	b.Use("Alerts", "Cleared in the last day", "run-failed")
	b.Use("Backups", "/path"+hostile)
	b.Use("View", "content"+hostile)
	b.Press(kb.Escape)

	call(f, api.Heartbeat, "web2", api.Presence{Daemon: true, Running: true})
	send := f.progress("web2", "")
	send(events.TypeRunStarted, events.RunStarted{Total: 7})
	send(events.TypeResourceFailed, events.Resource{Type: "Exec", Title: hostile, Outcome: events.OutcomeFailed, Message: "failure" + hostile})
	b.Use("Live", "1 of 7", "Exec["+hostile+"]", "failure"+hostile)
	send(events.TypeResourceOutput, events.ResourceOutput{Level: events.LevelOutput, Text: "line" + hostile})
	b.See("line" + hostile)
	send(events.TypeRunFinished, events.RunFinished{Status: events.StatusFailed})
	b.See("Nothing is running")

	call(f, api.PauseFleet, "ops", api.PauseRequest{Reason: "reason" + hostile})
	b.See("The fleet is paused by ops: reason" + hostile)
	b.Use("Changes", "change"+hostile)
	b.Use("Log out", "bunraku console login")
}

func TestARunIsConfirmedFollowedAndCancelled(t *testing.T) {
	f := start(t)
	b := browsertest.Start(t)
	f.seed()
	b.Open(f.login(api.RoleRun, "deploy").Link())
	b.See("All nodes")
	b.Until("location.hash === '#/' && document.cookie === ''")
	b.Use("Run…", "Nodes, by name or pattern")
	b.Press("web*" + kb.Enter)
	b.See("This runs 2 nodes with noop", "web1, web2")
	b.Use("Run 2 nodes", "requested by deploy", "not begun")

	pending := call(f, api.NextRun, "web1", api.NextRunRequest{}).Pending
	if pending == nil || !pending.Noop {
		t.Fatalf("web1 is to do %+v", pending)
	}
	call(f, api.Heartbeat, "web1", api.Presence{Daemon: true, Running: true})
	f.progress("db1", "")(events.TypeRunStarted, events.RunStarted{Total: 3})
	send := f.progress("web1", pending.JobID)
	send(events.TypeRunStarted, events.RunStarted{Total: 9, Noop: true})
	b.See("0 of 9", "1 under way")
	send(events.TypeResourceChanged, events.Resource{Type: "File", Title: "/a", Outcome: events.OutcomeChanged, Noop: true})
	b.SeeCount("[aria-label=Running] .bar i[data-state='would change']", 1)
	call(f, api.NextRun, "web1", api.NextRunRequest{Finished: &api.FinishedRun{JobID: pending.JobID, State: events.NodeChanged}})
	b.See("would change")
	b.Use("Cancel the job", "cancelled by deploy", "skipped")

	browsertest.Evaluate[string](b, "location.hash = '#/nodes/web1'")
	b.See("Run this node…")
	browsertest.Evaluate[string](b, "location.hash = '#/nodes/nobody'")
	b.Until("document.body.innerText.includes('nobody') && !document.body.innerText.includes('Run this node…')")
}

func TestAWatcherSeesALargeFleetAndCatalogInSmallPages(t *testing.T) {
	f := start(t)
	b := browsertest.Start(t)
	f.crowd(300)
	var m manifest
	m.add("", "Stage[main]")
	m.add("Stage[main]", "Class[Big]")
	for i := range 1000 {
		// A ring, so that no order exists.
		m.add("Class[Big]", fmt.Sprintf("File[/srv/%d]", i), "require", fmt.Sprintf("File[/srv/%d]", (i+999)%1000))
	}
	f.compile("node00001", &m)
	f.visit(api.RoleWatch, "seed").await("/api/runs", f.report("node00001", time.Now()).RunID)
	b.Open(f.login(api.RoleWatch, "wall").Link())
	b.See("All nodes")
	b.See("1–50 of 300")
	b.Until("document.querySelectorAll('tbody tr').length === 50 && !document.body.textContent.includes('Run…')")
	b.Use("Next", "51–100 of 300")
	browsertest.Evaluate[string](b, "location.hash = '#/nodes/node00001/facts'")
	b.See("only the role admin")
	b.Use("Graph", "Holds 1,000 resources")
	b.Until("document.querySelectorAll('.box').length === 21")
	b.Search("/srv/777")
	b.See("File[/srv/777]")
	b.Use("File[/srv/777]", "Comes after", "File[/srv/776]")
	b.Until("document.querySelectorAll('.box').length === 48")
}
