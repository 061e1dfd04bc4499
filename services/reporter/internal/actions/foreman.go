package actions

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// foremanRunSource is the source of the log lines that are about no resource. Foreman gives a report the origin Puppet if its
// last line has this source, and by the origin it decides when a host is out of sync.
const foremanRunSource = "Puppet"

// foremanReport is the parameter config_report of Foreman's POST /api/config_reports.
type foremanReport struct {
	Host       string `json:"host"`
	ReportedAt string `json:"reported_at"`
	// Status must have no keys but those that Foreman knows.
	Status  map[string]int                `json:"status"`
	Metrics map[string]map[string]float64 `json:"metrics"`
	Logs    []foremanLog                  `json:"logs"`
}

type foremanLog struct {
	Log struct {
		Level   resource.Level `json:"level"`
		Sources struct {
			Source string `json:"source"`
		} `json:"sources"`
		Messages struct {
			Message string `json:"message"`
		} `json:"messages"`
	} `json:"log"`
}

// parseForeman returns an action that posts the report to Foreman's API.
func parseForeman(s *settings) deliverer {
	to := parseEndpoint(s)
	return withReport(func(ctx context.Context, report *apply.Report) error {
		body, err := json.Marshal(map[string]foremanReport{"config_report": newForemanReport(report)})
		if err != nil {
			return err
		}
		header := contentTypeHeader("application/json")
		header.Set("Accept", "application/json")
		return to.post(ctx, header, body)
	})
}

func newForemanReport(report *apply.Report) foremanReport {
	counts := report.Counts()
	failed := counts.Failed
	if report.Error != "" {
		// Foreman shows a host as failing only by these counts, and a run can fail before any resource does.
		failed = max(failed, 1)
	}
	converted := foremanReport{
		Host:       report.Node,
		ReportedAt: report.Started.UTC().Format("2006-01-02 15:04:05 UTC"),
		Status: map[string]int{
			"applied":         counts.Changes,
			"restarted":       counts.Refreshed,
			"failed":          failed,
			"failed_restarts": counts.FailedToRefresh,
			"skipped":         counts.Skipped,
			"pending":         counts.Pending,
		},
		Metrics: foremanMetrics(report, counts),
	}
	for _, line := range report.PuppetLogs() {
		source := cmp.Or(line.Source, foremanRunSource)
		converted.Logs = append(converted.Logs, newForemanLog(line.Level, source, line.Message))
	}
	// The last line must have the source foremanRunSource, so one is added.
	closing := fmt.Sprintf("The run %s took %.2f seconds", report.TransactionUUID, report.Duration.Seconds())
	converted.Logs = append(converted.Logs, newForemanLog(resource.Info, foremanRunSource, closing))
	return converted
}

func foremanMetrics(report *apply.Report, counts apply.Counts) map[string]map[string]float64 {
	seconds := map[string]float64{}
	for _, status := range report.Resources {
		seconds[strings.ToLower(status.Type)] += status.Duration.Seconds()
	}
	seconds["total"] = report.Duration.Seconds()
	return map[string]map[string]float64{
		"time":    seconds,
		"changes": {"total": float64(counts.Changes)},
		"resources": {
			"total":             float64(counts.Total),
			"changed":           float64(counts.Changed),
			"corrective_change": float64(counts.Corrective),
			"failed":            float64(counts.Failed),
			"failed_to_restart": float64(counts.FailedToRefresh),
			"out_of_sync":       float64(counts.OutOfSync),
			"restarted":         float64(counts.Refreshed),
			"skipped":           float64(counts.Skipped),
		},
	}
}

func newForemanLog(level resource.Level, source, message string) (line foremanLog) {
	// Foreman keeps these texts in PostgreSQL, which cannot hold a NUL.
	line.Log.Sources.Source = strings.ReplaceAll(source, "\x00", `\x00`)
	line.Log.Messages.Message = strings.ReplaceAll(message, "\x00", `\x00`)
	// Foreman fails the import at a level that it does not know, and a node can put any text there.
	switch level {
	case resource.Debug, resource.Info, resource.Notice, resource.Warning:
		line.Log.Level = level
	default:
		line.Log.Level = resource.Err
	}
	return line
}
