package terminal

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Printer shows a run on this machine as it happens. It writes failures and warnings to Err, and all else to Out.
//
// It follows the run itself and not its events, since events leave out the details that must stay on the node: debug
// messages, the output of commands, and the diffs of private files.
type Printer struct {
	Out, Err Screen
	// Verbose adds messages of level info, the skipped resources with their reasons, and the output of slow commands.
	Verbose bool
	// Debug adds everything.
	Debug bool
}

// Observer returns the observer that prints.
func (p Printer) Observer() apply.Observer {
	observer := apply.Observer{Logged: p.logged, Finished: p.finished, Drifted: p.drifted}
	isTerminal := p.Out.Size != nil
	if p.shows(resource.Info) || isTerminal {
		observer.Started = func(ref catalog.Ref) { p.print(resource.Notice, describeSlowResource(ref.String())) }
	}
	if p.shows(resource.Info) {
		observer.Output = func(_ catalog.Ref, line string) { p.printDetails(line) }
	}
	return observer
}

func (p Printer) shows(level resource.Level) bool {
	switch level {
	case resource.Debug:
		return p.Debug
	case resource.Info:
		return p.Debug || p.Verbose
	}
	return true
}

func (p Printer) logged(logged apply.LogEntry) {
	p.printMessage(logged.Level, string(logged.Level), logged.Resource, logged.Message)
}

func (p Printer) drifted(drift apply.Drift) {
	level := resource.Warning
	if drift.Policy == apply.DriftCorrect {
		// The change that corrects the edit has a line of its own.
		level = resource.Info
	}
	detected := events.DriftDetected{Policy: drift.Policy.String(), Total: len(drift.Files)}
	for _, file := range drift.Files {
		detected.Files = append(detected.Files, events.DriftedFile(file))
	}
	p.print(level, describeDrift(detected))
}

// finished gives each change of a resource a line that is complete in itself, so that a log can be searched with grep.
func (p Printer) finished(status *apply.Status) {
	// Most resources are unchanged, and this spares them the formatting.
	if status.Skipped == "" && len(status.Events) == 0 && !status.RefreshPending && !p.Debug {
		return
	}
	name := status.Ref().String()
	level := cmp.Or(status.LogLevel, resource.Notice)
	for _, event := range status.Events {
		subject := strings.TrimSpace(name + " " + event.Property)
		switch {
		case event.Status == apply.EventFailure:
			p.printMessage(resource.Err, "failed", withLocation(subject, status.File, status.Line), event.Message)
		case event.Status != apply.EventSuccess:
			p.printMessage(level, string(event.Status), subject, event.Message)
		case event.Corrective:
			p.printMessage(level, "corrected", subject, event.Message)
		default:
			p.printMessage(level, "changed", subject, event.Message)
		}
		if p.shows(level) {
			p.printDetails(event.Diff)
		}
	}
	switch {
	case status.RefreshPending:
		p.printMessage(level, "noop", name, "would be refreshed")
	case status.Blocked || status.Held:
		p.printMessage(resource.Warning, "skipped", name, status.Skipped)
	case status.Skipped != "":
		p.printMessage(resource.Info, "skipped", name, status.Skipped)
	case len(status.Events) == 0:
		p.printMessage(resource.Debug, "unchanged", name, "")
	}
}

func (p Printer) printMessage(level resource.Level, label, subject, message string) {
	p.print(level, messageEntry(levelStyle(level), label, subject, message))
}

func (p Printer) print(level resource.Level, e entry) {
	if !p.shows(level) {
		return
	}
	screen := p.Err
	if level == resource.Debug || level == resource.Info || level == resource.Notice {
		screen = p.Out
	}
	fmt.Fprint(screen.Out, localLayout(screen).format(screen, e))
}

// printDetails adds text below the last entry.
func (p Printer) printDetails(text string) {
	fmt.Fprint(p.Out.Out, localLayout(p.Out).formatDetails(text))
}

// localLayout has no time and no node, since a local run has only one node and is read as it happens.
func localLayout(screen Screen) layout {
	return layout{labelWidth: len("corrected"), detailMargin: screen.Paint(Faint, "        |") + " "}
}

// Summarise prints the last line of a run.
func (p Printer) Summarise(report *apply.Report) {
	outcomes := map[apply.Outcome]int{}
	for _, status := range report.Resources {
		outcomes[status.Outcome()]++
	}
	var parts []string
	for _, outcome := range []apply.Outcome{apply.Failed, apply.Changed, apply.Refreshed, apply.Pending, apply.Skipped, apply.Unchanged} {
		if outcomes[outcome] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", outcomes[outcome], outcome))
		}
	}
	if parts == nil {
		parts = []string{"no resources"}
	}
	fmt.Fprintf(p.Out.Out, "Finished in %v: %s\n", report.Duration.Round(time.Millisecond), strings.Join(parts, ", "))
}
