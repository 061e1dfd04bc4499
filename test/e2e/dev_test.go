//go:build unix

package e2e

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const quickstart = moduleRoot + "/examples/quickstart"

func TestQuickstart(t *testing.T) {
	state := t.TempDir()
	args := []string{"dev", quickstart, "--apply", "--once", "--nodes", "2", "--state-dir", state}
	stdout, stderr := run(t, 0, args...)
	for _, node := range []string{"node1", "node2"} {
		page := read(t, filepath.Join(state, "nodes", node, "root/srv/status/public/index.html"))
		if !strings.Contains(page, "Payments is degraded") || !strings.Contains(page, "Served by "+node) {
			t.Errorf("%s published:\n%s", node, page)
		}
		if !strings.Contains(stdout, node+"  refreshed     Exec[publish the status page]") {
			t.Errorf("no refresh on %s in:\n%s", node, stdout)
		}
	}
	if strings.Contains(stdout+stderr, "\x1b") || strings.Contains(stderr, "WRN") {
		t.Errorf("escapes or warnings in:\n%s%s", stdout, stderr)
	}

	stdout, _ = run(t, 0, append(args, "--json")...)
	again := decodeLines(t, stdout)
	for name, want := range map[string]int{
		"run.requested": 2, "catalog.compiled": 2, "run.started": 2, "resource.unchanged": 20, "run.finished": 2, "report.stored": 2,
		"resource.changed": 0, "resource.refreshed": 0, "alert.raised": 0,
	} {
		if len(again[name]) != want {
			t.Errorf("the second time there were %d %s events, want %d", len(again[name]), name, want)
		}
	}

	// A hand edit reaches the bucket, although no other user could have read it.
	motd := filepath.Join(state, "nodes/node2/root/etc/motd")
	check(t, errors.Join(os.Chmod(state, 0o700), os.WriteFile(motd, []byte("I was here\n"), 0o644)))
	stdout, _ = run(t, 0, append(args, "--json")...)
	if backup := one(t, decodeLines(t, stdout), "file.stored"); backup.Node != "node2" || backup.Data.Path != motd {
		t.Errorf("the backup is %+v", backup)
	}
}

func TestWithoutApplyNothingChanges(t *testing.T) {
	target := filepath.Join(t.TempDir(), "file")
	code := environment(t, map[string]string{"manifests/site.pp": fmt.Sprintf("file { '%s': ensure => file, noop => false }", target)})
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	stdout, _ := run(t, 0, "dev", code, "--once", "--json")
	if change := one(t, decodeLines(t, stdout), "resource.changed"); !change.Data.Noop {
		t.Errorf("got %+v", change)
	}

	// Nor can a request on the bus ask for more.
	dev := start(t, "dev", code, "--json")
	client := join(t, dev)
	client.request(`{"nodes":["node1"],"noop":false}`)
	client.until(client.record, "report.stored")
	dev.interrupt()
	if _, err := os.Stat(target); err == nil {
		t.Error("the file was made")
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("scratch folders were left: %v, %v", left, err)
	}
}

func TestWhatNoopHoldsBackIsNoChange(t *testing.T) {
	const held = "notify { 'held': noop => true }\n"
	code := environment(t, map[string]string{"manifests/site.pp": held})
	stdout, _ := run(t, 0, "dev", code, "--apply", "--once", "--json")
	if result := one(t, decodeLines(t, stdout), "run.finished").Data; result.Status != "unchanged" || result.Counts.Noop != 1 {
		t.Errorf("got %+v", result)
	}
	code = environment(t, map[string]string{"manifests/site.pp": held + "notify { 'real': }"})
	if stdout, _ = run(t, 0, "dev", code, "--apply", "--once"); !strings.Contains(stdout, "2 changed, 1 of them held back by noop") {
		t.Errorf("got:\n%s", stdout)
	}
}

func TestBadCodeIsAFailedRunThatChangesNothing(t *testing.T) {
	for name, c := range map[string]struct{ code, want string }{
		"syntax":    {"notify { 'a' message => 1 }", "site.pp:2:"},
		"fail":      {"fail('not today')", "not today"},
		"duplicate": {"notify { ['a', 'a']: }", "site.pp:2:"},
		"parameter": {"notify { 'a': mesage => 1 }", "message"},
		"target":    {"notify { 'a': require => Notify['b'] }", "Notify[b]"},
		"cycle":     {"notify { 'a': } -> notify { 'b': } -> Notify['a']", "cycle"},
	} {
		t.Run(name, func(t *testing.T) {
			code := environment(t, map[string]string{"manifests/site.pp": "file { \"${facts['dev_root']}/made\": ensure => file }\n" + c.code})
			state := t.TempDir()
			stdout, _ := run(t, 1, "dev", code, "--apply", "--once", "--state-dir", state)
			for _, want := range []string{c.want, "site.pp:2", "run failed", "alert"} {
				if !strings.Contains(stdout, want) {
					t.Errorf("%q is missing from:\n%s", want, stdout)
				}
			}
			if _, err := os.Stat(filepath.Join(state, "nodes/node1/root/made")); err == nil {
				t.Error("the file was made")
			}
		})
	}
}

func TestAFailureAndTooManyChangesRaiseAlerts(t *testing.T) {
	code := environment(t, map[string]string{"manifests/site.pp": `
exec { '/bin/sh -c "exit 3"': } -> notify { 'after': }
notify { ['a', 'b', 'c']: }`})
	stdout, _ := run(t, 1, "dev", code, "--apply", "--once", "--json", "--max-changes", "2")
	seen := decodeLines(t, stdout)
	if counts := one(t, seen, "report.stored").Data.Counts; counts.Failed != 1 || counts.Skipped != 1 || counts.Changed != 3 {
		t.Errorf("the counts are %+v", counts)
	}
	if alerts := seen["alert.raised"]; len(alerts) != 2 || alerts[0].Data.Rule != "run-failed" || alerts[1].Data.Rule != "too-many-changes" {
		t.Errorf("the alerts are %+v", alerts)
	}
}

func TestContentLargerThanAMessage(t *testing.T) {
	large := strings.Repeat("0123456789abcde\n", 200_000)
	code := environment(t, map[string]string{"modules/big/files/data": large, "manifests/site.pp": fmt.Sprintf(`
file { "${facts['dev_root']}/sourced": source => 'puppet:///modules/big/data' }
file { "${facts['dev_root']}/inline": content => '%s', backup => 'main' }
filebucket { 'main': path => false }
file { "${facts['dev_root']}/private": content => 'new' }`, large)})
	state := t.TempDir()
	root := filepath.Join(state, "nodes/node1/root")
	check(t, os.MkdirAll(root, 0o755))
	check(t, os.WriteFile(root+"/inline", []byte("old"+large), 0o644))
	check(t, os.WriteFile(root+"/private", []byte("only its owner may read this"), 0o600))

	stdout, _ := run(t, 0, "dev", code, "--apply", "--once", "--json", "--state-dir", state)
	if read(t, root+"/sourced") != large || read(t, root+"/inline") != large {
		t.Error("the files are not whole")
	}
	// The private file's backup stays on the node.
	if backup := one(t, decodeLines(t, stdout), "file.stored"); backup.Data.SHA256 != fmt.Sprintf("%x", sha256.Sum256([]byte("old"+large))) {
		t.Errorf("the backup is %+v", backup)
	}
}

func TestAgentsHaveWhatModulesHold(t *testing.T) {
	code := environment(t, map[string]string{
		"modules/site/facts.d/rack.txt":                     "rack=r7\n",
		"modules/site/files/head":                           "head ",
		"modules/concat/metadata.json":                      `{"name":"puppetlabs-concat","version":"7.3.1"}`,
		"modules/concat/lib/puppet/type/concat_file.rb":     "",
		"modules/concat/lib/puppet/type/concat_fragment.rb": "",
		"manifests/site.pp": `
concat_file { 'whole': path => "${facts['dev_root']}/whole", tag => 'whole' }
concat_fragment {
  default: target => 'whole', tag => 'whole';
  '1': source => ['puppet:///modules/site/missing', 'puppet:///modules/site/head'];
  '2': content => Deferred('sprintf', ['%s!', $facts['rack']]);
}`})
	state := t.TempDir()
	run(t, 0, "dev", code, "--apply", "--once", "--state-dir", state)
	if got := read(t, filepath.Join(state, "nodes/node1/root/whole")); got != "head r7!" {
		t.Errorf("the file holds %q", got)
	}
}

func TestBadInvocations(t *testing.T) {
	code, state := environment(t, map[string]string{"manifests/site.pp": ""}), t.TempDir()
	first := start(t, "dev", code, "--state-dir", state)
	first.await(first.stderr, "NATS_URL=")
	t.Setenv("NATS_URL", "")
	for want, args := range map[string][]string{
		"is not a Puppet environment":   {"dev", t.TempDir(), "--once"},
		"the folder of one environment": {"dev"},
		"--nodes must be":               {"dev", code, "--once", "--nodes", "0"},
		"is not a node name":            {"dev", code, "--once", "--certname", "../up"},
		"is in use":                     {"dev", code, "--once", "--state-dir", state},
		"no bus to reach":               {"watch"},
	} {
		if _, stderr := run(t, 1, args...); !strings.Contains(stderr, want) {
			t.Errorf("%q printed %q, want %q", args, stderr, want)
		}
	}
}
