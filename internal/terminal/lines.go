package terminal

import (
	"fmt"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/fleet/outcomes"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// describe returns the entry for a payload, if the payload is worth a line. An unchanged resource only moves the bar, and a
// failed compile shows when its run finishes.
func describe(payload any) (entry, bool) {
	switch p := payload.(type) {
	case events.RunRequest:
		return entry{style: Faint, label: "requested", headline: either(p.Noop, "a noop run", "a run")}, true
	case events.JobAccepted:
		e := entry{style: Bold, label: "job", headline: fmt.Sprintf("%s on %s, by %s", p.JobID, count(len(p.Nodes), "node"), p.RequestedBy)}
		if len(p.Canaries) > 0 {
			e.details = []string{"first: " + strings.Join(p.Canaries, ", ")}
		}
		return e, true
	case events.Pause:
		return entry{style: Yellow, headline: "by " + p.By + ": " + p.Reason}, true
	case events.DeadLetter:
		return entry{style: Red, label: "dead letter", headline: p.ID + " for the action " + p.Action + ": " + p.Error}, true
	case events.JobRefused:
		return entry{style: Yellow, label: "refused", headline: "a run request: " + p.Reason}, true
	case events.Job:
		return entry{style: Bold, label: "job", headline: p.JobID + " " + string(p.State), details: []string{p.Reason}}, true
	case events.RunStarted:
		plan := count(p.Total, "resource") + " from " + p.Environment + either(p.Noop, " (noop)", "")
		return entry{style: Bold, label: "started", headline: plan}, true
	case events.ResourceStarted:
		return describeSlowResource(p.Type + "[" + p.Title + "]"), true
	case events.ResourceOutput:
		return describeOutput(p), true
	case events.Resource:
		return describeResource(p), p.Outcome != events.OutcomeUnchanged
	case events.FileStored:
		return entry{style: Faint, label: "backed up", headline: fmt.Sprintf("%s as %.12s", p.Path, p.SHA256)}, true
	case events.DriftDetected:
		return describeDrift(p), true
	case events.RunHalted:
		return entry{style: Red, label: "halted", headline: "by " + count(p.Total, "hand edit")}, true
	case events.RunFinished:
		return describeResult(p), true
	case events.ExportsChanged:
		headline := fmt.Sprintf("%s: %d exported, %d before", p.Reason, p.Count, p.PreviousCount)
		return entry{style: Faint, label: "exports", headline: headline}, true
	case events.HeldBy:
		return entry{style: Yellow, label: "held", headline: p.Explain()}, true
	case events.Hold:
		headline := fmt.Sprintf("the job %s holds %s: %s", p.JobID, count(p.Count, "node"), p.Reason)
		return entry{style: Yellow, label: "hold", headline: headline}, true
	case events.StoreDamage:
		return entry{style: Yellow, label: "stores", headline: count(len(p.Stores), "damaged store")}, true
	case events.Machine:
		return describeMachine(p), true
	case events.Duplicate:
		return entry{style: Yellow, label: "duplicate", headline: p.Evidence}, true
	case events.Alert:
		return entry{style: Red, label: "alert", headline: p.Rule + ": " + p.Message}, true
	case events.AlertCleared:
		return entry{style: Green, label: "cleared", headline: p.Rule + ": " + p.Reason}, true
	default:
		return entry{}, false
	}
}

// describeMachine says which machine an event is about. The view adds the step, which is in the event's type.
func describeMachine(p events.Machine) entry {
	which := p.Hardware.MAC
	if which == "" {
		which = either(p.Instance == "", "", p.Instance+" ") + "in " + p.Place
	}
	return entry{style: Bold, headline: which, details: []string{p.Reason}}
}

func describeSlowResource(ref string) entry {
	return entry{style: Faint, label: "applying", headline: ref}
}

func describeDrift(p events.DriftDetected) entry {
	e := entry{style: Yellow, label: "drift", headline: count(p.Total, "file") + " changed by hand; the policy is " + p.Policy}
	for _, file := range p.Files {
		line := file.Path
		if file.Deleted {
			line += " (deleted)"
		} else if file.BackedUp {
			line += " (the edit is in the bucket)"
		}
		e.details = append(e.details, line)
	}
	return e
}

func describeOutput(p events.ResourceOutput) entry {
	subject := either(p.Type == "", "", p.Type+"["+p.Title+"]")
	return messageEntry(levelStyle(resource.Level(p.Level)), p.Level, subject, p.Text)
}

// levelStyle returns the style for one of Puppet's log levels, or for a command's output.
func levelStyle(level resource.Level) Style {
	switch level {
	case resource.Notice:
		return Cyan
	case resource.Warning:
		return Yellow
	case resource.Err, "alert", "emerg", "crit":
		return Red
	}
	return Faint
}

func describeResource(r events.Resource) entry {
	e := entry{style: Green, label: string(r.Outcome), headline: r.Ref()}
	switch {
	case r.Outcome == events.OutcomeFailed:
		e.style = Red
		e.headline = withLocation(e.headline, r.File, r.Line)
	case r.Outcome == events.OutcomeSkipped:
		e.style = Yellow
	case r.Outcome == events.OutcomeUnchanged:
		e.style = Faint
	case r.Noop:
		e.style = Cyan
		e.label = outcomes.OfResource(r.Outcome, r.Noop)
	}
	for _, change := range r.Changes {
		e.details = append(e.details, change.Property+": "+change.Message, change.Diff)
	}
	if r.Message != e.label {
		e.details = append(e.details, r.Message)
	}
	return e
}

func describeResult(p events.RunFinished) entry {
	took := time.Duration(p.Seconds * float64(time.Second)).Round(time.Millisecond)
	e := entry{style: Bold, label: "finished"}
	e.headline = fmt.Sprintf("%s in %s: %s", count(p.Counts.Total, "resource"), took, outcomes.Tally(p.Counts, p.Noop))
	if p.Cached {
		e.style = Yellow
		e.headline += ", on the cached catalog"
	}
	if p.Status == events.StatusFailed {
		e.style = Red
		e.label = "run failed"
	}
	if p.Error != nil {
		e.details = []string{p.Error.Message}
		if p.Counts.Total == 0 {
			e.headline = "nothing was applied"
		}
	}
	return e
}

// render returns the lines of an entry. Each names its node, so that no text
// from one node can pass for a line about another.
func (v *View) render(e events.Event, what entry) string {
	const labelWidth = len("would refresh")
	node := Escape(either(e.Node == "", events.Fleet, e.Node))
	clock := e.Time.In(v.zone).Format(time.TimeOnly)
	prefix := v.screen.Paint(Faint, clock) + " " + pad(node, v.nameWidth) + "  "
	fleetLayout := layout{prefix: prefix, labelWidth: labelWidth, detailMargin: pad("", labelWidth) + "   "}
	return fleetLayout.format(v.screen, what)
}

// count returns a number with its noun, as "1 node" or "2 nodes".
func count(n int, noun string) string {
	return fmt.Sprintf("%d %s%s", n, noun, either(n == 1, "", "s"))
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
