package runevents

import (
	"cmp"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Applied turns a report back into an [apply.Report], to be written in Puppet's format.
func Applied(r events.Report) *apply.Report {
	applied := &apply.Report{
		Node:            r.Node,
		TransactionUUID: r.RunID,
		Environment:     r.Environment,
		Noop:            r.Noop,
		CatalogVersion:  r.CatalogVersion,
		CatalogUUID:     r.CatalogUUID,
		Started:         r.Started,
		Duration:        duration(r.Seconds),
	}
	if r.Error != nil {
		applied.Error = r.Error.Message
	}
	at := r.Started
	listedUnchanged := 0
	for _, result := range r.Resources {
		if result.Outcome == events.OutcomeUnchanged {
			listedUnchanged++
		}
		status := untranslate(result)
		status.Tags = r.TagsOf(result)
		// Earlier releases gave most resources no time. Such a resource began when the one before it ended.
		status.Started = cmp.Or(r.StartOf(result), at)
		at = status.Started.Add(status.Duration)
		applied.Resources = append(applied.Resources, status)
	}
	applied.Unlisted = max(r.Counts.Unchanged-listedUnchanged, 0)
	for _, line := range r.Logs {
		entry := apply.LogEntry{Time: cmp.Or(line.Time, r.Started), Level: resource.Level(line.Level), Message: line.Text}
		if line.Type != "" {
			entry.Resource = line.Type + "[" + line.Title + "]"
		}
		applied.Logs = append(applied.Logs, entry)
	}
	return applied
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// untranslate undoes [translate], as far as the payload allows.
func untranslate(r events.Resource) *apply.Status {
	status := &apply.Status{
		Type:       r.Type,
		Title:      r.Title,
		File:       r.File,
		Line:       r.Line,
		Containers: r.Containers,
		Duration:   duration(r.Seconds),
	}
	failureShown := false
	for _, c := range r.Changes {
		failureShown = failureShown || c.Status == events.ChangeFailure
		status.Events = append(status.Events, apply.Event{
			Property:   c.Property,
			Status:     apply.EventStatus(c.Status),
			Previous:   c.From,
			Desired:    c.To,
			Message:    c.Message,
			Diff:       c.Diff,
			Corrective: c.Corrective,
		})
	}
	switch {
	case r.Outcome == events.OutcomeSkipped:
		status.Skipped = r.Message
	case r.Outcome == events.OutcomeFailed && !failureShown:
		status.Events = append(status.Events, apply.Event{Status: apply.EventFailure, Message: r.Message})
	case r.Refreshed && r.Noop:
		status.RefreshPending = true
	case r.Refreshed:
		status.Events = append(status.Events, apply.Event{Refresh: true, Status: apply.EventSuccess, Message: r.Message})
	}
	return status
}
