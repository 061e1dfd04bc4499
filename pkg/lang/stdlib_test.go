package lang_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const stdlibFacts = `{"fqdn": "old.example.com", "os": {"name": "Debian", "release": {"major": "12"}},
	"networking": {"fqdn": "web01.example.com", "interfaces": {"lo": {"ip": "127.0.0.1"}}}}`

// withStdlib compiles code beside a stdlib of some version. It returns a line for each message logged, and for the error.
func withStdlib(t *testing.T, name, version, strict, code string) string {
	// The module's Ruby files are empty, and only show where a call would go.
	t.Setenv("PATH", "")
	t.Helper()
	options := layOut(t, t.TempDir(), fmt.Sprintf(`%s
-- modules/stdlib/metadata.json --
{"name": %q, "version": %q}
-- modules/stdlib/lib/puppet/parser/functions/pick.rb --
-- modules/stdlib/types/email.pp --
type Stdlib::Email = Pattern[/@/]
-- modules/stdlib/types/fqdn.pp --
type Stdlib::Fqdn = Pattern[/\A[a-z.]+\z/]
-- modules/stdlib/types/dns/zone.pp --
type Stdlib::Dns::Zone = Enum['_zone.']
`, code, name, version))
	options.Strict = strict
	var lines []string
	node := lang.Node{Name: "web01.example.com", Facts: must(value.ParseJSON([]byte(stdlibFacts))).(*value.Hash)}
	node.Log = func(m lang.Message) { lines = append(lines, m.Level+": "+m.Text) }
	if _, err := must(lang.OpenEnvironment(options)).Compile(t.Context(), node); err != nil {
		lines = append(lines, "error: "+err.Error())
	}
	return strings.Join(lines, "\n")
}

// checkLines wants as many lines as there are patterns, each holding the parts of its pattern between "…".
func checkLines(t *testing.T, got string, want ...string) {
	t.Helper()
	holds := func(line, pattern string) bool {
		return !slices.ContainsFunc(strings.Split(pattern, "…"), func(part string) bool { return !strings.Contains(line, part) })
	}
	if !slices.EqualFunc(strings.Split(got, "\n"), want, holds) {
		t.Errorf("got:\n%s\nwant:\n%s", got, strings.Join(want, "\n"))
	}
}

// The recorded cases have stdlib 8.5. What is wanted of other versions follows their source and changelog.
func TestStdlibFollowsItsVersion(t *testing.T) {
	for _, test := range []struct{ version, code, want string }{
		{"4.24.0", `pick(1)`, "error: …written in Ruby"},
		{"11.0.0", `pick(1)`, "error: …written in Ruby"},
		{"latest", `pick(1)`, "error: …the version 'latest'"},
		{"4.25.1", `notice(any2array('').length)`, "notice: 1"},
		{"6.5.0", `notice(seeded_rand(9, a) =~ String)`, "notice: true"},
		{"7.1.0", `ensure_packages(a, {ensure => installed}) notice(getparam(Package[a], ensure))`, "notice: present"},
		{"8.0.0", `to_toml({})`, "error: …no function to_toml"},
		{"8.6.0", `notice(stdlib::crc32(Sensitive('my string')), stdlib::sha256(100.0))`, "notice: 18fbd270 43b87f618caab482ebe4976c92bcd6ad308b48055f1c27b4c574f3e31d7683e0"},
		{"9.0.0", `has_key({}, a)`, "error: …no function has_key"},
		{"9.0.0", `validate_re(a, a)`, "error: …no function validate_re"},
		{"9.0.0", `notice(to_json(1), to_json(2), stdlib::to_json(3))`, "warning: to_json() is deprecated; use stdlib::to_json()\nnotice: 1 2 3"},
		{"9.0.0", `notice([a].merge |$m, $v| { {$v => 1} })`, "warning: merge()\nnotice: {a => 1}"},
		{"9.0.0", `validate_legacy(Integer, validate_integer, '1')`, "warning: validate_legacy()\nerror: …Integer"},
		{"9.0.0", `package { a: ensure => present } stdlib::ensure_packages([a, b]) notice(getparam(Package[b], ensure))`, "notice: installed"},
		{"9.0.0", `stdlib::ensure_packages({a => {ensure => present}}, {ensure => latest}) notice(getparam(Package[a], ensure))`, "notice: installed"},
		{"9.0.0", `notice(stdlib::nested_values({a => [1], b => {c => 2}}), stdlib::os_version_gte('Debian', '9'))`, "notice: [[1], 2] true"},
		{"9.0.0", `notice(stdlib::has_interface_with(lo), stdlib::has_interface_with(ipaddress, '127.0.0.1'), stdlib::has_interface_with(mac, x))`, "notice: true true false"},
		{"9.0.0", `stdlib::validate_domain_name('a.b', '_zone.') stdlib::validate_email_address('a@b', nobody)`, "error: …nobody"},
		{"9.0.0", `stdlib::seeded_rand('7', a)`, "error: …$limit"},
		{"9.4.0", `notice(stdlib::fqdn_rotate(range(0, 999), s)[0] == stdlib::seeded_rand(1000, 'web01.example.com:s'))`, "notice: true"},
		{"9.4.0", `notice(stdlib::fqdn_rand_string(1, undef, s) == stdlib::fqdn_rand_string(1, '', s), stdlib::fqdn_rand_string(1, '0123456789', s) == String(fqdn_rand(10, 's:1')))`, "notice: true true"},
		{"9.4.0", `notice(stdlib::has_function(pick), stdlib::has_function(map), stdlib::has_function(is_array))`, "notice: true true false"},
		{"9.4.0", `[].stdlib::sort_by |$v| { $v }`, "error: …no function stdlib::sort_by"},
		{"9.5.0", `notice([bb, a, 'C'].stdlib::sort_by |$v| { $v.length }, 'bCa'.stdlib::sort_by |$c| { $c }, {a => 2, b => 1}.stdlib::sort_by |$k, $v| { $v })`, "notice: [a, C, bb] Cab {b => 1, a => 2}"},
		{"9.7.0", `notice(stdlib::to_json([Sensitive(a)]), stdlib::to_json_pretty([Sensitive(a)]) =~ Sensitive)`, `notice: ["Sensitive [value redacted]"] true`},
		{"10.0.1", `$j = stdlib::to_json({k => [Sensitive(a)]}) notice($j, $j.unwrap)`, `notice: Sensitive [value redacted] {"k":["a"]}`},
		{"10.0.1", `notice(stdlib::rewrap_sensitive_data([1]), unwrap(stdlib::rewrap_sensitive_data([Sensitive(1)]) |$l| { $l[0] + 1 }))`, "notice: [1] 2"},
		{"10.1.0", `stdlib::to_yaml({}, {sort_keys => true})`, "error: …'sort_keys' is not implemented"},
	} {
		t.Run(test.version, func(t *testing.T) {
			checkLines(t, withStdlib(t, "puppetlabs-stdlib", test.version, "warning", test.code), strings.Split(test.want, "\n")...)
		})
	}
}

func TestAnotherAuthorsStdlibHasNoStandIns(t *testing.T) {
	checkLines(t, withStdlib(t, "acme-stdlib", "8.5.0", "warning", `pick(1)`), "error: …written in Ruby")
}

func TestDeprecationHeedsStrict(t *testing.T) {
	const code = `to_json(1) deprecation(a, first, false) deprecation(a, again, false) deprecation(b, second)`
	under := func(strict string) string { return withStdlib(t, "puppetlabs/stdlib", "9.6.0", strict, code) }
	checkLines(t, under("off"), "warning: to_json()", "warning: first")
	checkLines(t, under("warning"), "warning: to_json()", "warning: first", "warning: second")
	checkLines(t, under("error"), "warning: to_json()", "warning: first", "error: …second")
}

func TestStdlibRefusesWhatIsTooLarge(t *testing.T) {
	for _, code := range []string{
		`seeded_rand_string(9223372036854775807, a)`,
		`fqdn_rand_string(300000000)`,
		`prefix(range(1, 1000), sprintf('%1000000s', a))`,
	} {
		checkLines(t, withStdlib(t, "puppetlabs-stdlib", "8.5.0", "warning", code), "error: …limit")
	}
	checkLines(t, withStdlib(t, "puppetlabs-stdlib", "8.5.0", "warning", `pw_hash(a, bcrypt, '31$abcdefghijklmnopqrstuv')`), "error: …cost")
}

func TestStdlibLoadsFromAURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "p@ss" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = w.Write([]byte(`{"a": 1}`))
	}))
	defer server.Close()
	code := fmt.Sprintf(`notice(loadjson('http://me:p@ss@%[1]s'), loadyaml('http://%[1]s', none)) loadyaml('http://me:hidden@%[1]s')`, server.Listener.Addr())
	got := withStdlib(t, "puppetlabs-stdlib", "8.5.0", "warning", code)
	checkLines(t, got, "warning: …401", "notice: {a => 1} none", "error: …401")
	if strings.Contains(got, "hidden") {
		t.Errorf("the password shows in: %s", got)
	}
}
