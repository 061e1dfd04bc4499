//go:build unix

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

const serverSite = `
$home = "%s/${trusted['certname']}"
file { "${home}/version": content => '%s' }
-> exec { 'gate': command => "/bin/cat ${home}/gate", onlyif => "/bin/test -p ${home}/gate" }
-> exec { 'health': command => '/bin/false', onlyif => "/bin/test -e ${home}/sick" }
`

// single is a fleet around one `bunraku server`, with its own bus.
type single struct {
	*cluster
	server *process
}

func startSingle(t *testing.T, nodes ...string) *single {
	s := newSingle(t, "")
	s.enrolAndRun(nodes...)
	return s
}

// newSingle starts a server, with some more lines in its section of the settings.
func newSingle(t *testing.T, settings string) *single {
	s := &single{cluster: &cluster{t: t, top: t.TempDir(), clients: freeAddresses(t, 1), agents: map[string]*process{}}}
	s.deploy("v1")
	s.write("bunraku.conf", fmt.Sprintf(`confdir = %[1]s/conf
[server]
datadir = %[1]s/a
listen = %[2]s
advertise = 127.0.0.1
codedir = %[1]s/code
deploy_settle = 10ms
%[3]s
[agent]
runinterval = never
external_dir = $confdir
`, s.top, s.clients[0], settings))
	s.startServer()
	return s
}

// enrolAndRun joins the first node with the command that the server prints, and the rest with new tokens.
func (s *single) enrolAndRun(nodes ...string) {
	join := s.server.await(s.server.stdout, "bunraku agent ")
	for i, node := range nodes {
		if i > 0 {
			printed, _ := s.operate(0, "ca", "token", "create")
			_, join, _ = strings.Cut(printed, "bunraku agent ")
		}
		check(s.t, os.Mkdir(s.path(node), 0o755))
		s.startAgent(node, append(strings.Fields(join), "--certname", node)...)
	}
	s.wantRun(0, fmt.Sprintf("succeeded | %d changed %s", len(nodes), strings.Join(nodes, ", ")), nodes...)
}

func (s *single) startServer() {
	s.server = start(s.t, "server", "--config", s.path("bunraku.conf"))
	s.server.await(s.server.stderr, "INF ready")
}

func (s *single) deploy(version string) {
	s.write("code/environments/production/manifests/site.pp", fmt.Sprintf(serverSite, s.top, version))
}

func (s *single) stopAgent(node string) {
	s.t.Helper()
	check(s.t, s.agents[node].cmd.Process.Signal(syscall.SIGTERM))
	check(s.t, s.agents[node].cmd.Wait())
}

// oneLine joins lines with bars, and drops the spaces that align them.
func oneLine(text string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(strings.TrimSpace(text), "\n", " | ")), " ")
}

// wantRun follows a job to its end, unless told otherwise, and matches its summary with a pattern.
func (s *single) wantRun(status int, want string, args ...string) {
	s.t.Helper()
	out, _ := s.operate(status, append([]string{"run", "--wait", "0"}, args...)...)
	if !regexp.MustCompile(`Job [-0-9a-f]{36}: ` + strings.ReplaceAll(want, "|", `\|`) + `$`).MatchString(oneLine(out)) {
		s.t.Fatalf("run %q printed\n%s\nwant the summary %q", args, out, want)
	}
}

// wantNodes matches the rows of `bunraku nodes`, without their times.
func (s *single) wantNodes(want string, args ...string) {
	s.t.Helper()
	out, _ := s.operate(0, append([]string{"nodes"}, args...)...)
	got := regexp.MustCompile(` \d+[sm] ago`).ReplaceAllString(oneLine(out), "")
	if got != "NODE ENVIRONMENT SEEN LAST RUN AGENT"+want {
		s.t.Errorf("nodes %q printed\n%s\nwant the rows %q", args, out, want)
	}
}

func (s *single) wantVersion(node, want string) {
	s.t.Helper()
	if got := read(s.t, s.path(node, "version")); got != want {
		s.t.Errorf("%s is at %s, want %s", node, got, want)
	}
}

func TestRunSumsUpAndExitsByTheOutcome(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "db", "web")
	s.wantRun(0, "succeeded | 2 unchanged db, web", "*")
	s.deploy("v2")
	s.wantRun(0, "succeeded | 1 would change web", "web", "--noop")
	s.wantRun(3, "incomplete | 1 never answered absent", "absent", "--expires", "1s")
	s.wantRun(3, "still open | 1 not begun absent | Nodes that .* --cancel .*", "absent", "--wait", "1ms")
	s.wantRun(3, `cancelled \(cancelled by admin\) | 1 skipped absent`, "--cancel", s.request("absent"))
	if _, refusal := s.operate(1, "run", "mail*"); !strings.Contains(refusal, "no known node fits") {
		t.Errorf("the refusal is %q", refusal)
	}

	s.write("db/sick", "")
	s.wantRun(4, `stopped \(the canary db failed\) | 1 failed db | 1 skipped web`, "db", "web", "--canary", "1")
	s.wantVersion("web", "v1")

	t.Log("a node that is set to noop says so, and is no canary")
	s.stopAgent("web")
	s.startAgent("web", "--noop")
	s.wantRun(3, "incomplete | 1 set to noop web", "web")
	s.wantRun(3, `stopped \(the canary web is set to noop\) | 1 set to noop web | 1 skipped absent`, "web", "absent", "--canary", "1")
	s.wantVersion("web", "v1")

	run(t, 0, "agent", "--config", s.path("bunraku.conf"), "--vardir", s.path("web", "var"), "--disable", "moving racks")
	s.wantRun(4, "failed | 1 failed db | 1 disabled web", "--environment", "production")
	s.stopAgent("db")
	s.stopAgent("web")
	s.wantNodes(" | db production failed offline | web production unchanged offline, disabled: moving racks")
}

func TestASingleServerIsRestarted(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "db", "web")
	s.deploy("v2")
	arrived := s.hold("web", "gate")
	s.stopAgent("db")
	id := s.request("*")
	gate := arrived()
	s.server.kill()
	check(t, gate.Close())
	s.startServer()
	s.startAgent("db")
	s.wantRun(0, "succeeded | 2 changed db, web", "--follow", id)
	s.wantVersion("db", "v2")
	if status := s.server.interrupt(); status != 0 {
		t.Errorf("the server ended with %d", status)
	}
	for line := range s.server.stdout {
		t.Errorf("after a restart, the server printed %q", line)
	}
}

func TestAnAgentThatIsStoppedInARunSaysSoAsItGoes(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "web")
	arrived := s.hold("web", "gate")
	interrupted := s.request("web")
	arrived()
	queued := s.request("web")
	s.stopAgent("web")
	s.wantRun(4, "failed | 1 failed web", "--follow", interrupted, "--wait", "1ms")
	s.wantRun(3, "still open | 1 not begun web | .*", "--follow", queued, "--wait", "1ms")
}

func TestAPurgedNodeIsForgottenAndHoldsUpNoJob(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "db", "web")
	s.stopAgent("db")
	s.wantNodes(" | db production changed offline", "--fact", "clientcert=db")
	pending := s.request("db")
	for range 2 {
		if out, _ := s.operate(0, "nodes", "purge", "db"); out != "Purged db\n" {
			t.Errorf("purge printed %q", out)
		}
	}
	s.wantNodes("", "db")
	s.wantRun(3, "incomplete | 1 skipped db", "--follow", pending, "--wait", "1ms")
	s.wantRun(0, "succeeded | 1 unchanged web", "*")
	_, refusal := run(t, 1, "agent", "--config", s.path("bunraku.conf"), "--vardir", s.path("db", "var"), "--test")
	if !strings.Contains(refusal, "the server refuses db") {
		t.Errorf("the purged node was told %q", refusal)
	}

	t.Log("its name is free for another machine")
	check(t, os.RemoveAll(s.path("db", "var")))
	printed, _ := s.operate(0, "ca", "token", "create", "--certname", "db")
	_, join, _ := strings.Cut(printed, "bunraku agent ")
	s.startAgent("db", strings.Fields(join)...)
	s.wantRun(0, "succeeded | 1 unchanged db", "db")
}
