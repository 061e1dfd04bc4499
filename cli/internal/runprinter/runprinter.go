// Package runprinter shows a run on this machine as it happens, a line for each event.
package runprinter

import (
	"fmt"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/terminal"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Printer writes failures and warnings to Err, and all else to Out.
type Printer struct {
	Out, Err terminal.Screen
	// Verbose adds messages of level info, what is skipped and why, and the output of slow commands.
	Verbose bool
	// Debug adds everything.
	Debug bool
}

// Observer returns the observer that prints.
func (p Printer) Observer() apply.Observer {
	observer := apply.Observer{
		Logged:   func(entry apply.LogEntry) { p.print(entry.Level, string(entry.Level), entry.Resource, entry.Message) },
		Finished: p.finished,
		Drifted:  p.drifted,
	}
	if p.shows(resource.Info) || p.Out.Size != nil {
		observer.Started = func(ref catalog.Ref) { p.print(resource.Notice, "running", ref.String(), "") }
	}
	if p.shows(resource.Info) {
		observer.Output = func(_ catalog.Ref, line string) { p.block(p.Out, line) }
	}
	return observer
}

func (p Printer) shows(level resource.Level) bool {
	return p.Debug || level != resource.Debug && (p.Verbose || level != resource.Info)
}

func (p Printer) drifted(drift apply.Drift) {
	level := resource.Warning
	if drift.Policy == apply.DriftCorrect {
		level = resource.Info // The change that corrects it has a line of its own.
	}
	for _, file := range drift.Files {
		message := "edited by hand"
		if file.Deleted {
			message = "deleted by hand"
		} else if file.BackedUp {
			message += "; the edit is in the bucket"
		}
		p.print(level, "drift", file.Path, message)
	}
}

func (p Printer) finished(status *apply.Status) {
	if status.Skipped == "" && len(status.Events) == 0 && !status.RefreshPending && !p.Debug {
		return
	}
	name, level := status.Ref().String(), status.LogLevel
	if level == "" {
		level = resource.Notice
	}
	for _, event := range status.Events {
		subject := strings.TrimSpace(name + " " + event.Property)
		switch {
		case event.Status == apply.EventFailure && status.File != "":
			p.print(resource.Err, "failed", fmt.Sprintf("%s (%s:%d)", subject, status.File, status.Line), event.Message)
		case event.Status == apply.EventFailure:
			p.print(resource.Err, "failed", subject, event.Message)
		case event.Status != apply.EventSuccess:
			p.print(level, string(event.Status), subject, event.Message)
		case event.Corrective:
			p.print(level, "corrected", subject, event.Message)
		default:
			p.print(level, "changed", subject, event.Message)
		}
		if p.shows(level) {
			p.block(p.Out, event.Diff)
		}
	}
	switch {
	case status.RefreshPending:
		p.print(level, "noop", name, "would be refreshed")
	case status.Blocked || status.Held:
		p.print(resource.Warning, "skipped", name, status.Skipped)
	case status.Skipped != "":
		p.print(resource.Info, "skipped", name, status.Skipped)
	case len(status.Events) == 0:
		p.print(resource.Debug, "unchanged", name, "")
	}
}

func (p Printer) print(level resource.Level, word, subject, message string) {
	if !p.shows(level) {
		return
	}
	screen, style := p.Err, terminal.Red
	switch level {
	case resource.Debug, resource.Info:
		screen, style = p.Out, terminal.Faint
	case resource.Notice:
		screen, style = p.Out, terminal.Cyan
	case resource.Warning:
		style = terminal.Yellow
	}
	line, below := subject, ""
	switch {
	case strings.Contains(message, "\n"):
		below = message
	case subject != "" && message != "":
		line += ": " + message
	default:
		line += message
	}
	fmt.Fprintln(screen.Out, screen.Paint(style, fmt.Sprintf("%-9s", word)), terminal.Escape(line))
	p.block(screen, below)
}

func (Printer) block(screen terminal.Screen, text string) {
	for _, line := range terminal.EscapeLines(text) {
		fmt.Fprintln(screen.Out, screen.Paint(terminal.Faint, "        |"), line)
	}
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
