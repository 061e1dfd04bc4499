//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

const latinSite = `
file { '%[1]s/web/tree': ensure => directory, recurse => true, purge => true, source => 'puppet:///modules/m/tree' }
file { 'facts': path => "%[1]s/web/${facts['lines']}", content => [$facts['json'], $facts['yaml'].keys, $facts['program'], $facts['custom']].join(' ') }
file { 'copy': path => '%[1]s/web/copy', source => "puppet:///modules/m/tree/${facts['lines']}" }
file { '%[1]s/web/changed': content => [upcase($lines), downcase($lines), capitalize($lines), $lines[2, 2]].join(' ') }
host { 'db': ip => '192.0.2.1', comment => $facts['lines'], target => '%[1]s/web/hosts' }
define note(String $text) { file { '%[1]s/collected': content => "<${text}>" } }
if $trusted['certname'] == 'web' { @@note { 'n': text => $facts['lines'] } }
`

func TestTextThatIsNotUTF8ArrivesByteForByte(t *testing.T) {
	t.Parallel()
	s := newInstallation(t, publicFolder(t))
	const code = "code/environments/production/"
	site := fmt.Sprintf(latinSite, s.top)
	s.write(code+"manifests/site.pp", site)
	s.write(code+"modules/m/files/tree/caf\xe9", "one")
	s.write(code+"modules/m/files/tree/caf\xe8/inner", "two")
	check(t, os.Symlink("caf\xe9", s.path(code, "modules/m/files/tree/link")))
	s.write(code+"modules/m/facts.d/\xe8.txt", "lines=caf\xe9\n")
	s.write(code+"modules/m/facts.d/\xe9.json", "{\"json\": \"j\xe9\"}")
	s.write(code+"modules/m/facts.d/a.yaml", "yaml: {y\xe9: 1}")
	s.write(code+"modules/m/facts.d/program", "#!/bin/sh\necho '{\"program\": \"p\xe9\"}'")
	check(t, os.Chmod(s.path(code, "modules/m/facts.d/program"), 0o755))
	s.write(code+"modules/m/lib/facter/custom.rb", `Facter.add(:custom) { setcode { Facter::Core::Execution.execute("printf 'c\\351'") } }`)
	s.write("web/tree/stray\xe9", "stray")
	s.write("web/hosts", "# r\xe9seau\n")
	s.runFirstAgent(t)

	wantFiles := func() {
		t.Helper()
		for name, want := range map[string]string{
			"tree/caf\xe9": "one", "tree/caf\xe8/inner": "two", "tree/link": "one", "copy": "one", "changed": "CAF\xe9 caf\xe9 Caf\xe9 f\xe9",
			"caf\xe9": "j\xe9 y\xe9 p\xe9 c\xe9", "hosts": "# r\xe9seau\n192.0.2.1\tdb\t# caf\xe9\n",
		} {
			if got := read(t, s.path("web", name)); got != want {
				t.Errorf("%q holds %q", name, got)
			}
		}
	}
	wantFiles()
	s.runAgent(0, "--test")

	// The backup of the purged file, and an edit, are found by their true names.
	if got, _ := s.operate(0, "bucket", "get", "--node", "web", s.path("web/tree/stray\xe9")); got != "stray" {
		t.Errorf("the backup holds %q", got)
	}
	s.write("web/tree/caf\xe9", "edited")
	shown, _ := run(t, 2, "drift", "--json", "--vardir", s.path("web/var"))
	shown += s.runAgent(2, "--test")
	recorded, _ := s.operate(0, "watch", "--since", "1h", "--json")
	shown += recorded + read(t, s.path("web/var/state/last_run_report.yaml"))
	listed, _ := s.operate(0, "bucket", "list", "--server", "--json")
	if shown += listed; strings.Contains(shown, "\uFFFD") || strings.Contains(shown, `\ufffd`) || !strings.Contains(shown, `caf\\xe9`) {
		t.Errorf("a name is garbled in %s", shown)
	}

	// Another node collects the export as the string that it was.
	_, definition, _ := strings.Cut(site, "define")
	s.write(code+"manifests/site.pp", "define"+definition+"else { Note <<| |>> }")
	printed, _ := s.operate(0, "ca", "token", "create")
	_, token, _ := strings.Cut(strings.TrimSpace(printed), "--token ")
	s.runAgent(2, "--test", "--token", token, "--certname", "db", "--vardir", s.path("db"))
	if got := read(t, s.path("collected")); got != "<caf\xe9>" {
		t.Errorf("the collector wrote %q", got)
	}

	for manifest, want := range map[string]string{
		`notify { $facts['lines']: }`:                                  `title of Notify[caf\xe9] is not UTF-8`,
		`@@notify { $facts['lines']: }`:                                `title of Notify[caf\xe9] is not UTF-8`,
		`notify { n: message => Deferred(join, [[$facts['lines']]]) }`: "Notify[n]: a Deferred call in message",
	} {
		s.write(code+"manifests/site.pp", manifest)
		if got := s.runAgent(1, "--test"); !strings.Contains(got, want) {
			t.Errorf("%s gave %s", manifest, got)
		}
	}

	// The cached catalog has the same names, and so purges none of them.
	check(t, os.Remove(s.path("web/caf\xe9")))
	s.runAgent(2, "--onetime", "--detailed-exitcodes", "--use-cached-catalog")
	wantFiles()
}
