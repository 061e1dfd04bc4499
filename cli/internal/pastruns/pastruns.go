// Package pastruns prints the answers of `bunraku reports`. Text from a node is escaped.
package pastruns

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/fleet/outcomes"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

// maxCell keeps one long message from widening a table.
const maxCell = 120

// Rows counts the rows of an answer that has a limit.
func Rows[Reply any](reply Reply) int {
	switch rows := any(reply).(type) {
	case []api.PastRun:
		return len(rows)
	case []api.PastChange:
		return len(rows)
	default:
		return 0
	}
}

func table[Row any](out io.Writer, heading string, rows []Row, cells func(Row) []string) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, heading)
	for _, row := range rows {
		line := cells(row)
		for i, cell := range line {
			escaped := terminal.Escape(bus.ClipTo(cell, maxCell))
			line[i] = strings.ReplaceAll(escaped, "\t", " ")
		}
		fmt.Fprintln(w, strings.Join(line, "\t"))
	}
	return w.Flush()
}

func when(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.Local().Format(time.DateTime)
}

// PrintRuns prints a line for each run.
func PrintRuns(out io.Writer, runs []api.PastRun) error {
	return table(out, "FINISHED\tNODE\tRUN\tENVIRONMENT\tSTATUS\tRESOURCES", runs, func(r api.PastRun) []string {
		status := string(r.Status)
		resources := outcomes.OfRun(r.RunFinished)
		if r.Error == nil {
			resources += fmt.Sprintf(", of %d", r.Counts.Total)
		}
		if r.Noop {
			status += " (noop)"
		}
		if r.Cached {
			status += " (cached)"
		}
		return []string{when(r.Finished), r.Node, r.RunID, r.Environment, status, resources}
	})
}

// PrintChanges prints a line for each resource.
func PrintChanges(out io.Writer, changes []api.PastChange) error {
	return table(out, "FINISHED\tNODE\tRUN\tRESOURCE\tWHAT", changes, func(c api.PastChange) []string {
		var what []string
		for _, change := range c.Resource.Changes {
			what = append(what, change.Property+": "+change.Message)
			if change.Corrective {
				what[len(what)-1] += " (corrective)"
			}
		}
		if c.Resource.Message != "" {
			what = append(what, c.Resource.Message)
		}
		if c.Resource.Noop {
			what = append([]string{"not made"}, what...)
		}
		return []string{when(c.Finished), c.Node, fmt.Sprintf("%.8s", c.RunID), c.Resource.Ref(), strings.Join(what, "; ")}
	})
}

// PrintQuiet prints a line for each node.
func PrintQuiet(out io.Writer, nodes []api.QuietNode) error {
	return table(out, "NODE\tLAST RUN\tLAST NOOP RUN", nodes, func(n api.QuietNode) []string {
		return []string{n.Node, when(n.LastRun), when(n.LastNoopRun)}
	})
}

// PrintReport prints a report as a watcher saw its run.
func PrintReport(out io.Writer, report events.Report) error {
	screen := terminal.Detect(out)
	// A screen with no size gets no progress bars.
	screen.Size = nil
	view := terminal.NewView(screen)
	fmt.Fprintf(out, "Run %s of %s, at %s\n", terminal.Escape(report.RunID), report.Node, when(report.Started))
	at := report.Started
	show := func(t events.Type, payload any) {
		if e, err := events.New(t, "", payload); err == nil {
			e.Node = report.Node
			e.Time = at
			// Close returns any error of this.
			_ = view.Show(e)
		}
	}
	show(events.TypeRunStarted, events.RunStarted{Environment: report.Environment, Noop: report.Noop, Total: report.Counts.Total})
	for _, r := range report.Resources {
		at = at.Add(time.Duration(r.Seconds * float64(time.Second)))
		show(r.Outcome.EventType(), r)
	}
	for _, line := range report.Logs {
		show(events.TypeResourceOutput, line)
	}
	at = report.Started.Add(time.Duration(report.Seconds * float64(time.Second)))
	show(events.TypeRunFinished, report.RunFinished)
	return view.Close()
}
