package pql

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// The statuses of an event in PuppetDB.
const (
	statusSuccess = "success"
	statusFailure = "failure"
	statusNoop    = "noop"
	statusSkipped = "skipped"
)

// event is one thing that a run did, or did not do, to a resource.
type event struct {
	resource     *events.Resource
	status, name string
	time         time.Time
	// change has only a message if the event is about the resource as a whole.
	change events.Change
}

// mayHaveEvents tells from a run's counts whether its report is worth reading. status is empty to ask about events of any status.
func mayHaveEvents(run api.StoredRun, status string) bool {
	counts := run.Counts
	switch status {
	case statusFailure:
		return counts.Failed > 0
	case statusSkipped:
		return counts.Skipped > 0
	default:
		return counts.Changed+counts.Refreshed+counts.Failed+counts.Skipped > 0
	}
}

// eachEventRow visits the events of a run. isLatest is nil if the rows are not to have that field.
func eachEventRow(ctx context.Context, history History, run api.StoredRun, isLatest value.Value, visit visitor) error {
	report, err := history.ReadReport(ctx, run.Key())
	if err != nil {
		return err
	}
	for _, e := range eventsOf(run, report) {
		fields := newFields(run.Node).
			Put("environment", value.String(run.Environment)).
			Put("report", value.String(run.RunID)).
			Put("configuration_version", value.String(report.CatalogVersion)).
			Put("run_start_time", timeValue(startOf(run))).
			Put("run_end_time", timeValue(run.Finished)).
			Put("report_receive_time", timeValue(run.Stored))
		e.putFields(fields)
		if isLatest != nil {
			fields.Put(isLatestField, isLatest)
		}
		if err := visit(row{fields: fields}); err != nil {
			return err
		}
	}
	return nil
}

// eventsOf lists the events of a report, in the order in which they happened.
func eventsOf(run api.StoredRun, report events.Report) (found []event) {
	for i := range report.Resources {
		r := &report.Resources[i]
		at := cmp.Or(report.StartOf(*r), startOf(run))
		// A node's clock may be ahead, and [earliestTime] relies on no time being after the report was stored.
		if at.After(run.Finished) {
			at = run.Finished
		}
		hasFailure := false
		for _, change := range r.Changes {
			if change.Status == events.ChangeAudit {
				continue
			}
			hasFailure = hasFailure || change.Status == events.ChangeFailure
			name := change.Property + "_changed"
			found = append(found, event{resource: r, status: string(change.Status), name: name, time: at, change: change})
		}
		whole := event{resource: r, time: at, change: events.Change{Message: r.Message}}
		switch {
		case r.Outcome == events.OutcomeSkipped:
			whole.status = statusSkipped
			whole.change.Message = ""
		case r.Outcome == events.OutcomeFailed && !hasFailure:
			whole.status = statusFailure
			whole.name = "resource_error"
		case r.Refreshed && r.Noop:
			whole.status = statusNoop
			whole.name = "refresh"
		case r.Refreshed:
			whole.status = statusSuccess
			whole.name = "refresh"
		default:
			continue
		}
		found = append(found, whole)
	}
	return found
}

func (e event) putFields(fields *value.Hash) {
	// Puppet writes a class in a containment path by its bare name.
	var path []string
	var class string
	for _, container := range e.resource.Containers {
		if name, isClass := strings.CutPrefix(container, "Class["); isClass {
			class = value.Capitalize(strings.TrimSuffix(name, "]"))
			container = class
		}
		path = append(path, container)
	}
	path = append(path, e.resource.Ref())
	fields.Put("timestamp", timeValue(e.time)).
		Put("resource_type", value.String(e.resource.Type)).
		Put("resource_title", value.String(e.resource.Title)).
		Put("file", orUndef(value.String(e.resource.File))).
		Put("line", orUndef(value.Integer(e.resource.Line))).
		Put("containment_path", value.Strings(path...)).
		Put("containing_class", orUndef(value.String(class))).
		Put("status", value.String(e.status)).
		Put("property", orUndef(value.String(e.change.Property))).
		Put("name", orUndef(value.String(e.name))).
		Put("old_value", orUndef(value.String(e.change.From))).
		Put("new_value", orUndef(value.String(e.change.To))).
		Put("message", orUndef(value.String(e.change.Message))).
		Put("corrective_change", value.Boolean(e.change.Corrective))
}
