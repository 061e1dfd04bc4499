package netboot

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

const testInstallers = `installers:
  debian:
    kernel: http://mirror.example.com/linux
    initrd: http://mirror.example.com/initrd.gz
    preseed: debian.cfg
    arguments: console=ttyS0
  rocky: {kernel: "http://mirror.example.com/vmlinuz", initrd: "http://mirror.example.com/initrd.img", kickstart: rocky.ks}
machines:
`

// writePolicy writes a policy and the files that it names into a folder, and returns its path.
func writePolicy(t *testing.T, dir, text string) string {
	t.Helper()
	for name, content := range map[string]string{
		"policy.yaml": text,
		"debian.cfg":  "#d-i preseed/late_command string true\r\nd-i mirror/country string manual\r\n",
		"late.cfg":    "\nd-i preseed/late_command string true\n",
		"rocky.ks":    "autopart",
	} {
		bustest.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return filepath.Join(dir, "policy.yaml")
}

func TestAWrongPolicyIsRefusedWithItsLine(t *testing.T) {
	const valid = testInstallers + `  - match: {mac: "52:54:00:00:00:01"}
    installer: debian
    name: db01
    role: db
`
	bustest.Check(t, CheckPolicy(writePolicy(t, t.TempDir(), valid)))
	const mac = `mac: "52:54:00:00:00:01"`
	for _, c := range []struct{ old, changed, want string }{
		{valid, "# nothing", "policy.yaml:1: the file is empty"},
		{"installers:", "version: 2\ninstallers:", ":1:10: this version of Bunraku reads only version 1"},
		{"kernel: http:", "kernel: file:", ":3:13: \"file://mirror.example.com/linux\" is not an http"},
		{"initrd: http", "initrdd: http", ":4:5: an installer has no key \"initrdd\"; did you mean 'initrd'?"},
		{"debian.cfg", "absent.cfg", ":5:14: open "},
		{"debian.cfg", "late.cfg", "late.cfg:2: a preseed has only one late_command"},
		{"arguments: console=ttyS0", "kickstart: rocky.ks", ":3:5: an installer needs either"},
		{"console=ttyS0", "quiet || shell", ":6:16: iPXE would not pass on \"||\""},
		{"console=ttyS0", "id=${serial}", ":6:16: iPXE would not pass on"},
		{"arguments: console=ttyS0", "url: http://example.com/bunraku.deb", ":6:10: 'url' and 'sha256' go together"},
		{mac, "mac: 52:54", ":9:18: \"52:54\" is not a MAC address"},
		{mac, "uuid: 42", ":9:19: invalid UUID"},
		{mac, "serial: Default string", ":9:21: many machines have the serial"},
		{mac, "serial: ", ":9:21: expected a single text"},
		{mac, "", ":9:12: an empty match would wipe every machine"},
		{mac, "seriall: A1", ":9:13: a match has no key \"seriall\""},
		{mac, "vendor: Acme", ":11:11: this rule may match many machines"},
		{"installer: debian", "installer: debain", ":10:16: \"debain\" is not among the file's installers; did you mean 'debian'?"},
		{"db01", "DB 01", ":11:11: \"DB 01\" is not a node name"},
		{"    role: db\n", "", ":9:5: a rule needs 'role'"},
		{"role: db\n", "role: db\n    environment: ../x\n", ":13:18: "},
		{"role: db\n", "role: db\n  - {match: {serial: A1}, installer: debian, name: db01, role: db}", ":13:52: the rule on line 9 already gives the name"},
		{"role: db\n", "role: db\n  - {match: {mac: 52-54-00-00-00-01}, installer: debian, name: db02, role: db}", ":13:13: the rule on line 9 already matches"},
	} {
		err := CheckPolicy(writePolicy(t, t.TempDir(), strings.Replace(valid, c.old, c.changed, 1)))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q: got %v, want %q", c.changed, err, c.want)
		}
	}
}

func TestTheFirstRuleThatMatchesInEveryFieldCounts(t *testing.T) {
	file := policyFile{path: writePolicy(t, t.TempDir(), testInstallers+`
  - {match: {serial: 0042, vendor: acme}, installer: debian, name: db01, role: db}
  - {match: {vendor: Acme}, installer: rocky, name: "web-{mac}", role: web}`)}
	p, err := file.read()
	bustest.Check(t, err)
	for described, want := range map[events.Hardware]string{
		{MAC: "52:54:00:00:00:01", Serial: "0042", Vendor: "ACME"}: "db01",
		{MAC: "52:54:00:00:00:02", Serial: "42", Vendor: "Acme"}:   "web-525400000002",
		{MAC: "52:54:00:00:00:03", Serial: "0042"}:                 "",
	} {
		if assigned, ruleID := p.assign(described); assigned.Name != want || (ruleID == "") != (want == "") {
			t.Errorf("%+v is given %+v, want %q", described, assigned, want)
		}
	}
}

func TestAnUnchangedPolicyFollowsTheFilesOfItsInstallers(t *testing.T) {
	dir := t.TempDir()
	file := policyFile{path: writePolicy(t, dir, testInstallers+"  - {match: {vendor: Acme}, installer: rocky, name: \"web-{mac}\", role: web}")}
	answers := filepath.Join(dir, "rocky.ks")
	for _, text := range []string{"autopart", "clearpart"} {
		bustest.Check(t, os.WriteFile(answers, []byte(text), 0o600))
		if p, err := file.read(); err != nil || len(p.rules) != 1 || !strings.Contains(p.installers["rocky"].answers, text) {
			t.Errorf("with %s: got %+v, %v", text, p.installers["rocky"], err)
		}
	}
	bustest.Check(t, os.Remove(answers))
	if _, err := file.read(); err == nil {
		t.Error("the policy is valid without its answers")
	}
}
