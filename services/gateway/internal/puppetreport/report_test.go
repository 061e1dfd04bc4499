package puppetreport

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func parse(t *testing.T, fields string) *Report {
	t.Helper()
	report, err := Parse([]byte(`{"host": "web", "time": "2026-03-01T11:00:00Z", ` + fields + "}"))
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestResourcesThatAreLeftOutAreCounted(t *testing.T) {
	const (
		times    = `["schedule", "Schedule", 0.1], ["filebucket", "Filebucket", 0.1]`
		notify   = `"Notify[a]": {"resource_type": "Notify", "title": "a"}`
		schedule = `"Schedule[daily]": {"resource_type": "Schedule", "title": "daily", "skipped": true}`
	)
	for name, c := range map[string]struct {
		total, times, statuses string
		want                   int
	}{
		"none is listed":           {total: "10", times: times, want: 3},
		"one is listed":            {total: "10", times: times, statuses: notify, want: 3},
		"a built-in one is listed": {total: "10", times: times, statuses: notify + "," + schedule, want: 3},
		"all are listed":           {total: "2", times: times, statuses: notify + "," + schedule, want: 1},
		"no default schedules":     {total: "4", times: `["filebucket", "Filebucket", 0.1]`, want: 3},
		"a negative total":         {total: "-5", statuses: notify, want: 1},
		"a huge total":             {total: "1e300", want: maxResources},
	} {
		report := parse(t, fmt.Sprintf(`"status": "unchanged", "resource_statuses": {%s},
			"metrics": {"resources": {"values": [["total", "Total", %s]]}, "time": {"values": [%s]}}`, c.statuses, c.total, c.times))
		if got := report.Counts().Total; got != c.want {
			t.Errorf("%s: the total is %d, want %d", name, got, c.want)
		}
	}
}

func TestAFailureIsBlamedOnItsCause(t *testing.T) {
	const (
		noCatalog    = "Could not retrieve catalog from remote server: Error 500"
		notGenerated = "Failed to generate additional resources using 'eval_generate': Error 500"
	)
	// Each line is a source and a message. Every log starts with errors that did no harm.
	harmless := []string{"Facter|Error while resolving custom fact", "Puppet|Could not autoload a provider"}
	for want, lines := range map[string][]string{
		noCatalog:                      {"Puppet|" + noCatalog, "Puppet|Could not retrieve catalog; skipping run"},
		"Found 1 dependency cycle":     {"Puppet|Found 1 dependency cycle", "Puppet|Failed to apply catalog: cycles"},
		"Failed to apply catalog: bad": {"/Exec[a]|Failed to apply catalog: only output", "Puppet|Failed to apply catalog: bad"},
		"/File[/app]: " + notGenerated: {"/File[/lib]|" + notGenerated, "/File[/app]|" + notGenerated},
		"カタログを適用できませんでした":              {"Puppet|カタログを適用できませんでした", "Facter|later"},
	} {
		var logs []logJSON
		for _, line := range append(harmless[:2:2], lines...) {
			source, message, _ := strings.Cut(line, "|")
			logs = append(logs, logJSON{Level: "err", Source: source, Message: message})
		}
		encoded, err := json.Marshal(logs)
		if err != nil {
			t.Fatal(err)
		}
		for _, outcome := range []string{`"status": "failed"`, `"status": "unchanged", "cached_catalog_status": "on_failure"`} {
			if got := parse(t, outcome+`, "logs": `+string(encoded)).Error; got != want {
				t.Errorf("with %s: got %q, want %q", outcome, got, want)
			}
		}
	}
	got := parse(t, `"status": "failed", "logs": [{"level": "err", "source": "Facter", "message": "harmless"}]`).Error
	if !strings.Contains(got, "does not say why") {
		t.Errorf("with no cause in the log: got %q", got)
	}
}
