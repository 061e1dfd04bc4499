package pql

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// reportFormat is the version of Puppet's report whose fields these rows have.
const reportFormat = 12

// putLatestReport adds to a node's row the fields of its latest run, which is nil if it has had none.
func putLatestReport(fields *value.Hash, run *api.StoredRun) {
	for _, name := range slices.Sorted(maps.Keys(latestReportFields())) {
		fields.Put(name, value.Undef{})
	}
	if run == nil {
		return
	}
	fields.Put("report_environment", value.String(run.Environment)).
		Put("report_timestamp", timeValue(run.Finished)).
		Put("cached_catalog_status", cachedCatalogStatus(*run)).
		Put("latest_report_hash", value.String(run.RunID)).
		Put("latest_report_status", statusOf(*run)).
		Put("latest_report_job_id", orUndef(value.String(run.JobID))).
		Put("latest_report_noop", value.Boolean(run.Noop)).
		Put("latest_report_noop_pending", value.Boolean(run.Counts.Noop > 0))
}

// reportRow returns the row of a run. isLatest is nil if the row is not to have that field.
func reportRow(ctx context.Context, history History, run api.StoredRun, isLatest value.Value) row {
	fields := newFields(run.Node).
		Put("environment", value.String(run.Environment)).
		Put("hash", value.String(run.RunID)).
		Put("transaction_uuid", value.String(run.RunID)).
		Put("job_id", orUndef(value.String(run.JobID))).
		Put("type", value.String("agent")).
		Put("status", statusOf(run)).
		Put("noop", value.Boolean(run.Noop)).
		Put("noop_pending", value.Boolean(run.Counts.Noop > 0)).
		Put("cached_catalog_status", cachedCatalogStatus(run)).
		Put("report_format", value.Integer(reportFormat)).
		Put("start_time", timeValue(startOf(run))).
		Put("end_time", timeValue(run.Finished)).
		Put("producer_timestamp", timeValue(run.Finished)).
		Put("receive_time", timeValue(run.Stored)).
		Put("corrective_change", value.Undef{}).
		Put("code_id", value.Undef{}).
		Put("producer", value.Undef{}).
		Put("puppet_version", value.Undef{})
	if isLatest != nil {
		fields.Put(isLatestField, isLatest)
	}
	return row{fields: fields, complete: func() error {
		report, err := history.ReadReport(ctx, run.Key())
		if err != nil {
			return err
		}
		found := eventsOf(run, report)
		var eventRows value.Array
		for _, e := range found {
			event := value.NewHash(0)
			e.putFields(event)
			eventRows = append(eventRows, event)
		}
		path := "reports/" + run.RunID
		fields.Put("configuration_version", value.String(report.CatalogVersion)).
			Put("catalog_uuid", orUndef(value.String(report.CatalogUUID))).
			Put("metrics", nestedValue(path+"/metrics", metricsOf(run, found))).
			Put("logs", nestedValue(path+"/logs", logsOf(run, report, found))).
			Put("resource_events", nestedValue(path+"/events", eventRows))
		return nil
	}}
}

func startOf(run api.StoredRun) time.Time {
	// The bounds keep a length that a node has made up from overflowing, or from putting the start after the end.
	const longestSeconds = 365 * 24 * 60 * 60
	seconds := min(max(run.Seconds, 0), longestSeconds)
	return run.Finished.Add(-time.Duration(seconds * float64(time.Second)))
}

// statusOf returns a run's status in Puppet's terms. In Puppet, a run whose changes were all held back by noop is unchanged.
func statusOf(run api.StoredRun) value.String {
	counts := run.Counts
	if run.Status == events.StatusChanged && counts.Noop > 0 && counts.Noop == counts.Changed+counts.Refreshed {
		return value.String(events.StatusUnchanged)
	}
	return value.String(run.Status)
}

func cachedCatalogStatus(run api.StoredRun) value.String {
	switch {
	case !run.Cached:
		return "not_used"
	// Bunraku's agent names the setting. Puppet's agent gives no reason, but its run counts as failed if it fell back.
	case strings.HasPrefix(run.CachedBecause, "use_cached_catalog"), run.CachedBecause == "" && run.Status != events.StatusFailed:
		return "explicitly_requested"
	default:
		return "on_failure"
	}
}

// metricsOf returns the Puppet metrics that can be derived from a report.
func metricsOf(run api.StoredRun, found []event) value.Array {
	byStatus := map[string]int{}
	for _, e := range found {
		byStatus[e.status]++
	}
	var metrics value.Array
	add := func(category, name string, v value.Value) {
		metric := value.NewHash(3).
			Put("category", value.String(category)).
			Put("name", value.String(name)).
			Put("value", v)
		metrics = append(metrics, metric)
	}
	counts := run.Counts
	add("time", "total", value.Float(run.Seconds))
	add("resources", "total", value.Integer(counts.Total))
	add("resources", "changed", value.Integer(counts.Changed+counts.Refreshed-counts.Noop))
	add("resources", "out_of_sync", value.Integer(counts.Changed+counts.Refreshed+counts.Failed))
	add("resources", "failed", value.Integer(counts.Failed))
	add("resources", "skipped", value.Integer(counts.Skipped))
	add("changes", "total", value.Integer(byStatus[statusSuccess]))
	add("events", statusSuccess, value.Integer(byStatus[statusSuccess]))
	add("events", statusFailure, value.Integer(byStatus[statusFailure]))
	add("events", statusNoop, value.Integer(byStatus[statusNoop]))
	add("events", "total", value.Integer(len(found)-byStatus[statusSkipped]))
	return metrics
}

// logLine is one message of a run.
type logLine struct {
	time                   time.Time
	level, source, message string
	file                   string
	line                   int
}

// logsOf returns a run's messages by time. As in Puppet's reports, the messages of its events are among them.
func logsOf(run api.StoredRun, report events.Report, found []event) value.Array {
	var lines []logLine
	for _, logged := range report.Logs {
		line := logLine{time: cmp.Or(logged.Time, startOf(run)), level: logged.Level, message: logged.Text}
		if logged.Type != "" {
			line.source = logged.Type + "[" + logged.Title + "]"
		}
		lines = append(lines, line)
	}
	for _, e := range found {
		if e.status == statusSkipped {
			continue
		}
		line := logLine{
			time:    e.time,
			level:   "notice",
			source:  e.resource.Ref(),
			message: e.change.Message,
			file:    e.resource.File,
			line:    e.resource.Line,
		}
		if e.status == statusFailure {
			line.level = "err"
		}
		if e.change.Property != "" {
			line.source += "/" + e.change.Property
		}
		lines = append(lines, line)
	}
	if report.Error != nil {
		lines = append(lines, logLine{time: run.Finished, level: "err", message: report.Error.Message})
	}
	slices.SortStableFunc(lines, func(a, b logLine) int { return a.time.Compare(b.time) })
	logs := make(value.Array, len(lines))
	for i, line := range lines {
		logs[i] = value.NewHash(7).
			Put("time", timeValue(line.time)).
			Put("level", value.String(line.level)).
			Put("source", value.String(cmp.Or(line.source, "Bunraku"))).
			Put("message", value.String(line.message)).
			Put("tags", value.Strings(line.level)).
			Put("file", orUndef(value.String(line.file))).
			Put("line", orUndef(value.Integer(line.line)))
	}
	return logs
}
