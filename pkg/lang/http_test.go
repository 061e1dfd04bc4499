package lang_test

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// webFunction evaluates Ruby with a client, and with the addresses of two servers.
const webFunction = `Puppet::Functions.create_function(:web) do
  def web(code, first, second)
    http, here, there = Puppet.runtime[:http], URI(first), URI(second)
    text = { 'Content-Type' => 'text/plain' }
    eval(code).to_s.dup.force_encoding('UTF-8')
  rescue Puppet::Error, ArgumentError, Timeout::Error => e
    e.class.name
  end
end`

// webServer describes each request to its client, and misbehaves on some paths.
type webServer struct{ counted atomic.Int32 }

func (s *webServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/redirect":
		w.Header().Set("Location", r.URL.Query().Get("to"))
		w.WriteHeader(http.StatusTemporaryRedirect)
	case "/loop":
		http.Redirect(w, r, "/loop", http.StatusFound)
	case "/busy":
		w.Header().Set("Retry-After", r.URL.RawQuery)
		w.WriteHeader(http.StatusServiceUnavailable)
	case "/missing":
		w.Header()["X-Why"] = []string{"a", "b"}
		w.WriteHeader(http.StatusNotFound)
	case "/count":
		fmt.Fprint(w, s.counted.Add(1))
	case "/bytes":
		fmt.Fprint(w, "\xff\x00")
	case "/silent":
		<-r.Context().Done()
	case "/certificates":
		fmt.Fprint(w, len(r.TLS.PeerCertificates))
	default:
		body, _ := io.ReadAll(r.Body)
		user, password, _ := r.BasicAuth()
		fmt.Fprint(w, strings.Join([]string{r.Method, r.URL.RawQuery, string(body), user + password, r.Header.Get("X-Token")}, "|"))
	}
}

func startWebServer(t *testing.T, secure bool) *httptest.Server {
	t.Helper()
	server := httptest.NewUnstartedServer(&webServer{})
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if secure {
		server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return server
}

// checkWeb resolves a Deferred call of webFunction for each case, in the interpreter and in a worker.
func checkWeb(t *testing.T, options lang.Options, here, there string, cases map[string]string) {
	t.Helper()
	options.Dir = t.TempDir()
	err := os.CopyFS(options.Dir, fstest.MapFS{"lib/puppet/functions/web.rb": {Data: []byte(webFunction)}})
	if err != nil {
		t.Fatal(err)
	}
	for _, options.RealRuby = range []bool{false, true} {
		_, err := exec.LookPath("ruby")
		if err != nil && options.RealRuby {
			return
		}
		env, err := lang.OpenEnvironment(options)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(env.Close)
		for code, want := range cases {
			call := value.Deferred{Function: "web", Arguments: value.Strings(code, here, there)}
			got, err := env.Resolve(t.Context(), lang.Node{Name: "web01", Facts: value.NewHash(0)}, call)
			isRefused := err != nil && strings.HasSuffix(want, "not implemented") && strings.Contains(err.Error(), want)
			if !isRefused && (err != nil || got.String() != want) {
				t.Errorf("%s, with real Ruby %t: got %v, want %s", code, options.RealRuby, cmp.Or[any](err, got), want)
			}
		}
	}
}

func TestPuppetsHTTPClient(t *testing.T) {
	const secrets = `headers: { 'X-Token' => 't' }, options: { basic_auth: { user: 'u', password: 'p' } }`
	checkWeb(t, lang.Options{}, startWebServer(t, false).URL, startWebServer(t, false).URL, map[string]string{
		`http.get(here + '/?old', params: { b: 'x +y', a: [1, true], c: nil }).body`:     "GET|b=x%20%2By&a=1&a=true|||",
		`http.post(here, 'é', headers: text).body`:                                       "POST||é||",
		`http.put(here, 'b', headers: text).body`:                                        "PUT||b||",
		`http.delete(here, ` + secrets + `).body`:                                        "DELETE|||up|t",
		`http.get(URI(first.sub('//', '//u:p@'))).body`:                                  "GET|||up|",
		`http.head(here).body.inspect`:                                                   "nil",
		`http.get(here + '/bytes').body.bytes`:                                           "[255, 0]",
		`r = http.get(here + '/missing'); [r.code, r.reason, r.success?, r['x-WHY']]`:    `[404, "Not Found", false, "a, b"]`,
		`all = []; http.get(here) { |r| r.read_body { |part| all << part } }; all.join`:  "GET||||",
		`http.get(here + '/redirect?to=/', ` + secrets + `).body`:                        "GET|||up|t",
		`http.post(here + '/redirect?to=/', 'b', headers: text).body`:                    "POST||b||",
		`http.get(here + '/redirect', params: { to: second }, ` + secrets + `).body`:     "GET||||",
		`http.post(here + '/redirect', 'secret', params: { to: second }, headers: text)`: "Puppet::HTTP::HTTPError",
		`http.get(here + '/redirect')`:                                                   "Puppet::HTTP::ProtocolError",
		`http.get(here + '/loop')`:                                                       "Puppet::HTTP::TooManyRedirects",
		`http.get(here + '/busy').code`:                                                  "503",
		`http.get(here + '/busy?0')`:                                                     "Puppet::HTTP::TooManyRetryAfters",
		`http.get(here + '/busy?soon')`:                                                  "Puppet::HTTP::ProtocolError",
		`http.get(URI(first.sub('http', 'https')))`:                                      "Puppet::HTTP::ConnectionError",
		`http.get(here, params: { a: {} })`:                                              "Puppet::HTTP::SerializationError",
		`http.post(here, 'b')`:                                                           "ArgumentError",
		`Timeout.timeout(0.05) { http.get(here + '/silent') }`:                           "Timeout::Error",
		`http.get(here, options: { ssl_context: 1 })`:                                    "ssl_context of an HTTP request is not implemented",
		`http.create_session`:                                                            "Puppet::HTTP::Client#create_session is not implemented",
	})
}

func TestARequestIsNotRepeatedInAWorker(t *testing.T) {
	_, err := exec.LookPath("ruby")
	if err != nil {
		t.Skip("needs ruby")
	}
	here := startWebServer(t, false).URL
	checkWeb(t, lang.Options{}, here, here, map[string]string{
		`before = http.get(here + '/count').body.to_i; Fiber.new { 1 }.resume; http.get(here + '/count').body.to_i - before`: "1",
	})
	// Each of the two modes has made two requests.
	checkWeb(t, lang.Options{}, here, here, map[string]string{`http.get(here + '/count').body.to_i.between?(5, 6)`: "true"})
}

func TestHTTPSUsesTheNodesIdentity(t *testing.T) {
	here, there := startWebServer(t, true), startWebServer(t, true)
	checkWeb(t, lang.Options{}, here.URL, there.URL, map[string]string{`http.get(here)`: "Puppet::SSL::CertVerifyError"})
	identity := func() (tls.Certificate, []*x509.Certificate, error) {
		return here.TLS.Certificates[0], []*x509.Certificate{here.Certificate()}, nil
	}
	checkWeb(t, lang.Options{HTTPSIdentity: identity}, here.URL, there.URL, map[string]string{
		`http.get(here + '/certificates').body`:                                          "1",
		`http.get(here + '/certificates', options: { include_system_store: true }).body`: "1",
		`http.get(here + '/redirect', params: { to: second + '/certificates' }).body`:    "0",
		`http.get(URI(first.sub('127.0.0.1', 'localhost')))`:                             "Puppet::SSL::CertMismatchError",
	})
}
