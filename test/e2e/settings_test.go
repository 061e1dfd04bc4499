//go:build unix

package e2e

import (
	"os"
	"strings"
	"testing"
)

const siteFile = "code/environments/production/manifests/site.pp"

func wantText(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, text := range wanted {
		if !strings.Contains(got, text) {
			t.Errorf("%q is missing from:\n%s", text, got)
		}
	}
}

func startForOneNode(t *testing.T) (s *single, token string) {
	s = newInstallation(t, t.TempDir())
	s.startServer()
	_, token, _ = strings.Cut(s.server.await(s.server.stdout, "bunraku agent "), "--token ")
	return s, token
}

func TestFunctionsKeepTheirDataInAFolderThatIsBackedUp(t *testing.T) {
	t.Parallel()
	s, token := startForOneNode(t)
	s.write("a/function-data/mysql/root", "hunter2")
	s.write(siteFile, `
notify { 'server': message => "${file("${settings::vardir}/mysql/root")} from ${settings::server}, CA ${settings::ca_server}" }
notify { 'node': message => Deferred('getvar', ['settings::statedir']) }`)
	wantText(t, s.runAgent(2, "--test", "--token", token), "hunter2 from 127.0.0.1, CA 127.0.0.1", s.path("web/var/state"))

	s.maintain(0, "backup", s.path("backup.zip"))
	moved := newInstallation(t, t.TempDir())
	moved.maintain(0, "restore", s.path("backup.zip"))
	wantText(t, read(t, moved.path("a/function-data/mysql/root")), "hunter2")
}

func TestAnUnknownFactHoldsOverTheBus(t *testing.T) {
	t.Parallel()
	s, token := startForOneNode(t)
	check(t, os.MkdirAll(s.path("conf"), 0o755))
	s.write("conf/disk.json", `{"disk": {"model": "ssd", "wwn": 36893488147419103232}}`)
	const cause = "the fact 'disk.wwn' is unknown: the integer 36893488147419103232 does not fit in 64 bits"

	s.write(siteFile, `notify { "model ${facts['disk']['model']}": }`)
	wantText(t, s.runAgent(2, "--test", "--token", token), "model ssd", cause)
	listed, _ := s.operate(0, "nodes", "--fact", "disk.model=ssd")
	wantText(t, listed, "web")
	_, refusal := s.operate(1, "nodes", "--fact", "disk.wwn=1")
	wantText(t, refusal, "cannot tell whether web fits", cause)

	for code, wanted := range map[string]string{
		`notice($facts['disk']['wwn'])`:                                     "site.pp:1:",
		`puppetdb_query('inventory[certname] { facts.disk.wwn = 1 }')`:      "cannot be answered for web",
		`notice(puppetdb_query('inventory {}')[0]['facts']['disk']['wwn'])`: "site.pp:1:",
	} {
		s.write(siteFile, code)
		wantText(t, s.runAgent(1, "--test"), wanted, cause)
	}
	s.write(siteFile, `notify { "found ${puppetdb_query('facts { value = 1 and name = "absent" }').length}": }`)
	wantText(t, s.runAgent(2, "--test"), "found 0")
}
