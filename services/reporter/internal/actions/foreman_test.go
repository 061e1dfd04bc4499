//go:build unix

package actions

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/apply"
)

// importedReport is what Foreman reads of a report.
type importedReport struct {
	Host       string                        `json:"host"`
	ReportedAt string                        `json:"reported_at"`
	Status     map[string]int                `json:"status"`
	Metrics    map[string]map[string]float64 `json:"metrics"`
	Logs       []map[string]struct {
		Level    string            `json:"level"`
		Sources  map[string]string `json:"sources"`
		Messages map[string]string `json:"messages"`
	} `json:"logs"`
}

// importAsForeman makes the checks of Foreman's ConfigReportsController and ConfigReportImporter, as of its release 3.13.
func importAsForeman(r *http.Request) (importedReport, error) {
	var body map[string]importedReport
	err := json.NewDecoder(r.Body).Decode(&body)
	report := body["config_report"]
	_, timeErr := time.Parse("2006-01-02 15:04:05 UTC", report.ReportedAt)
	counters := []string{"applied", "failed", "failed_restarts", "pending", "restarted", "skipped"}
	switch {
	case r.Method != http.MethodPost || r.URL.Path != "/api/config_reports":
		return report, fmt.Errorf("there is no route for %s %s", r.Method, r.URL.Path)
	case r.Header.Get("Content-Type") != "application/json":
		return report, errors.New("the media type is not JSON")
	case err != nil || timeErr != nil:
		return report, errors.Join(err, timeErr)
	case report.Host == "" || report.Metrics == nil:
		return report, errors.New("the host or the metrics are missing")
	case !slices.Equal(slices.Sorted(maps.Keys(report.Status)), counters):
		return report, fmt.Errorf("the status is %v", report.Status)
	}
	levels := strings.Fields("debug info notice warning err alert emerg crit")
	for _, entry := range report.Logs {
		line := entry["log"]
		source := line.Sources["source"]
		message := line.Messages["message"]
		if !slices.Contains(levels, line.Level) || source == "" || message == "" || strings.ContainsRune(source+message, 0) {
			return report, fmt.Errorf("cannot store the line %+v", line)
		}
	}
	return report, nil
}

func TestTheDocumentedExampleReachesForeman(t *testing.T) {
	f := setUp(t)
	imported := make(chan importedReport, 1)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		report, err := importAsForeman(r)
		if err != nil {
			t.Error(err)
		}
		w.WriteHeader(http.StatusCreated)
		imported <- report
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	// The server's own certificate also serves as the client's.
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	bustest.Check(t, err)
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	f.write("foreman/ca.pem", certificate)
	f.write("foreman/cert.pem", certificate)
	f.write("foreman/key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))

	page, err := os.ReadFile("../../../../docs/guides/actions.md")
	bustest.Check(t, err)
	example := regexp.MustCompile(`(?m)^    type: foreman\n(    .*\n)+`).FindString(string(page))
	if !strings.Contains(example, "https://foreman.example.com") {
		t.Fatalf("the page's example is %q", example)
	}
	f.use(map[string]string{"foreman": strings.NewReplacer("https://foreman.example.com", server.URL, "/etc/bunraku", f.dir).Replace(example)})
	f.alert("foreman", events.TypeReportStored)

	report := await(f, imported)
	if report.Host != "web" || report.Status["applied"] != 1 || report.Status["failed"] != 1 || report.Metrics["resources"]["total"] != 2 {
		t.Errorf("got %+v", report)
	}
	if len(report.Logs) != 3 || report.Logs[1]["log"].Sources["source"] != "File[/a]/mode" || report.Logs[2]["log"].Sources["source"] != "Puppet" {
		t.Errorf("the log is %+v", report.Logs)
	}
}

func TestForemanSeesARunWithNoCatalogAsFailed(t *testing.T) {
	report := newForemanReport(&apply.Report{Node: "web", Error: "no catalog"})
	if report.Status["failed"] != 1 || report.Logs[0].Log.Messages.Message != "no catalog" {
		t.Errorf("got %+v", report)
	}
}
