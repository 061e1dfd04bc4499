package console_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
)

func TestEveryPageWorksByKeyboardAndKeepsTextAsText(t *testing.T) {
	f := start(t)
	b := f.browse()
	f.seed()
	b.do(chromedp.Navigate(f.url))
	b.see("bunraku console login")
	b.press(f.login(api.RoleAdmin, "ops").Link() + kb.Enter)
	b.see("web1", "db1", "3 runs", "1 failed")
	b.reach("Chart of runs")
	b.press(kb.ArrowLeft + kb.ArrowLeft + kb.ArrowLeft)
	b.see("0 runs, ")
	b.search("web")
	b.until("document.querySelectorAll('tbody tr').length === 2")

	b.use("web1", "1 failed, 1 changed", "run-failed")
	b.use("Facts", "fact"+hostile, "os.family", "4611686018427387905")
	b.use("Graph", "Nginx", "Base")
	b.use("Nginx", "/title"+hostile)
	b.until("document.querySelectorAll('.arrow').length === 2 && document.querySelectorAll('.arrow.refresh').length === 1")
	b.use("/title", "parameter"+hostile, "Service[nginx]")
	b.use("History", "1 failed, 1 changed")
	b.use("failed", "File[/title"+hostile+"]", "change"+hostile, "+diff"+hostile, "output"+hostile+`\u{1b}[2J\u{202e}`)
	b.use("All", "Package[nginx]")
	b.use("Alerts", "Cleared in the last day", "run-failed")
	b.use("Backups", "/path"+hostile)
	b.use("View", "content"+hostile)
	b.press(kb.Escape)

	send := f.progress("web2", "")
	send(events.TypeRunStarted, events.RunStarted{Total: 7})
	send(events.TypeResourceFailed, events.Resource{Type: "Exec", Title: hostile, Outcome: events.OutcomeFailed, Message: "failure" + hostile})
	b.use("Live", "1 of 7", "Exec["+hostile+"]", "failure"+hostile)
	send(events.TypeResourceOutput, events.ResourceOutput{Level: events.LevelOutput, Text: "line" + hostile})
	b.see("line" + hostile)
	send(events.TypeRunFinished, events.RunFinished{Status: events.StatusFailed})
	b.see("Nothing is running")

	call(f, api.PauseFleet, "ops", api.PauseRequest{Reason: "reason" + hostile})
	b.see("The fleet is paused by ops: reason" + hostile)
	b.use("Log out", "bunraku console login")
}

func TestARunIsConfirmedFollowedAndCancelled(t *testing.T) {
	f := start(t)
	b := f.browse()
	f.seed()
	b.logIn(api.RoleRun, "deploy")
	b.until("location.hash === '#/' && document.cookie === ''")
	b.use("Run…", "Nodes, by name or pattern")
	b.press("web*" + kb.Enter)
	b.see("This runs 2 nodes with noop", "web1, web2")
	b.use("Run 2 nodes", "requested by deploy", "waiting")

	pending := call(f, api.NextRun, "web1", api.NextRunRequest{}).Pending
	if pending == nil || !pending.Noop {
		t.Fatalf("web1 is to do %+v", pending)
	}
	f.progress("db1", "")(events.TypeRunStarted, events.RunStarted{Total: 3})
	f.progress("web1", pending.JobID)(events.TypeRunStarted, events.RunStarted{Total: 9})
	b.see("0 of 9", "1 under way")
	call(f, api.NextRun, "web1", api.NextRunRequest{Finished: &api.FinishedRun{JobID: pending.JobID, State: events.NodeChanged}})
	b.see("would change")
	b.use("Cancel the job", "cancelled by deploy", "skipped")
}

func TestAWatcherSeesALargeFleetAndCatalogInSmallPages(t *testing.T) {
	f := start(t)
	b := f.browse()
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
	b.logIn(api.RoleWatch, "wall")
	b.see("1–50 of 300")
	b.until("document.querySelectorAll('tbody tr').length === 50 && !document.body.textContent.includes('Run…')")
	b.use("Next", "51–100 of 300")
	evaluate[string](b, "location.hash = '#/nodes/node00001/facts'")
	b.see("only the role admin")
	b.use("Graph", "Holds 1,000 resources")
	b.until("document.querySelectorAll('.box').length === 21")
	b.search("/srv/777")
	b.see("File[/srv/777]")
	b.use("File[/srv/777]", "Comes after", "File[/srv/776]")
	b.until("document.querySelectorAll('.box').length === 48")
}
