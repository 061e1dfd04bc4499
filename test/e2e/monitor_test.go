//go:build unix

package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func fetch(t *testing.T, url string) (status int, body string) {
	t.Helper()
	response, err := http.Get(url)
	check(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(text)
}

func TestMetricsAndHealthFollowTheServices(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "web")
	s.operate(0, "ca", "credentials", "more", "--role", "service", "--out", s.path("more.pem"))
	s.server.interrupt()
	more := start(t, "server", "--config", "/dev/null", "--confdir", s.path("conf"), "--datadir", t.TempDir(), "--only", "dispatcher",
		"--nats", s.clients[0], "--credentials", s.path("more.pem"), "--metrics-listen", "127.0.0.1:0")
	address := func(p *process) string { return "http://" + strings.Fields(p.await(p.stderr, "address="))[0] }
	health := address(more) + "/healthz"
	if status, body := fetch(t, health); status != http.StatusServiceUnavailable || body != `{"dispatcher":"starting"}`+"\n" {
		t.Errorf("with no bus yet: %d %s", status, body)
	}

	s.server = start(t, "server", "--config", s.path("bunraku.conf"), "--metrics-listen", "127.0.0.1:0")
	metrics := address(s.server) + "/metrics"
	s.server.await(s.server.stderr, "INF ready")
	more.await(more.stderr, "INF ready")
	if status, body := fetch(t, health); status != http.StatusOK {
		t.Errorf("once ready: %d %s", status, body)
	}
	s.write("web/sick", "")
	s.follow(4, "web")
	_, body := fetch(t, metrics)
	for _, want := range []string{
		`bunraku_calls_total{call="catalog.compile",result="ok",service="compiler"} 1`,
		`bunraku_call_seconds_count{call="catalog.compile",service="compiler"} 1`,
		`bunraku_calls_in_hand{call="catalog.compile",service="compiler"} 0`,
		`bunraku_events_recorded_total{service="reporter",type="resource.failed"} 1`,
		`bunraku_reports_total{noop="false",service="reporter",status="failed"} 1`,
		`bunraku_open_jobs{service="dispatcher"} `,
		"go_goroutines ",
	} {
		if !strings.Contains(body, "\n"+want) {
			t.Errorf("the metrics lack %s", want)
		}
	}

	s.server.interrupt()
	more.await(more.stderr, "lost the bus")
	if status, body := fetch(t, health); status != http.StatusServiceUnavailable || !strings.Contains(body, "not connected") {
		t.Errorf("with the bus gone: %d %s", status, body)
	}
}
