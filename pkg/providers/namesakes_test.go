//go:build unix

package providers_test

import (
	"testing"

	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
)

func TestAChangeGoesToTheClosestOfSeveralEntries(t *testing.T) {
	s := applytest.New(t)
	s.Put("hosts=10.0.0.1 db\n10.0.1.1 db back\n10.0.0.2 web\nfd00::2 web\n", "keys=ssh-rsa A me\nssh-rsa B me\n")
	s.Converge(`
		host { default: target => '~/hosts'; db: ip => '10.0.0.1', host_aliases => front; web: ip => '10.0.0.3' }
		ssh_authorized_key { me: user => '`+currentUser(t)+`', target => '~/keys', type => rsa, key => 'A', options => 'no-pty' }`, `
		Host[db] host_aliases
		Host[web] ip
		Ssh_authorized_key[me] options`)
	s.Expect("hosts", s.Read("hosts"), "10.0.0.1\tdb\tfront\n10.0.1.1 db back\n10.0.0.3\tweb\nfd00::2 web\n")
	s.Expect("keys", s.Read("keys"), "no-pty ssh-rsa A me\nssh-rsa B me\n")
}

func TestSwapAreasAreToldApartByDevice(t *testing.T) {
	s := applytest.New(t)
	s.Put("fstab=/swapfile none swap sw 0 0\n/dev/sda2 none swap sw 0 0\n")
	const swap = `mount { none: target => '~/fstab', fstype => swap, `
	s.Converge(swap+`device => '/swapfile', options => 'pri=1' }`, "Mount[none] options refresh")
	s.Converge(swap+`device => '/dev/sdb2', ensure => present }`, "Mount[none] ensure refresh")
	s.Converge(swap+`device => '/swapfile', ensure => absent }`, "Mount[none] ensure")
	s.Expect("fstab", s.Read("fstab"), "/dev/sda2 none swap sw 0 0\n/dev/sdb2\tnone\tswap\tdefaults\t0\t0\n")
}

func TestASubsettingMayHoldTheSeparator(t *testing.T) {
	const apart = `subsetting => '--log', subsetting_key_val_separator => ' ', `
	for _, c := range []struct{ before, attributes, change, after string }{
		{"", apart + `value => '/a'`, "ensure", "--log /a"},
		{"-v --log /old --logs 2", apart + `value => '/a'`, "value", "-v --log /a --logs 2"},
		{"--log /old", apart + `value => '/a', use_exact_match => true`, "value", "--log /a"},
		{"--log -v", apart + `value => '/a'`, "value", "--log /a -v"},
		{"--log /old x -v", apart + `value => '/a y'`, "value", "--log /a y -v"},
		{"-q --log /old -v", apart + `ensure => absent`, "ensure", "-q -v"},
		{"-n 1 -v", apart + `value => '/a', insert_type => after, insert_value => '-n'`, "ensure", "-n 1 --log /a -v"},
		{"-v", `subsetting => '-Dname', subsetting_key_val_separator => '=', value => 'a b'`, "ensure", "-v -Dname=a b"},
		{"-o size=1 -v", `subsetting => '-o size', subsetting_key_val_separator => '=', value => 2`, "value", "-o size=2 -v"},
		{"-v", `subsetting => '-o fast'`, "ensure", "-v -o fast"},
	} {
		s := applytest.New(t)
		s.Put(`env=OPTS="` + c.before + "\"\n")
		s.Converge(`ini_subsetting { s: path => '~/env', key_val_separator => '=', setting => 'OPTS', `+c.attributes+` }`, "Ini_subsetting[s] "+c.change)
		s.Expect("the file", s.Read("env"), `OPTS="`+c.after+`"`)
	}
}

func TestSweepsSpareWhatOtherTypesWrite(t *testing.T) {
	for _, sweep := range []string{
		`tidy { '~/d': recurse => true }`,
		`file { '~/d': ensure => directory, recurse => true, purge => true }`,
	} {
		s := applytest.New(t)
		s.Put("d/whole=old", "d/lines=a\n", "d/ini=a = 1\n", "d/hosts=10.0.0.1 a\n", "d/stray=a\n")
		s.Converge(sweep+`
			concat_file { '~/d/whole': } concat_fragment { a: target => '~/d/whole', content => old }
			file_line { a: path => '~/d/lines', line => a }
			ini_setting { a: path => '~/d/ini', setting => a, value => 1; b: path => '~/d/stray', setting => b, ensure => absent }
			host { a: ip => '10.0.0.1', target => '~/d/hosts' }`, "File[~/d/stray] ensure")
	}
}
