//go:build unix

package e2e

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/bunraku-project/bunraku/internal/testkit/browsertest"
)

func TestTheConsoleRollsOutWhatItConfirmed(t *testing.T) {
	inEachSetup(t, []string{"db1", "web2", "web5"}, func(t *testing.T, f *consoleFleet) {
		f.deploy("v2")
		f.write("web5/sick", "")
		arrived := f.hold("web5", "gate")
		f.Click("Jobs")
		f.Click("Pause the fleet…")
		f.Type("[name=reason]", "freeze"+kb.Enter)
		f.SeeIn("#notices", "The fleet is paused by admin: freeze")

		t.Log("a bad value is refused before the confirmation")
		f.Click("Run…")
		f.Type("[name=nodes]", "web5 db1 web2")
		f.Click("Review")
		f.SeeIn("dialog", "This runs 3 nodes with noop")
		f.Click("Back")
		f.Type("[name=noop]", " ")
		f.Type("[name=canary]", "1")
		f.Type("[name=batch]", "2")
		f.Type("[name=tags]", "no/tag"+kb.Enter)
		f.SeeIn("dialog form", `"no/tag" is not a tag`)
		f.Type("[name=tags]", "file,exec"+kb.Enter)
		f.SeeIn("dialog", "for real", "Canaries first: web5", "succeed: db1, web2", "tags: file, exec", "In batches of 2", "The fleet is paused")
		f.Click("Run 3 nodes")
		id := f.shownJob()
		f.See("requested by admin", "not begun3", "Canaries: web5")

		t.Log("the bar counts only the nodes that have ended")
		f.Click("Resume…")
		f.Click("Resume the fleet")
		gate := arrived()
		f.See("running1", "1 under way")
		f.SeeCount(".padded > .bar[aria-valuenow='0']", 1)
		check(t, gate.Close())
		f.See("stopped", "the canary web5 failed", "keeps its code from 2 nodes")
		f.SeeIn(changeRows, "failed", "Exec[health]")
		f.wantVersion("web5", "v2")
		f.wantVersion("db1", "v1")

		t.Log("the ID in the heading names the job everywhere")
		f.wantRun(4, `stopped \(the canary web5 failed\) | 1 failed web5 | 2 skipped db1, web2`, "--follow", id[:8])
		listed, _ := f.operate(0, "reports", "--job", id[:8])
		wantText(t, listed, "2 changed, 1 failed, of 3")
		f.visit("/jobs/"+id[:8], "the canary web5 failed")
		f.SeeIn(finishedCard, "2 changed, 1 failed")

		f.Click("Jobs")
		f.SeeIn("[aria-label=Holds]", "db1", "web2", "the canary web5 failed")
		f.Click("Release…")
		f.Type("[name=nodes]", "db*"+kb.Enter)
		f.SeeCount("[aria-label=Holds] a.name", 1)
		if summaries := f.summaries(); summaries["db1"].Held != nil || summaries["web2"].Held == nil {
			t.Errorf("after db1 was released, the nodes are %+v", summaries)
		}

		t.Log("the confirmation names each node that will not simply run")
		f.operate(0, "ca", "revoke", "web5")
		f.stopAgent("db1")
		f.startAgent("db1", "--noop")
		f.wantRun(3, "incomplete | 1 set to noop db1", "db1")
		f.visit("/nodes/db1", "online, set to noop")
		f.Click("Run…")
		f.Type("[name=noop]", " ")
		f.Type("[name=nodes]", "* wbe2 mail*"+kb.Enter)
		f.SeeIn("dialog", "enrol: wbe2 (the nearest is web2)", "target: mail*", "unable to run: web5", "not changed: db1", "released by this one: web2")
		f.wantNoText("The job will stop")
		f.Click("Back")
		f.Type("[name=canary]", "1")
		f.Type("[name=nodes]", "db1 web2"+kb.Enter)
		f.SeeIn("dialog", "canaries cannot succeed: db1")
	})
}

func TestAJobsPageIsTheSameWheneverItIsOpened(t *testing.T) {
	inEachSetup(t, []string{"web1", "web2"}, func(t *testing.T, f *consoleFleet) {
		wantNoopJob := func() {
			t.Helper()
			f.See("succeeded", "would change2", "0 under way")
			f.SeeIn(finishedCard, "web1", "web2", "1 would change")
			f.SeeIn(changesCard, "would change", "web1/version]", "web2/version]")
			f.SeeCount(finishedRows, 2)
			f.SeeCount(changeRows, 2)
		}
		f.deploy("v2")
		f.Click("Run…")
		f.Type("[name=nodes]", "web*"+kb.Enter)
		f.Click("Run 2 nodes with noop")
		quick := f.shownJob()
		wantNoopJob()
		f.visit("/jobs/" + quick)
		wantNoopJob()

		t.Log("a job ends while its tab is hidden")
		arrived := f.hold("web1", "gate")
		hidden := f.request("web*")
		gate := arrived()
		f.visit("/jobs/" + hidden)
		f.SeeIn(runningRows, "web1")
		f.SeeIn(changesCard, "web1/version]")
		f.setHidden(true)
		check(t, gate.Close())
		f.follow(0, "--follow", hidden)
		f.setHidden(false)
		f.See("succeeded", "0 under way")
		f.SeeCount(finishedRows, 2)
		f.SeeCount(changeRows, 3)

		t.Log("Cancel fails while the server is away, and its error stays")
		waiting := f.request("absent")
		f.Click("Jobs")
		f.Click(waiting[:8])
		f.See("not begun1")
		f.server.interrupt()
		f.Click("Cancel the job")
		f.See("Cancelling failed", "This page may be out of date")
		f.wantNoText("nats:", "jobs.describe")
		f.startServer()
		f.Until("!document.body.textContent.includes('out of date')")
		f.See("Cancelling failed")
		f.Click("Cancel the job")
		f.See("cancelled by admin")
		f.wantNoText("Cancelling failed")

		t.Log("the nodes have run again, and the server has restarted")
		f.visit("/jobs/" + quick)
		wantNoopJob()

		t.Log("an agent is killed in its run, and the job gives it up")
		f.deploy("v3")
		arrived = f.hold("web2", "gate")
		lost := f.request("web2")
		arrived()
		live := f.NewTab()
		live.Open(f.url + "/#/live")
		live.SeeIn(runningRows, "web2")
		f.visit("/jobs/"+lost, "1 under way")
		// The agent must have sent its change before it dies.
		for ctx, sent := deadline(t), ""; !strings.Contains(sent, "web2/version]"); {
			check(t, ctx.Err())
			sent, _ = f.operate(0, "watch", "--since", "1h", "--job", lost)
		}
		f.agents["web2"].kill()
		f.operate(0, "nodes", "purge", "web2")
		f.See("never finished1", "0 under way")
		live.See("0 under way")
		f.See("may have made more changes", "web2/version]")
		t.Log("its change is still listed once no console remembers the live events")
		live.Open("about:blank")
		f.visit("/nodes")
		f.visit("/jobs/"+lost, "never finished1", "web2/version]")
		f.visit("/nodes/web2", "purged", "1 changed")

		t.Log("an unknown job is asked for once")
		f.visit("/jobs/ffffffff", `There is no job "ffffffff"`)
		// The notices are asked for every five seconds, which is longer than any page waits to try again.
		f.Until("performance.getEntriesByName(location.origin + '/api/notices').length > 1")
		if n := browsertest.Evaluate[int](f.Tab, "performance.getEntriesByName(location.origin + '/api/jobs/ffffffff').length"); n != 1 {
			t.Errorf("the job was asked for %d times", n)
		}
	})
}

func TestASecondLoginEndsTheFirst(t *testing.T) {
	inEachSetup(t, []string{"web1"}, func(t *testing.T, f *consoleFleet) {
		id := f.request("absent")
		f.visit("/jobs/"+id, "Cancel the job")
		// A hidden tab asks for nothing, and so cannot learn of the other login before it acts.
		f.setHidden(true)
		link := f.link("run")
		second := f.NewTab()
		second.Open(link)
		second.SeeIn("#top", "run-user")
		browsertest.Evaluate[bool](f.Tab, "[...document.querySelectorAll('button')].find((e) => e.textContent === 'Cancel the job')?.click() ?? true")
		f.See("Another tab has logged in as run-user")
		f.SeeIn("#top", "run-user")
		f.wantRun(3, "still open | 1 not begun absent | .*", "--follow", id, "--wait", "1ms")

		second.Open(link)
		second.See("this link has been used", "still logged in as run-user")
		second.Click("Log out")
		second.See("bunraku console login")
		second.Open(link)
		second.See("This link has been used")

		t.Log("a watcher is offered nothing that changes the fleet")
		f.operate(0, "pause")
		f.Open(f.link("watch"))
		f.Click("Jobs")
		f.Click(id[:8])
		f.See("not begun1", "The fleet is paused")
		f.wantNoText("Cancel the job", "Resume", "Run…")
	})
}
