package impact_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"maps"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smallstep/pkcs7"

	"github.com/bunraku-project/bunraku/internal/fleet/impact"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/services/compiler"
)

const site = "manifests/site.pp"

// tree is an environment's files. In each, «old|new» stands for what differs between the sides.
type tree map[string]string

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (files tree) write(t *testing.T, dir string, side int) string {
	choose := func(text string) string {
		for strings.Contains(text, "«") {
			before, rest, _ := strings.Cut(text, "«")
			choices, after, _ := strings.Cut(rest, "»")
			text = before + strings.SplitN(choices, "|", 2)[side] + after
		}
		return text
	}
	for _, builtIn := range []string{"concat/lib/puppet/type/concat_file", "concat/lib/puppet/type/concat_fragment", "stdlib/lib/puppet/type/anchor"} {
		module, _, _ := strings.Cut(builtIn, "/")
		files["modules/"+builtIn+".rb"], files["modules/"+module+"/metadata.json"] = "", `{"name": "puppetlabs-`+module+`"}`
	}
	for name, text := range files {
		if name = choose(name); name != "" {
			check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
			check(t, os.WriteFile(filepath.Join(dir, name), []byte(choose(text)), 0o644))
		}
	}
	return dir
}

// compare gives each result as it is after a trip over the bus.
func (files tree) compare(t *testing.T, nodes ...string) (results []impact.Result) {
	t.Helper()
	from, to := files.write(t, filepath.Join(t.TempDir(), "main"), 0), files.write(t, filepath.Join(t.TempDir(), "pull-7"), 1)
	cfg := compiler.Config{Environment: lang.Options{Schemas: providers.Schemas()}}
	preview, err := compiler.NewPreview(cfg, compiler.Code{Dir: from}, compiler.Code{Dir: to}, "production")
	check(t, err)
	defer preview.Close()
	none := func(context.Context, string) ([]lang.Export, error) { return nil, nil }
	for _, node := range nodes {
		result, err := preview.Compare(t.Context(), lang.Node{Name: node, Facts: value.NewHash(0)}, none)
		check(t, err)
		encoded, err := json.Marshal(result)
		check(t, err)
		result = impact.Result{}
		check(t, json.Unmarshal(encoded, &result))
		results = append(results, result)
	}
	return results
}

func TestWhatANodeWouldSee(t *testing.T) {
	const module = "modules/m/files/"
	for name, c := range map[string]struct {
		files tree
		want  string
	}{
		"the folder alone": {tree{
			site: `file { "/${environment}": content => "${server_facts['environment']} ${settings::manifest} ${settings::environmentpath}" }
				notify { $settings::manifest: message => Sensitive(module_directory('m')) }`, module + "a": ""}, "unchanged"},
		"an unused file": {tree{site: `file { '/a': source => ['puppet:///modules/m/a', 'puppet:///modules/m/b'] }`, module + "a": "", module + "b": "«1|2»"}, "unchanged"},
		"a module file": {tree{site: `file { '/a': source => 'puppet:///modules/m/a' } ~> service { 's': }`, module + "a": "x\n«1|2»\n"}, `changed
~ content of File[/a]
        @@ -1,2 +1,2 @@
        x
-       1
+       2
! would restart Service[s], for File[/a]`},
		"a file to fall back on": {tree{site: `file { '/a': source => ['/local', 'puppet:///modules/m/a'] }`, module + "a": "«1|2»\n"}, `changed
~ content of File[/a]
        @@ -1 +1 @@
-       1
+       2`},
		"a tree": {tree{
			site:                     `file { '/d': source => 'puppet:///modules/m/d', recurse => true, ignore => '*.bak' } file { '/d/own': }`,
			"«" + module + "d/old|»": "", "«|" + module + "d/sub/new»": "n\n", module + "d/a.bak": "«1|2»", module + "d/own": "«1|2»",
			module + "d/bin": "\x00«1|2»", module + "d/huge": strings.Repeat("x", 300<<10) + "«1|2»"}, `changed
~ bin in File[/d] [binary]
~ huge in File[/d] [too large]
- old in File[/d]
+ sub in File[/d]
        @@ -0,0 +1 @@
+       (a directory)
+ sub/new in File[/d]
        @@ -0,0 +1 @@
+       n`},
		"a source that has gone": {tree{site: `file { '/a': source => 'puppet:///modules/m/a' }`, module + "«a|b»": ""}, `broken
! would fail: File[/a]: no module or mount has its source puppet:///modules/m/a`},
		"a fragment": {tree{module + "a": "«1|2»\n", site: `concat_file { '/a': } concat_fragment { 'f': target => '/a', source => 'puppet:///modules/m/a' }
			exec { '/bin/x': refreshonly => true, subscribe => Concat_file['/a'] }`}, `changed
~ content of Concat_fragment[f]
        @@ -1 +1 @@
-       1
+       2
! would run Exec[/bin/x], for Concat_file[/a]`},
		"a new error":   {tree{site: `«|fail('no')»`}, "broken\n! error: manifests/site.pp:1:1: no"},
		"a fixed error": {tree{site: `«fail('no')|»`}, "fixed\n  failed before: manifests/site.pp:1:1: no"},
		"an old error":  {tree{site: "«|\n»fail('no')"}, "failing\n! error: manifests/site.pp:2:1: no"},
		"a cycle through an autorequire": {tree{site: `file { '/d': «|require => Notify[n]» } file { '/d/f': } -> notify { n: }`}, `broken
! new dependency cycle: File[/d] -> File[/d/f] -> Notify[n] -> File[/d]
~ File[/d]
+     require => "Notify[n]"`},
		"an old cycle": {tree{site: `notify { a: message => «1|2» } -> notify { b: } -> Notify[a]`}, `changed
~ Notify[a]
-     message => 1
+     message => 2`},
		"a refusal": {tree{site: `file { '«/|»a': }`}, `broken
! would fail: File[a]: path must be an absolute path
- File[/a]
+ File[a]`},
		"an export": {tree{site: `@@host { 'h': ip => '192.0.2.«1|2»' }`}, `changed
  exported:
~ Host[h]
-     ip => "192.0.2.1"
+     ip => "192.0.2.2"`},
	} {
		t.Run(name, func(t *testing.T) {
			result := c.files.compare(t, "web")[0]
			if got := strings.Join(append([]string{string(result.Verdict)}, result.Lines()...), "\n"); got != c.want {
				t.Errorf("got\n%s\nwant\n%s", got, c.want)
			}
		})
	}
}

func TestAFolderAsAFragmentsSourceIsANewFailure(t *testing.T) {
	files := tree{
		site:                  `concat_file { '/a': } concat_fragment { f: target => '/a', source => 'puppet:///modules/m/d«/a|»' }`,
		"modules/m/files/d/a": "",
	}
	failures := files.compare(t, "web")[0].NewFailures
	if len(failures) != 1 || !strings.Contains(failures[0], "puppet:///modules/m/d is a folder") {
		t.Errorf("the new failures are %q", failures)
	}
}

func TestOnlyAChangeToTheMachineRefreshes(t *testing.T) {
	const restart, changed = "restart Service[s]", `file { '/a': content => '«1|2»' } `
	for code, want := range map[string]string{
		changed + `~> Service[s]`: restart,
		changed + `-> Service[s]`: "",
		changed + `~> exec { '/x': refreshonly => true } ~> Service[s]`:                                                                           restart + ", run Exec[/x]",
		changed + `~> anchor { a: } ~> Service[s]`:                                                                                                restart,
		changed + `~> file { '/b': } ~> Service[s]`:                                                                                               "",
		changed + `~> exec { '/x': noop => true } ~> Service[s]`:                                                                                  "",
		changed + `~> service { t: ensure => stopped }`:                                                                                           "",
		changed + `~> service { t: ensure => «stopped|running» }`:                                                                                 "start Service[t]",
		`class a { ` + changed + `} class b { service { t: } } include a, b Class[a] ~> Class[b]`:                                                 "restart Service[t]",
		`class a { ` + changed + `} class b { contain a } include b Class[b] ~> Service[s]`:                                                       restart,
		`class a { ` + changed + `} class b { include a } include b Class[b] ~> Service[s]`:                                                       "",
		`class a($p) { file { '/a': } } class { a: p => «1|2» } ~> Service[s]`:                                                                    "",
		`file { '/a': content => '«1|2»', noop => true } ~> Service[s]`:                                                                           "",
		`file { '/a': content => '«1|2»', replace => false } ~> Service[s]`:                                                                       "",
		`file { '/a': content => «'1'|Sensitive('1')», mode => '«|0»644', tag => «a|b», backup => «false|'.b'», «owner => root|» } ~> Service[s]`: "",
		`file { '/a': mode => '06«44|00»' } ~> Service[s]`:                                                                                        restart,
		`file { '«/a|b»': path => '/a', content => '1' } ~> Service[s]`:                                                                           "",
		`file { 'a': path => '/«a|b»', content => '1' } ~> Service[s]`:                                                                            restart,
		`file { '/a': «content => '1'|source => 'puppet:///modules/m/one'» } ~> Service[s]`:                                                       "",
		`«file { '/a': content => '1' } ~> Service[s]|»`:                                                                                          "",
		`«file { '/d/a': content => '1' }|» file { '/d': recurse => true, purge => true } ~> Service[s]`:                                          restart,
		`file { '/d': source => 'puppet:///modules/m/d', recurse => true } ~> Service[s]`:                                                         "",
		`file { '/d': source => 'puppet:///modules/m/d', recurse => true, purge => true } ~> Service[s]`:                                          restart,
		`package { p: ensure => «'1.0'|installed» } ~> Service[s]`:                                                                                "",
		`package { p: ensure => '1.«0|1»' } ~> Service[s]`:                                                                                        restart,
		`exec { x: command => '/«a|b»', refreshonly => true } ~> Service[s]`:                                                                      "",
		`exec { x: command => '/«a|b»', creates => '/c' } ~> Service[s]`:                                                                          "",
		`exec { x: command => '/a', creates => '/«c|d»' } ~> Service[s]`:                                                                          restart,
		`concat_file { '/a': } ~> Service[s] concat_fragment { f: target => '/a', content => '1', order => «1|2» }`:                               "",
		`concat_file { '/a': } ~> Service[s] «concat_fragment { f: target => '/a', content => '1' }|»`:                                            restart,
		changed + `~> Service[s] tidy { '/': recurse => true } notify { n: message => Deferred(f), noop => Deferred(g) }`:                         restart,
	} {
		result := tree{site: "service { s: } " + code, "modules/m/files/one": "1", "modules/m/files/d/a": "", "«modules/m/files/d/b|»": ""}.compare(t, "web")[0]
		var got []string
		for _, refresh := range result.Refreshes {
			got = append(got, refresh.Action+" "+refresh.Resource)
		}
		if strings.Join(got, ", ") != want || result.Verdict != impact.Changed {
			t.Errorf("%s\nwants %q, and got\n%s", code, want, strings.Join(result.Lines(), "\n"))
		}
	}
}

// eyaml gives an environment in which the key "secret" is hunter2 and then hunter3.
func eyaml(t *testing.T) tree {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	certificate, err := x509.ParseCertificate(der)
	check(t, err)
	encrypt := func(text string) string {
		message, err := pkcs7.Encrypt([]byte(text), []*x509.Certificate{certificate})
		check(t, err)
		return base64.StdEncoding.EncodeToString(message)
	}
	t.Setenv("PUBLIC", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	t.Setenv("PRIVATE", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	return tree{
		"hiera.yaml": `{version: 5, hierarchy: [{name: s, lookup_key: eyaml_lookup_key, path: s.eyaml,
  options: {pkcs7_public_key_env_var: PUBLIC, pkcs7_private_key_env_var: PRIVATE}}]}`,
		"data/s.eyaml": "secret: ENC[PKCS7,«" + encrypt("hunter2") + "|" + encrypt("hunter3") + "»]",
	}
}

func TestSecretsStayOut(t *testing.T) {
	files := eyaml(t)
	files["modules/m/files/a"] = "«hunter2|hunter3»"
	const wrapper = `define d($c) { concat_fragment { f: target => '/a', content => $c } } `
	for _, code := range []string{
		`file { '/a': content => Sensitive('«hunter2|hunter3»') }`,
		`file { '/a': content => «'hunter2'|Sensitive('hunter3')» }`,
		`file { '/a': «source => 'puppet:///modules/m/a'|content => Sensitive('other')» }`,
		`file { '/a': source => Sensitive('puppet:///modules/m/a') }`,
		`file { '/a': source => 'puppet:///modules/m/a', «show_diff => false|» }`,
		`concat_file { '/a': show_diff => false } concat_fragment { f: target => '/a', source => 'puppet:///modules/m/a' }`,
		wrapper + `concat_file { '/a': show_diff => false } d { x: c => '«hunter2|hunter3»' }`,
		`«file { '/old': content => 'hunter2' }|file { '/new': content => Sensitive('hunter3') }»`,
		`user { u: password => '«hunter2|hunter3»' }`,
		`@@user { u: password => '«hunter2|hunter3»' }`,
		`class c($p) { file { '/a': content => "user=«a|b»\npassword=${p}\n" } } class { c: p => lookup('secret') }`,
		`file { '/a': content => "password=${«'hunter1'|lookup('secret')»}" }`,
		`file { '/a': content => String(Binary(lookup('secret'), '%s')) }`,
		`exec { "/bin/login ${lookup('secret')}": } ~> exec { "/bin/after ${lookup('secret')}": refreshonly => true }`,
		`«|fail("bad ${lookup('secret')}")»`,
		`file { '/a': mode => «undef|lookup('secret')» }`,
	} {
		files := maps.Clone(files)
		files[site] = code
		// The second node finds the plaintext in the environment's cache.
		encoded, err := json.Marshal(files.compare(t, "web", "db"))
		check(t, err)
		if all := string(encoded); strings.Contains(all, "hunter") || strings.Contains(all, "aHVudGVy") || !strings.Contains(all, "redacted") {
			t.Errorf("%s\ngave %s", code, all)
		}
	}
}

func TestNodesThatChangeAlikeAreGrouped(t *testing.T) {
	nodes := []string{"a.example.com", "b.example.com", "c.example.com", "d.example.com", "e.example.com", "f.example.com"}
	var report impact.Report
	for i, result := range (tree{site: `
		node /^[ab]\./ { file { "/${trusted['hostname']}.conf": content => "${trusted['certname'].md5}\n«|name ${trusted['certname']}\n»" } }
		node /^[cd]\./ { «|host { 'c.example.com': }» }
		node /^e\./ { «|fail('no')» }
		node default { }`}).compare(t, nodes...) {
		report.Add(nodes[i], result)
	}
	report.Sort()
	var got []string
	for _, group := range report.Groups {
		got = append(got, string(group.Verdict)+" "+strings.ReplaceAll(strings.Join(group.Nodes, ""), ".example.com", ""))
	}
	if got := strings.Join(got, ", "); got != "broken e, changed ab, changed cd, unchanged f" || report.ExitStatus() != 6 {
		t.Errorf("got %s, and the status %d", got, report.ExitStatus())
	}
}

func TestAReportStopsKeepingDetails(t *testing.T) {
	var report impact.Report
	for i := range 50 {
		report.Add("n", impact.Result{Verdict: impact.Broken, Error: strings.Repeat("e", i+1) + "\n" + strings.Repeat("x", 1<<20)})
	}
	if first, last := report.Groups[0], report.Groups[49]; first.Omitted || !last.Omitted || len(last.Error) != 50 || report.Counts()[impact.Broken] != 50 {
		t.Errorf("the last group has %d bytes", len(last.Error))
	}
}

func TestDataFromTheOtherSideIsNamed(t *testing.T) {
	result := tree{
		site:         `notify { lookup('a'): }`,
		"hiera.yaml": `{version: 5, hierarchy: [{name: s, data_hash: yaml_data, path: "%{settings::environmentpath}/main/a.yaml"}]}`, "a.yaml": "a: «x|z»",
	}.compare(t, "web")[0]
	if len(result.Limits) != 1 || !strings.Contains(result.Limits[0], "pull-7 reads from") {
		t.Errorf("got %+v", result)
	}
}
