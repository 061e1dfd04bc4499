package jobwatch

import (
	"fmt"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/fleet/outcomes"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

// maxNames is how many nodes are named in a state that needs nobody's attention.
const maxNames = 8

// These are the exit statuses of a job that has not wholly succeeded.
const (
	exitIncomplete = 3
	exitFailed     = 4
)

// ExitStatus is 0 if every node ran and none failed, 4 if any failed, and otherwise 3.
func ExitStatus(job events.Job) int {
	switch {
	case len(job.Nodes[events.NodeFailed]) > 0:
		return exitFailed
	case job.State == events.JobSucceeded:
		return 0
	default:
		return exitIncomplete
	}
}

// Summarise prints how a job stands, and which nodes are in each state.
func Summarise(screen terminal.Screen, job events.Job) {
	headline := "Job " + job.JobID + ": " + string(job.State)
	style := terminal.Yellow
	if job.State == events.JobRunning {
		headline = "Job " + job.JobID + ": still open"
	}
	if job.Reason != "" {
		headline += " (" + job.Reason + ")"
	}
	switch ExitStatus(job) {
	case 0:
		style = terminal.Green
	case exitFailed:
		style = terminal.Red
	}
	fmt.Fprintf(screen.Out, "\n%s\n", screen.Paint(style, terminal.Escape(headline)))
	for _, group := range outcomes.OfJob(job) {
		names := strings.Join(group.Nodes, ", ")
		if !group.NeedsAttention && len(group.Nodes) > maxNames {
			first := strings.Join(group.Nodes[:maxNames], ", ")
			names = fmt.Sprintf("%s and %d more", first, len(group.Nodes)-maxNames)
		}
		fmt.Fprintf(screen.Out, "%7d %-14s  %s\n", len(group.Nodes), group.Label, terminal.Escape(names))
	}
	if job.State == events.JobRunning {
		if len(job.Nodes[events.NodeWaiting]) > 0 {
			fmt.Fprintf(screen.Out, "Nodes that have not answered yet may begin until %s.\n", job.Expires.Local().Format(time.DateTime))
		}
		fmt.Fprintf(screen.Out, "  bunraku run --follow %s\n  bunraku run --cancel %[1]s\n", job.JobID)
	}
}
