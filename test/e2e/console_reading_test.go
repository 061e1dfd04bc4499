//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/bunraku-project/bunraku/internal/testkit/browsertest"
)

// On web1 a run makes 120 changes, and then the service's check fails.
const readingSite = `
$home = "%s/${trusted['certname']}"
class app::config {
  file { "${home}/version": content => '%[2]s', mode => '0600' }
  Integer[1, 119].each |$i| { file { "${home}/a-virtual-host-with-a-long-name-${i}.conf": content => '%[2]s' } }
}
class app::service {
  exec { 'reload': command => '/bin/true', refreshonly => true }
  -> exec { 'check': command => '/bin/sh -c "echo the port is $((8000 + 80)); exit 1"' }
}
if $trusted['certname'] == 'web1' {
  include app::config, app::service
  Class['app::config'] ~> Class['app::service']
}
`

// wantNothingCut fails if the page is wider than its window, or an element hides the end of its text.
func (f *consoleFleet) wantNothingCut() {
	f.t.Helper()
	cut := browsertest.Evaluate[[]string](f.Tab, `[document.documentElement, ...document.querySelectorAll('.resource *, .feed *, .abridged, .scroll')]
		.filter((e) => e.scrollWidth > e.clientWidth + 1 && e.clientWidth > 0 || e.matches('.place') && e.clientWidth < 200)
		.map((e) => e.tagName + ' ' + e.textContent.slice(0, 200))`)
	if len(cut) > 0 {
		f.t.Errorf("these do not fit: %q", cut)
	}
}

func TestTheConsoleTellsWhatHappenedAsTheCommandsDo(t *testing.T) {
	inEachSetup(t, []string{"db1", "web1"}, func(t *testing.T, f *consoleFleet) {
		const site = "code/environments/production/manifests/site.pp"
		f.write(site, fmt.Sprintf(readingSite, f.top, "v2"))
		f.follow(0, "web1", "--noop")
		f.visit("/nodes/web1?noop=noop", "121 would change, 1 would refresh")
		f.Click("Graph")
		f.See("It was for a noop run")
		f.SeeCount(".box[data-state='would change']", 2)

		t.Log("the failure comes first, with its output and its place, also on a phone")
		f.follow(4, "web1")
		const counted = "120 changed, 1 refreshed, 1 failed"
		listed, _ := f.operate(0, "reports", "web1")
		wantText(t, listed, counted)
		f.Do(chromedp.EmulateViewport(375, 800))
		f.visit("/nodes/web1", counted)
		f.wantNothingCut()
		f.Click("failed")
		f.SeeIn(".resource", "Exec[check]", "site.pp:9", "the port is 8080")
		f.wantNothingCut()
		f.Type("[aria-label='Search the log']", "port is 8080")
		f.SeeIn("[aria-label=Log] tbody tr", "the port is 8080")
		f.Type("[aria-label='Search the log']", "no such text")
		f.See("No line fits")

		t.Log("where a resource failed or changed, across the fleet")
		f.Click("Exec[check] across the fleet")
		f.SeeIn(".feed", "failed", "Exec[check]", "web1")
		f.SeeCount(".feed li", 1)
		f.Type("input[type=search]", "File[*/version]"+kb.Enter)
		f.SeeCount(".feed li", 3)
		f.wantNothingCut()

		t.Log("the graph shows what is inherited, opens long lists, and goes up on Back")
		f.visit("/nodes/web1/graph", "The colours show what the run")
		f.Click("App::Service")
		f.Click("reload")
		f.SeeIn(".inherited", "Inherited from Class[App::Service]", "Is refreshed by", "Class[App::Config]")
		browsertest.Evaluate[bool](f.Tab, "history.back() ?? true")
		f.SeeIn(".canvas", "App::Config", "App::Service")
		f.Type("input[type=search]", "File[")
		f.Click("and 90 more")
		f.SeeCount("aside li", 120)
		f.Click("long-name-119.conf")
		f.SeeIn(".box[aria-pressed=true]", "name-119.conf")
		f.wantNothingCut()
		f.Do(chromedp.ResetViewport())

		t.Log("a backup that stayed on its node comes with a command that finds it")
		f.write("web1/version", "edited")
		f.follow(4, "web1")
		f.visit("/nodes/web1/backups?q=version", "Not on the server. On web1, run:")
		command := strings.Fields(browsertest.Evaluate[string](f.Tab, "document.querySelector('td code').textContent"))
		if kept, _ := run(t, 0, append(command[1:], "--config", f.path("bunraku.conf"), "--vardir", f.path("web1", "var"))...); kept != "edited" {
			t.Errorf("%q printed %q", command, kept)
		}

		t.Log("a noop run that does not compile is a failure, with its reason")
		f.write(site, "include nothing")
		failed := f.follow(4, "db1", "--noop")
		f.visit("/jobs/" + failed.ID)
		f.SeeIn(finishedCard, "nothing")
		f.visit("/?state=failed")
		f.SeeIn(".tiles [data-state=failed]", "2")
		f.SeeIn("tbody tr", "db1")
		listed, _ = f.operate(0, "nodes", "db1")
		wantText(t, listed, "the last noop run failed")
		f.visit("/nodes/db1/graph", "The last noop run got no new catalog")

		t.Log("the graph keeps the colours of the last run that had a catalog")
		f.follow(4, "web1")
		f.visit("/nodes/web1/graph", "The last run got no new catalog", "The colours show what the run")

		t.Log("which nodes have a fact's value")
		f.visit("/nodes/db1/facts?q=clientcert")
		f.Click("db1")
		f.SeeIn("[aria-label=Nodes] tbody", "db1")
		f.SeeCount("[aria-label=Nodes] tbody tr", 1)
		f.visit("/?fact=a%3D%5B", `The value of the fact "a" is a malformed pattern`)
		f.wantNoText("ode.list")
	})
}

const backupsSite = `
$home = "%s/web1"
file { "${home}/unkept": content => 'new', backup => false }
file { "${home}/beside": content => 'new', backup => '.old' }
file { "${home}/twin": content => 'new' }
filebucket { 'server': path => false }
file { "${home}/public": content => 'new', backup => 'server' }
file { 'a title': path => "${home}/private", content => 'new', mode => '0600' }
`

func TestTheConsoleClaimsOnlyTheBackupsThatWereMade(t *testing.T) {
	t.Parallel()
	s := newSingle(t, "console_listen = "+freeAddresses(t, 1)[0])
	s.enrolAndRun("web1")
	for _, name := range []string{"unkept", "beside", "twin"} {
		check(t, os.WriteFile(s.path("web1", name), []byte("old"), 0o600))
	}
	check(t, os.WriteFile(s.path("web1", "private"), []byte("old and private"), 0o600))
	// The server gets the backup of this one, which must not pass for that of another file with the same content.
	s.write("web1/public", "old")
	s.write("code/environments/production/manifests/site.pp", fmt.Sprintf(backupsSite, s.top))
	s.follow(0, "web1")
	address, _ := ownConsole(s)
	f := &consoleFleet{single: s, Tab: browsertest.Start(t), url: address}
	f.Open(f.link("admin"))
	f.See("All nodes")

	// The agent forwards a backup after its run.
	f.Until("(fetch('/api/backups?q=public').then((r) => r.text()).then((text) => window.listed = text), window.listed?.includes('sha256'))")
	for _, c := range []struct{ search, says, prints string }{
		{search: "unkept", says: "No backup was reported", prints: "backup => false"},
		{search: "beside", says: "No backup was reported", prints: "beside.old"},
		{search: "twin", says: "Not on the server", prints: "old"},
		{search: "title", says: "Not on the server", prints: "old and private"},
	} {
		f.visit("/nodes/web1/backups?q=" + c.search)
		f.SeeIn("tbody", c.says)
		command := strings.Fields(browsertest.Evaluate[string](f.Tab, "document.querySelector('td code').textContent"))
		printed, _ := run(t, 0, append(command[1:], "--config", f.path("bunraku.conf"), "--vardir", f.path("web1", "var"))...)
		wantText(t, printed, c.prints)
	}
}
