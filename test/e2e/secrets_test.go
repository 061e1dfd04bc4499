//go:build unix

package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"math/big"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/smallstep/pkcs7"
)

// In these manifests «name» is a text that must stay hidden, and ‹name› one that must be found, which shows that the search works.
const (
	secretsCommon = `
filebucket { 'central': path => false }
class db(Pattern[/\A\z/] $password) {}
define login() { notify { 'logged in': } }
class app(Sensitive $token) { file { 'DIR/unwrapped': content => "token=${token.unwrap}\n" } }
node 'collector' {
  Exec <<| |>>
  notify { 'asked': message => String(puppetdb_query('resources {}')) }
}
node 'typed' { notice("using ${lookup('logged')}") class { 'db': password => lookup('typed') } }
node 'refused' { fail("${Sensitive('«refused»').unwrap} is too short") }
node 'quoted' { fail('stop', Sensitive('«literal»')) }
`
	secretsFirst = `node 'web' {
  file { 'DIR/eyaml': content => "pw=${lookup('content')}\n" }
  file { 'DIR/key': content => lookup('key') }
  file { 'DIR/becomes-plain': content => Sensitive("«plain»\n") }
  file { 'DIR/goes': content => Sensitive("«goes»\n") }
  file { 'DIR/sent': content => Sensitive("«sent»\n"), backup => central }
  file { 'DIR/swept': ensure => directory }
  file { 'DIR/swept/forgotten': content => Sensitive("«forgotten»\n") }
  file { 'DIR/swept/beside': content => Sensitive("«beside»\n") }
  file { 'DIR/copy': source => 'DIR/goes', require => File['DIR/goes'] }
  file { 'DIR/private': source => 'DIR/private-first', mode => '0600' }
  file { 'DIR/public': content => "‹old›\n" }
  host { 'h': ip => '192.0.2.1', target => 'DIR/hosts', comment => lookup('comment') }
  class { 'app': token => Sensitive('«unwrapped»') }
  notify { 'bare': message => "‹field›=${Sensitive({'‹field›' => '«bare»'}).unwrap['‹field›']}" }
  login { lookup('title'): }
  exec { "/bin/echo ${lookup('command')} ‹words›": logoutput => true }
  exec { 'show': command => '/bin/cat DIR/key DIR/unwrapped', logoutput => true, require => [File['DIR/key'], Class['app']] }
  exec { 'quiet': command => '/bin/cat DIR/printed' }
  @@exec { "/bin/echo ${lookup('exported')}": logoutput => true }
  notify { 'note': message => "‹note› ${lookup('notice')}" }
}`
	secretsSecond = `node 'web' {
  file { 'DIR/eyaml': content => "pw=${lookup('rotated')}\n" }
  file { 'DIR/becomes-plain': content => "vault\n" }
  file { 'DIR/goes': ensure => absent }
  file { 'DIR/copy': content => "vault\n" }
  file { 'DIR/swept/beside': content => "vault\n", backup => '.bak' }
  file { 'DIR/sent': ensure => absent, backup => central }
  file { 'DIR/private': source => 'DIR/private-source', mode => '0600' }
  file { 'DIR/public': content => "‹new›\n" }
  host { 'h': ip => '192.0.2.1', target => 'DIR/hosts', comment => 'plain' }
  class { 'app': token => Sensitive('«unwrapped-again»') }
  exec { "/bin/ls /${lookup('failing')}": } -> notify { 'skipped': }
}`
	secretsThird = `node 'web' { file { 'DIR/swept': ensure => directory, recurse => true, purge => true } }`
)

// planted makes texts that are unlike each other, so that no compression hides one from a search of a store.
type planted map[string]string

func (p planted) word(name string) string {
	sum := sha256.Sum256([]byte(name))
	p[name] = hex.EncodeToString(sum[:7])
	return p[name]
}

func (p planted) expand(pattern, text string) string {
	marks := regexp.MustCompile(pattern)
	return marks.ReplaceAllStringFunc(text, func(mark string) string { return p.word(marks.FindStringSubmatch(mark)[1]) })
}

// writeEyaml gives the environment keys, and a data file in which each value is encrypted.
func writeEyaml(s *single, values [][2]string) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(s.t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	check(s.t, err)
	certificate, err := x509.ParseCertificate(der)
	check(s.t, err)
	s.write("public.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	s.write("private.pem", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	s.write("code/environments/production/hiera.yaml", fmt.Sprintf(`{version: 5, hierarchy: [{name: s, lookup_key: eyaml_lookup_key, path: s.eyaml,
  options: {pkcs7_public_key: %s, pkcs7_private_key: %s}}]}`, s.path("public.pem"), s.path("private.pem")))
	var data strings.Builder
	for _, pair := range values {
		message, err := pkcs7.Encrypt([]byte(pair[1]), []*x509.Certificate{certificate})
		check(s.t, err)
		fmt.Fprintf(&data, "%s: ENC[PKCS7,%s]\n", pair[0], base64.StdEncoding.EncodeToString(message))
	}
	s.write("code/environments/production/data/s.eyaml", data.String())
}

// browse logs in to the console as an admin, and returns a way to read its pages.
func browse(s *single) (get func(route string) string) {
	link, _ := s.operate(0, "console", "login")
	address, token, _ := strings.Cut(strings.TrimSpace(link), "/#login=")
	jar, err := cookiejar.New(nil)
	check(s.t, err)
	client := &http.Client{Jar: jar}
	response, err := client.Post(address+"/api/session", "application/json", strings.NewReader(`{"token":"`+token+`"}`))
	check(s.t, err)
	check(s.t, response.Body.Close())
	return func(route string) string {
		response, err := client.Get(address + "/api" + route)
		check(s.t, err)
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		check(s.t, err)
		return string(body)
	}
}

func readTree(t *testing.T, dir string) string {
	var all strings.Builder
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			all.WriteString(read(t, path))
		}
		return err
	}))
	return all.String()
}

func TestNoSecretLeavesItsNode(t *testing.T) {
	t.Parallel()
	s := newInstallation(t, t.TempDir())
	// Only what anyone can reach is shared at all.
	check(t, os.Chmod(filepath.Dir(s.top), 0o755))
	hidden, shown := planted{}, planted{}
	values := [][2]string{{"key", "BEGIN KEY\n" + hidden.word("key-1") + "\n" + hidden.word("key-2") + "\nEND KEY\n"}}
	for name := range strings.FieldsSeq("content rotated comment title command exported notice failing logged typed") {
		values = append(values, [2]string{name, hidden.word(name)})
	}
	writeEyaml(s, values)
	s.write("facts.json", "{}")
	s.write("printed", hidden.word("printed"))
	s.write("private-first", hidden.word("private-old"))
	s.write("private-source", hidden.word("private-new"))
	deploy := func(site string) {
		site = shown.expand("‹(.*?)›", hidden.expand("«(.*?)»", secretsCommon+site))
		s.write("code/environments/production/manifests/site.pp", strings.ReplaceAll(site, "DIR", s.top))
	}
	// A new server is sure to have read the new code.
	var log strings.Builder
	redeploy := func(site string) {
		s.server.interrupt()
		for line := range s.server.stderr {
			log.WriteString(line)
		}
		deploy(site)
		s.startServer()
	}
	enrol := func(node string, status int) string {
		printed, _ := s.operate(0, "ca", "token", "create")
		return s.runAgent(status, "--test", "--certname", node, "--vardir", s.path(node), "--token", regexp.MustCompile(`bk1\.\S+`).FindString(printed))
	}

	deploy(secretsFirst)
	s.startServer()
	printed := enrol("web", 2) + enrol("collector", 2) + enrol("typed", 1) + enrol("refused", 1)
	_, quoted := run(t, 1, "compile", "quoted", "--environmentpath", s.path("code", "environments"), "--confdir", s.top, "--facts", s.path("facts.json"))
	wantText(t, quoted, "fail('stop', Sensitive('***")
	get := browse(s)
	graph := get("/nodes/web/graph")
	pages := graph
	for _, name := range regexp.MustCompile(`"type":"([^"]+)","title":"([^"]+)"`).FindAllStringSubmatch(graph, -1) {
		pages += get("/nodes/web/parameters?" + url.Values{"type": {name[1]}, "title": {name[2]}}.Encode())
	}
	exports, _ := s.operate(0, "exports", "--json")
	redeploy(secretsSecond)
	second := s.runAgent(6, "--test", "--vardir", s.path("web"))
	redeploy(secretsThird)
	printed += s.runAgent(2, "--test", "--vardir", s.path("web"))

	wantText(t, second, "+"+hidden["private-new"])
	if got := read(t, s.path("eyaml")); got != "pw="+hidden["rotated"]+"\n" {
		t.Errorf("the file holds %q", got)
	}
	record, _ := s.operate(0, "watch", "--json", "--since", "1h")
	alerts, _ := s.operate(0, "alerts", "--json", "--cleared", "1d")
	listing, _ := s.operate(0, "reports", "--json")
	var reports string
	get = browse(s)
	for _, run := range regexp.MustCompile(`"run_id": ?"([^"]+)"`).FindAllStringSubmatch(listing, -1) {
		report, _ := s.operate(0, "reports", "show", run[1], "--json")
		reports += report
		pages += get("/nodes/web/reports/" + run[1])
	}
	for _, digest := range regexp.MustCompile(`"sha256":"([^"]+)"`).FindAllStringSubmatch(get("/backups"), -1) {
		pages += get("/nodes/web/backups/" + digest[1])
	}
	pages += get("/nodes") + get("/alerts") + get("/runs")
	sent, _ := s.operate(0, "bucket", "get", s.path("sent"), "--node", "web")
	wantText(t, sent, hidden["sent"])
	redeploy("")
	s.server.interrupt()

	for _, place := range []struct {
		name, text string
		// It must hold each of shows, and may hold each of allowed.
		shows, allowed string
	}{
		{"the agents' output", printed + second + quoted, "note words new", "private-old private-new"},
		{"the record", record, "words", ""},
		{"the reports", reports, "note words old new field", ""},
		{"the alerts and exports", alerts + exports, "", ""},
		{"the console", pages, "words old new", ""},
		{"the server's log", log.String(), "", ""},
		// A collector needs what is exported, and one backup was asked for.
		{"the server's folders", readTree(t, s.path("a")) + readTree(t, s.path("content")), "words old", "exported sent"},
		{"the node's state", readTree(t, s.path("web", "state")), "", ""},
	} {
		for name := range strings.FieldsSeq(place.shows) {
			if !strings.Contains(place.text, shown[name]) {
				t.Errorf("%s lack ‹%s›", place.name, name)
			}
		}
		for name, secret := range hidden {
			if at := strings.Index(place.text, secret); at >= 0 && !strings.Contains(" "+place.allowed+" ", " "+name+" ") {
				t.Errorf("%s hold «%s»: %q", place.name, name, place.text[max(0, at-150):at+len(secret)])
			}
		}
	}
	wantText(t, log.String(), "using [redacted]")
}
