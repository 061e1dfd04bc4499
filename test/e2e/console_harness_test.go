//go:build unix

package e2e

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/bunraku-project/bunraku/internal/testkit/browsertest"
)

// The selectors of the parts of a job's page and of the Live page.
const (
	runningRows  = "[aria-label=Running] tbody tr"
	finishedCard = "[aria-label=Finished]"
	finishedRows = finishedCard + " tbody tr"
	changesCard  = "[aria-label=Changes]"
	changeRows   = changesCard + " li"
)

// consoleFleet is a real server with real agents, and a browser that is logged in to its console as admin.
type consoleFleet struct {
	*single
	*browsertest.Tab
	url string
}

// inEachSetup runs a test against a server's own console, and against two more instances that have TLS.
func inEachSetup(t *testing.T, nodes []string, test func(*testing.T, *consoleFleet)) {
	t.Parallel()
	for name, startConsoles := range map[string]func(*single) (string, []chromedp.ExecAllocatorOption){
		"one instance":           ownConsole,
		"two instances over TLS": balancedConsoles,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSingle(t, "console_listen = "+freeAddresses(t, 1)[0])
			s.enrolAndRun(nodes...)
			address, options := startConsoles(s)
			f := &consoleFleet{single: s, Tab: browsertest.Start(t, options...), url: address}
			f.Open(f.link("admin"))
			f.See("All nodes")
			test(t, f)
		})
	}
}

func ownConsole(s *single) (string, []chromedp.ExecAllocatorOption) {
	link, _ := s.operate(0, "console", "login")
	address, _, _ := strings.Cut(link, "/#")
	return address, nil
}

// balancedConsoles starts two consoles in processes of their own, behind a proxy that sends requests to each in turn.
// It returns the proxy's address, and the option with which a browser trusts its certificate.
func balancedConsoles(s *single) (string, []chromedp.ExecAllocatorOption) {
	addresses := freeAddresses(s.t, 2)
	var requests atomic.Int64
	proxy := &httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "https", Host: addresses[requests.Add(1)%2]})
		r.Out.Host = r.In.Host
	}}
	front := httptest.NewUnstartedServer(proxy)
	front.Config.ErrorLog = proxy.ErrorLog
	front.EnableHTTP2 = true
	front.StartTLS()
	s.t.Cleanup(front.Close)
	proxy.Transport = front.Client().Transport

	// The consoles have the proxy's own certificate, which is for 127.0.0.1.
	key, err := x509.MarshalPKCS8PrivateKey(front.TLS.Certificates[0].PrivateKey)
	check(s.t, err)
	s.write("tls.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
	s.write("tls.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	s.write("consoles.conf", "confdir = "+s.path("conf"))
	s.operate(0, "ca", "credentials", "consoles", "--role", "service", "--out", s.path("consoles.pem"))
	for _, address := range addresses {
		instance := serve(s.t, "server", "--config", s.path("consoles.conf"), "--datadir", s.t.TempDir(), "--only", "console",
			"--nats", s.clients[0], "--credentials", s.path("consoles.pem"),
			"--console-listen", address, "--console-cert", s.path("tls.crt"), "--console-key", s.path("tls.key"))
		instance.await(instance.stderr, "INF ready")
	}
	digest := sha256.Sum256(front.Certificate().RawSubjectPublicKeyInfo)
	trust := chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(digest[:]))
	return front.URL, []chromedp.ExecAllocatorOption{trust}
}

// link returns a login link for the server's admin, or for new credentials that are named after another role.
func (f *consoleFleet) link(role string) string {
	f.t.Helper()
	credentials := f.path("a", "admin.pem")
	if role != "admin" {
		credentials = f.path(role + ".pem")
		f.operate(0, "ca", "credentials", role+"-user", "--role", role, "--out", credentials)
	}
	link, _ := run(f.t, 0, "console", "login", "--url", f.url, "--credentials", credentials)
	return strings.TrimSpace(link)
}

// visit loads a page of the console anew, and waits for some texts.
func (f *consoleFleet) visit(page string, texts ...string) {
	f.t.Helper()
	f.Open(f.url + "/#" + page)
	f.See(texts...)
}

// shownJob returns the whole ID of the job whose page is open.
func (f *consoleFleet) shownJob() string {
	f.t.Helper()
	f.Until("location.hash.startsWith('#/jobs/')")
	return strings.TrimPrefix(browsertest.Evaluate[string](f.Tab, "location.hash"), "#/jobs/")
}

// setHidden tells the page that its tab has left or come into view. A headless browser has no tabs to switch between.
func (f *consoleFleet) setHidden(isHidden bool) {
	f.t.Helper()
	browsertest.Evaluate[bool](f.Tab, fmt.Sprintf(`
		Object.defineProperty(document, 'hidden', { value: %t, configurable: true });
		document.dispatchEvent(new Event('visibilitychange'))`, isHidden))
}

// wantNoText fails if the page now has any of some texts.
func (f *consoleFleet) wantNoText(texts ...string) {
	f.t.Helper()
	page := browsertest.Evaluate[string](f.Tab, "document.body.innerText")
	for _, text := range texts {
		if strings.Contains(page, text) {
			f.t.Errorf("the page says %q:\n%s", text, page)
		}
	}
}
