// Package runevents is the one translation of a run, as package apply reports it,
// into numbered CloudEvents and a report. The agent sends them to the bus, and
// `bunraku apply --events` writes the same ones to a file.
package runevents

import (
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Run makes the events of one run. It is not safe for concurrent use.
type Run struct {
	// ChangesOnly sends no event for an unchanged resource. The sequence numbers still have no gaps, and the report still lists the
	// resource.
	ChangesOnly bool
	// ExcludeUnchanged leaves unchanged resources out of the report, which still counts them.
	ExcludeUnchanged bool

	report   events.Report
	tagSets  tagSets
	sequence uint64
	emit     func(events.Event)
}

// Begin starts a new run at the present time, whose events go to emit. The job's ID may be empty.
func Begin(node, jobID string, noop bool, emit func(events.Event)) *Run {
	r := &Run{emit: emit, report: events.Report{Node: node, RunID: uuid.NewString(), JobID: jobID, Started: time.Now()}}
	r.report.Noop = noop
	return r
}

// ID returns the run's ID.
func (r *Run) ID() string { return r.report.RunID }

// SetEnvironment names the environment that the run's catalog comes from.
func (r *Run) SetEnvironment(name string) { r.report.Environment = name }

// SetCached says that the run's catalog is one that the node kept from an earlier run, and why.
func (r *Run) SetCached(because string) {
	headline, _, _ := strings.Cut(because, "\n")
	r.report.Cached = true
	r.report.CachedBecause = bus.Clip(headline)
}

// SetHeld says that the run has no new catalog, since a job keeps its code from the node.
func (r *Run) SetHeld(by *events.HeldBy) { r.report.Held = by }

// Observer returns the observer to apply the run's catalog with. It passes everything on to another.
func (r *Run) Observer(other apply.Observer) apply.Observer {
	return apply.Observer{
		Planned:  callBoth(r.planned, other.Planned),
		Drifted:  callBoth(r.drifted, other.Drifted),
		Started:  callBoth(r.started, other.Started),
		Logged:   callBoth(r.logged, other.Logged),
		Finished: callBoth(r.finished, other.Finished),
		Output:   other.Output,
		SharedOutput: func(ref catalog.Ref, line string) {
			r.output(ref, line)
			if other.SharedOutput != nil {
				other.SharedOutput(ref, line)
			}
		},
	}
}

func callBoth[T any](first, second func(T)) func(T) {
	return func(v T) {
		first(v)
		if second != nil {
			second(v)
		}
	}
}

// Abandoned returns the last event and the report of a run whose process died. How many events
// the run had sent is not known, so this one has no number.
func Abandoned(report events.Report, reason string) (events.Event, events.Report) {
	report.Status = events.StatusFailed
	report.Error = &events.Problem{Message: reason}
	run := &Run{report: report}
	return run.event(events.TypeRunFinished, catalog.Ref{}, report.RunFinished), report
}

// Finish sends the last event and returns the report. The problem, if not nil, is the error that kept the run from starting
// or from going on.
func (r *Run) Finish(problem *events.Problem) events.Report {
	return r.finishAfter(time.Since(r.report.Started), problem)
}

func (r *Run) finishAfter(took time.Duration, problem *events.Problem) events.Report {
	result := &r.report.RunFinished
	result.Error = problem
	result.Seconds = took.Seconds()
	switch counts := result.Counts; {
	case problem != nil || counts.Failed > 0:
		result.Status = events.StatusFailed
		// A change that noop held back counts only if the whole run was noop.
	case counts.Changed+counts.Refreshed > counts.Noop, result.Noop && counts.Noop > 0:
		result.Status = events.StatusChanged
	default:
		result.Status = events.StatusUnchanged
	}
	r.send(r.event(events.TypeRunFinished, catalog.Ref{}, *result))
	r.report.Started = r.report.Started.UTC()
	r.report.TagSets = r.tagSets.lists
	return r.report
}

func (r *Run) planned(plan apply.Plan) {
	r.report.CatalogVersion = bus.Clip(plan.CatalogVersion)
	r.report.CatalogUUID = plan.CatalogUUID
	started := events.RunStarted{
		Environment: r.report.Environment,
		Noop:        r.report.Noop,
		Cached:      r.report.Cached,
		Total:       plan.Total,
		Types:       map[string]int{},
	}
	for _, t := range plan.Types {
		started.Types[t.Type] = t.Count
	}
	r.send(r.event(events.TypeRunStarted, catalog.Ref{}, started))
}

func (r *Run) started(ref catalog.Ref) {
	ref = clipRef(ref)
	r.send(r.event(events.TypeResourceStarted, ref, events.ResourceStarted{Type: ref.Type, Title: ref.Title}))
}

func (r *Run) output(ref catalog.Ref, line string) { r.sendOutput(ref, events.LevelOutput, line) }

func (r *Run) logged(entry apply.LogEntry) {
	if entry.Level == resource.Debug {
		return
	}
	ref, _ := catalog.ParseRef(entry.Resource)
	line := events.ResourceOutput{
		Type:  ref.Type,
		Title: ref.Title,
		Level: string(entry.Level),
		Text:  entry.Message,
		Time:  entry.Time.UTC(),
	}
	r.report.Logs = append(r.report.Logs, line)
	if entry.Level != resource.Info {
		r.sendOutput(ref, string(entry.Level), entry.Message)
	}
}

// sendOutput sends a line of a resource's output or log as an event.
func (r *Run) sendOutput(ref catalog.Ref, level, text string) {
	ref = clipRef(ref)
	r.send(r.event(events.TypeResourceOutput, ref, events.ResourceOutput{
		Type:  ref.Type,
		Title: ref.Title,
		Level: level,
		Text:  bus.Clip(text),
	}))
}

func (r *Run) finished(status *apply.Status) {
	result := translate(status)
	// An audit reports its finding as a change on a resource that counts as unchanged. Such a resource must stay in the report.
	if !r.ExcludeUnchanged || result.Outcome != events.OutcomeUnchanged || len(result.Changes) > 0 {
		r.report.Resources = append(r.report.Resources, r.withTagsAndTime(result, status))
	}
	r.report.Counts.Add(result)
	if r.ChangesOnly && result.Outcome == events.OutcomeUnchanged {
		return
	}
	ref := clipRef(status.Ref())
	e := r.event(result.Outcome.EventType(), ref, result)
	// An event that is too large is truncated ever harder until it fits.
	for limit := maxData / 4; len(e.Data) > maxData; limit /= 2 {
		e = r.event(e.Type, ref, truncate(result, limit))
	}
	r.send(e)
}

func (r *Run) event(t events.Type, ref catalog.Ref, payload any) events.Event {
	// The payloads hold only text, finite numbers and flags, which always encode.
	e, _ := events.New(t, events.NodeSource(r.report.Node), payload)
	e.Node = r.report.Node
	e.RunID = r.report.RunID
	e.JobID = r.report.JobID
	if ref.Type != "" {
		e.Subject = ref.String()
	}
	return e
}

func (r *Run) send(e events.Event) {
	r.sequence++
	e.Sequence = r.sequence
	r.emit(e)
}
