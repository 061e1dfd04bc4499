//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// The catalogs depend on a fact that a noop run changes, and on a secret and a module file.
const changedSite = `%s
$home = "%s/${trusted['certname']}"
file { "${home}/noop": content => "${facts['clientnoop']}" }
node 'db' { file { "${home}/secret": content => Sensitive('%s') } }
node 'web' { file { "${home}/page": source => 'puppet:///modules/site/page' } }
node default { %s }
`

func TestOnlyChangedNodesRun(t *testing.T) {
	s := startSingle(t, "db", "mail", "web")
	deploy := func(heading, secret, page, rest string) {
		s.write("code/environments/production/modules/site/files/page", page)
		s.write("code/environments/production/manifests/site.pp", fmt.Sprintf(changedSite, heading, s.top, secret, rest))
	}
	want := func(status int, found, summary string, args ...string) {
		t.Helper()
		out, _ := s.operate(status, append([]string{"run", "--wait", "0", "--changed"}, args...)...)
		if got := oneLine(out); !strings.Contains(got, found) || !strings.HasSuffix(got, summary) {
			t.Fatalf("run --changed %q printed\n%s\nwant %q and %q", args, out, found, summary)
		}
	}
	deploy("", "one", "one", "")
	want(0, "3 of 3 nodes differ.", "succeeded | 3 changed db, mail, web")

	s.wantRun(0, "succeeded | 3 would change db, mail, web", "*", "--noop")
	deploy("# a comment\n# that moves each line", "one", "one", "")
	want(0, "0 of 3 nodes differ.", "succeeded")

	deploy("", "two", "two", "")
	want(0, "2 of 3 nodes differ.", "2 would change db, web", "--noop")
	want(0, "2 of 3 nodes differ.", "2 unchanged db, web", "--tags", "none")
	want(0, "1 of 2 nodes differ.", "1 changed web", "web", "mail")
	want(0, "1 of 3 nodes differ.", "1 changed db", "--canary", "2", "--batch", "1")

	// The catalog comes from the cache, and its module file from the bucket.
	check(t, os.Remove(s.path("web/page")))
	s.wantRun(0, "succeeded | 1 changed web", "web")
	if got := read(t, s.path("web/page")); got != "two" {
		t.Errorf("the page is %q", got)
	}

	deploy("", "two", "two", "fail('broken')")
	want(4, "0 of 3 nodes differ. | Also run, since they failed to compile: mail", "failed | 1 failed mail")
	want(3, "0 of 1 nodes differ. | Also run, since they cannot be shown to have their catalog: new", "1 never answered new", "new", "--expires", "1s")
}

func TestTheServerRunsWhatADeployChangedWhileItWasDown(t *testing.T) {
	s := startSingle(t, "web")
	s.write("bunraku.conf", strings.Replace(read(t, s.path("bunraku.conf")), "[server]", "[server]\ndeploy_runs = true", 1))
	s.server.interrupt()
	s.server = start(t, "server", "--config", s.path("bunraku.conf"))
	s.server.await(s.server.stderr, "watching for deploys")
	s.server.interrupt()
	s.deploy("v2")
	s.startServer()
	s.server.await(s.server.stderr, "finished a job")
	if got := read(t, s.path("web/version")); got != "v2" {
		t.Errorf("the node has %s", got)
	}
}
