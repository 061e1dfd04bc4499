package openuri_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/ruby/core"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/internal/testkit/rubytest"
)

func library() *vm.Library {
	return vm.NewLibrary(slices.Concat(core.Definitions(), stdlib.Definitions())...)
}

func serve(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/secret":
		user, password, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, "[%q, %q]", user, password)
	case "/large":
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprint(w, strings.Repeat("é", 20_000))
	case "/moved":
		http.Redirect(w, r, "/secret", http.StatusFound)
	case "/loop":
		http.Redirect(w, r, "/loop", http.StatusFound)
	default:
		http.NotFound(w, r)
	}
}

func TestRequestsAgreeWithRuby(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(serve))
	defer server.Close()
	untrusted := httptest.NewUnstartedServer(http.HandlerFunc(serve))
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	const lines = `
s = OpenURI.open_uri("SERVER/secret", http_basic_authentication: %w[a b]); [s.class, s.status, s.string.encoding, JSON.load(s)]
OpenURI.open_uri("SERVER/moved", http_basic_authentication: %w[a b]) { |s| [s.read, s.base_uri.path] }
s = OpenURI.open_uri("SERVER/large", **{}); [s.class, s.status, s.read.size]
begin; OpenURI.open_uri("SERVER/absent"); rescue OpenURI::HTTPError => e; [e.message, e.io.status[0], e.io.read]; end
OpenURI.open_uri("SERVER/loop")
OpenURI.open_uri("UNTRUSTED/secret")`
	snippets := rubytest.Fill(lines, map[string][]string{"SERVER": {server.URL}, "UNTRUSTED": {untrusted.URL}}, 6)
	t.Setenv("TMPDIR", t.TempDir())
	for i := range snippets {
		snippets[i] = `require "open-uri"; ` + snippets[i]
	}
	rubytest.Compare(t, library(), snippets, 0)
}
