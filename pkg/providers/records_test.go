//go:build unix

package providers_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"os/user"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
)

func TestRecordsKeepWhatTheyDoNotChange(t *testing.T) {
	s := applytest.New(t)
	s.Put("hosts=# kept\n10.0.0.1   a.test  x # why\n::1 twice.test\n10.0.0.2 twice.test\n10.0.0.3 gone.test\n10.0.0.4 gone.test",
		"aliases=list: a,\n  b\nteam.test: :include: /x\n", "known=@revoked h.test ssh-rsa R\nh.test ssh-rsa OLD\n",
		"fstab=LABEL=a  /nowhere/a  ext4  ro\n")
	s.Converge(`
		Host { target => '~/hosts' }
		host { 'a.test': ip => '10.0.1.1'; 'twice.test': ip => '::1'; 'gone.test': ensure => absent; 'new.test': ip => 'fd00::1', host_aliases => [n] }
		Mailalias { target => '~/aliases' }
		mailalias { 'list': recipient => [a, b]; 'team.test': recipient => '|/bin/t a,b' }
		sshkey { 'h.test@rsa': key => 'NEW', host_aliases => h, target => '~/known' }
		Mount { target => '~/fstab' }
		mount { '/nowhere/a/': options => 'rw'; '/nowhere/b c': ensure => unmounted, device => 'n:/e', fstype => nfs }`, `
		Host[a.test] ip
		Host[gone.test] ensure
		Host[new.test] ensure
		Mailalias[team.test] recipient
		Sshkey[h.test@rsa] key host_aliases
		Mount[/nowhere/a/] options refresh
		Mount[/nowhere/b c] ensure refresh`)
	s.Expect("hosts", s.Read("hosts"), "# kept\n10.0.1.1\ta.test\tx\t# why\n::1 twice.test\n10.0.0.2 twice.test\nfd00::1\tnew.test\tn\n")
	s.Expect("aliases", s.Read("aliases"), "list: a,\n  b\nteam.test: \"|/bin/t a,b\"\n")
	s.Expect("known", s.Read("known"), "@revoked h.test ssh-rsa R\nh.test,h ssh-rsa NEW\n")
	s.Expect("fstab", s.Read("fstab"), "LABEL=a\t/nowhere/a\text4\trw\t0\t0\nn:/e\t/nowhere/b\\040c\tnfs\tdefaults\t0\t0\n")
}

func TestAValueCannotStartAnotherEntry(t *testing.T) {
	for _, code := range []string{
		`host { 'a': ip => '10.0.0.1', comment => "x\n10.0.0.2 bank", target => '~/f' }`,
		`host { 'a b': ip => '10.0.0.1', target => '~/f' }`,
		`mailalias { 'a': recipient => "x\nroot: y", target => '~/f' }`,
		`ssh_authorized_key { "a\nssh-rsa B b": user => u, type => rsa, key => 'A', target => '~/f' }`,
		`ssh_authorized_key { 'a': user => u, type => rsa, key => 'A', options => 'from="a" ssh-rsa B "', target => '~/f' }`,
		`cron { 'a': command => "x\n* * * * * y" }`,
		`cron { 'a': command => x, user => '-r' }`,
		`mount { '-a': device => x, fstype => y, target => '~/f' }`,
		`yumrepo { 'a': descr => "x\n[other]" }`,
	} {
		s := applytest.New(t)
		s.Options.ForceNoop = true
		if _, err := s.Run(t.Context(), code); err == nil {
			t.Errorf("%s was not refused", code)
		}
	}
}

func currentUser(t *testing.T) string {
	t.Helper()
	me, err := user.Current()
	if err != nil {
		t.Skipf("this process's user has no name: %v", err)
	}
	return me.Username
}

func TestAuthorizedKeys(t *testing.T) {
	s := applytest.New(t)
	keys := func(code string) string {
		return `Ssh_authorized_key { user => '` + currentUser(t) + `', target => '~/home/.ssh/keys' }` + code
	}
	s.Put("home/profile")
	s.Converge(keys(`ssh_authorized_key { 'my "old" laptop': type => ed25519, key => 'A', options => ['no-pty', 'command="a, \"b\" ssh-rsa"'] }`),
		`Ssh_authorized_key[my "old" laptop] ensure`)
	s.Converge(keys(`ssh_authorized_key { 'my "old" laptop': key => 'B' }`), `Ssh_authorized_key[my "old" laptop] key options`)
	s.Expect("home", s.Tree("home"), ".ssh/ 700\n.ssh/keys 600 ssh-ed25519 B my \"old\" laptop\nprofile 644")
}

// The stand-in keeps to what crontab(1) documents; the real one would change this machine.
func TestCron(t *testing.T) {
	s := applytest.New(t)
	currentUser(t)
	s.Put("tab=# r\xe9seau\nMAILTO=ops\n0 3 * * * /bin/same\n# Puppet Name: old\nA=1\n# why\n5 4 * * 1 /bin/old\n", `bin/crontab=#!/bin/sh
		for last; do :; done; dir=$(dirname "$0")/..
		[ -e "$dir/locked" ] && { echo 'not allowed' >&2; exit 1; }
		if [ "$last" = -l ]; then cat "$dir/tab"; else cat >"$dir/tab"; fi`)
	s.Must(os.Chmod(s.Path("bin/crontab"), 0o755))
	t.Setenv("PATH", s.Path("bin")+":/usr/bin:/bin")
	s.Converge(`cron {
		same: command => '/bin/same', minute => 0, hour => 3;
		old: hour => absent, weekday => ['Mon', 'friday'], environment => [];
		new: command => '/bin/new', special => reboot, environment => absent }`, `
		Cron[old] hour weekday environment
		Cron[new] ensure`)
	const want = "# r\xe9seau\nMAILTO=ops\n0 3 * * * /bin/same\n# Puppet Name: old\n# why\n5 * * * 1,5 /bin/old\n# Puppet Name: new\n@reboot /bin/new\n"
	s.Expect("the crontab", s.Read("tab"), want)

	s.Put("locked")
	s.Apply(`cron { more: command => x }`, "Cron[more] resource=failure")
	s.Expect("a crontab that could not be read", s.Read("tab"), want)
}

func TestFileLine(t *testing.T) {
	s := applytest.New(t)
	s.Put("conf=a=1\r\nb=1\nb=2\n[x]\nlast", "latin=caf\xe9\n")
	s.Converge(`
		File_line { path => '~/conf' }
		file_line { there: line => 'a=1'; all: line => 'b=3', match => '^b=', multiple => true; below: line => y, after => '^\[x\]' }
		file_line { latin: path => '~/latin', line => 'thé', match => 'é$', encoding => 'iso-8859-1' }`, `
		File_line[all] ensure
		File_line[below] ensure
		File_line[latin] ensure`)
	if got := s.Read("conf") + s.Read("latin"); got != "a=1\r\nb=3\nb=3\n[x]\ny\nlast\nth\xe9\n" {
		t.Errorf("got %q", got)
	}
	s.Apply(`file_line { two: path => '~/conf', line => 'b=4', match => '^b=' }`, "File_line[two] ensure=failure")
	s.Converge(`file { '~/new': ensure => file } file_line { x: path => '~/new', line => x }`, "File[~/new] ensure\nFile_line[x] ensure")
}

func TestIniSettingsShowOnlyInDiffs(t *testing.T) {
	s := applytest.New(t)
	s.Put("ini=[db]\r\n  password : hunter1\r\n  opts : \"-a1 -b\"\r\n")
	report := s.Converge(`
		ini_setting { default: path => '~/ini', section => db, key_val_separator => ' : '; p: setting => password, value => hunter2; n: setting => new, value => 1 }
		ini_subsetting { a: path => '~/ini', section => db, key_val_separator => ':', setting => opts, subsetting => '-a', value => 2 }`, `
		Ini_setting[p] value
		Ini_setting[n] ensure
		Ini_subsetting[a] value`)
	if got := s.Read("ini"); got != "[db]\r\n  password : hunter2\r\n  opts : \"-a2 -b\"\r\n  new : 1\r\n" {
		t.Errorf("got %q", got)
	}
	if text := jsonOf(t, report); strings.Contains(text, "hunter") {
		t.Errorf("the report shows a value: %s", text)
	}
}

func TestConcat(t *testing.T) {
	s := applytest.New(t)
	s.Options.ShowDiff = true
	s.Put("whole=old\n", "part=from a file")
	const file = `concat_file { nick: path => '~/whole', order => numeric, ensure_newline => true, tag => t }
		exec { '/bin/true': refreshonly => true, subscribe => Concat_file[nick] }`
	report := s.Converge(file+`concat_fragment {
		a: target => nick, order => 10, content => Sensitive(hunter2);
		b: target => '~/whole', order => 9, source => ['~/absent', '~/part'];
		c: tag => t, order => 11, content => Deferred(upcase, [late]) }`, `
		File[~/whole] content
		Exec[/bin/true] refresh`)
	s.Expect("the file", s.Read("whole"), "from a file\nhunter2\nLATE\n")
	if text := jsonOf(t, report); strings.Contains(text, "hunter2") {
		t.Errorf("the report shows the secret: %s", text)
	}

	s.Apply(file+`concat_fragment { a: target => nick, source => '~/absent' }`, "File[~/whole] resource=failure\nExec[/bin/true] skipped")
	s.Expect("the file, after a source was missing", s.Read("whole"), "from a file\nhunter2\nLATE\n")
}

func TestAConcatOfASecretFileIsSecret(t *testing.T) {
	s := applytest.New(t)
	s.Options.ShowDiff = true
	s.Put("whole=old\n")
	s.Apply(`file { '~/key': content => Sensitive(hunter2) }`, "File[~/key] ensure")
	joined := s.Apply(`concat_file { '~/whole': } concat_fragment { a: target => '~/whole', source => '~/key' }`, "File[~/whole] content")
	replaced := s.Apply(`file { '~/whole': content => plain }`, "File[~/whole] content")
	if text := jsonOf(t, joined) + jsonOf(t, replaced); strings.Contains(text, "hunter2") {
		t.Errorf("a report shows the secret: %s", text)
	}
}

func TestErrorsAndDiffsQuoteNoHiddenContent(t *testing.T) {
	s := applytest.New(t)
	s.Options.ShowDiff = true
	s.Put("interpolated=hunter1\n")
	report := s.Apply(`
		file { '~/interpolated': content => "${Sensitive(hunter2)}" }
		concat_file { default: format => yaml; '~/secret':; ['~/clash', '~/broken']: show_diff => false }
		concat_fragment {
			a: target => '~/secret', content => Sensitive('hunter2: 1'); b: target => '~/secret', content => Sensitive('hunter2: 2');
			c: target => '~/clash', content => 'hunter2: 1'; d: target => '~/clash', content => 'hunter2: 2';
			e: target => '~/broken', content => 'password: *hunter2' }`, `
		File[~/interpolated] content
		File[~/secret] resource=failure
		File[~/clash] resource=failure
		File[~/broken] resource=failure`)
	if text := jsonOf(t, report); strings.Contains(text, "hunter") {
		t.Errorf("the report shows a secret: %s", text)
	}
}

func jsonOf(t *testing.T, report *apply.Report) string {
	t.Helper()
	data, err := json.Marshal(report)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestAugeas(t *testing.T) {
	if _, err := exec.LookPath("augtool"); err != nil {
		t.Skip("augtool is not installed")
	}
	s := applytest.New(t)
	s.Options.ShowDiff = true
	s.Put("etc/ssh/sshd_config=Port 22\n")
	const defaults = `Augeas { root => '~/', context => '/files/etc/ssh/sshd_config' }`
	report := s.Converge(defaults+`
		augeas { a: changes => ['set Port 2222', 'set Banner "/a \"b\" [c"'] }
		augeas { b: changes => 'rm Port', onlyif => 'match Port size > 1' }`, "Augeas[a] returns")
	const want = "Port 2222\nBanner /a \"b\" [c\n"
	s.Expect("the file", s.Read("etc/ssh/sshd_config"), want)
	if text := jsonOf(t, report); !strings.Contains(text, `-Port 22\n+Port 2222\n+Banner`) {
		t.Errorf("there is no diff in %s", text)
	}
	s.Apply(defaults+`augeas { c: changes => ['set Port 1', 'ins x after nothing', 'set Port 2'] }`, "Augeas[c] resource=failure")
	s.Expect("the file, after a change failed", s.Read("etc/ssh/sshd_config"), want)
}

func TestAugeasFindsTheLensesOfModules(t *testing.T) {
	if _, err := exec.LookPath("augtool"); err != nil {
		t.Skip("augtool is not installed")
	}
	s := applytest.New(t)
	lib := t.TempDir()
	const lens = `module Pairs =
let lns = [ key /[a-z]+/ . del ":" ":" . store /[0-9]+/ . del "\n" "\n" ]*`
	err := os.CopyFS(lib, fstest.MapFS{"augeas/lenses/pairs.aug": {Data: []byte(lens)}})
	if err != nil {
		t.Fatal(err)
	}
	s.Options.LibDirs = []string{t.TempDir(), lib}
	s.Put("pairs=size:1\n")
	s.Converge(`augeas { a: root => '~/', incl => '/pairs', lens => 'Pairs.lns', changes => 'set size 2' }`, "Augeas[a] returns")
	s.Expect("the file", s.Read("pairs"), "size:2\n")
}

func TestEditsKeepBytesThatAreNotUTF8(t *testing.T) {
	s := applytest.New(t)
	const comment = "# r\xe9seau\n"
	s.Put("fstab="+comment+"LABEL=\xe9 /nowhere/a ext4 ro\n", "ini="+comment+"opts = \xe9\n", "lines="+comment, "json=\"\xe9\"")
	s.Converge(`
		mount { '/nowhere/a': options => rw, target => '~/fstab' }
		ini_subsetting { a: path => '~/ini', setting => opts, subsetting => '-v' }
		file_line { a: path => '~/lines', line => a, after => 'seau' }`, `
		Mount[/nowhere/a] options refresh
		Ini_subsetting[a] ensure
		File_line[a] ensure`)
	s.Expect("the files", s.Read("fstab")+s.Read("ini")+s.Read("lines"),
		comment+"LABEL=\xe9\t/nowhere/a\text4\trw\t0\t0\n"+comment+"opts = \xe9 -v\n"+comment+"a\n")
	s.Fails(`file_line { b: path => '~/lines', line => b, encoding => 'US-ASCII' }`, "not in the given encoding")
	s.Fails(`concat_file { '~/whole': format => 'json-array' } concat_fragment { a: target => '~/whole', source => '~/json' }`, "not UTF-8")
}
