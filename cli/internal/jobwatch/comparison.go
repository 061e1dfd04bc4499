package jobwatch

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

const (
	// firstPoll is the first wait for a comparison. It is shorter than pollInterval, since a small fleet is compared almost at once.
	firstPoll = 20 * time.Millisecond
	// progressInterval is how often a long comparison says how far it has come.
	progressInterval = 5 * time.Second
)

// awaitComparison returns once a job's changed nodes have been found, or at once for any other job.
func (w Watch) awaitComparison(ctx context.Context, id string) (job events.Job, err error) {
	lastShown := time.Now()
	for wait := firstPoll; ; wait = min(wait*3/2, pollInterval) {
		latest, err := w.Client.Job(ctx, id)
		if err != nil || latest.Comparison == nil {
			return latest, err
		}
		job = latest
		if job.Comparison.Done || time.Since(lastShown) >= progressInterval {
			w.Say(describeComparison(*job.Comparison))
			lastShown = time.Now()
		}
		if job.Comparison.Done {
			return job, nil
		}
		select {
		case <-ctx.Done():
			return job, ctx.Err()
		case <-time.After(wait):
		}
	}
}

func describeComparison(c events.Comparison) string {
	compared := c.Same + c.Differ + c.Failing + c.Unknown
	if !c.Done {
		return fmt.Sprintf("Compared %d of %d nodes so far.", compared, c.Nodes)
	}
	lines := []string{fmt.Sprintf("%d of %d nodes differ.", c.Differ, c.Nodes)}
	for _, also := range []struct {
		count int
		names []string
		why   string
	}{
		{c.Failing, c.FailingNodes, "failed to compile"},
		{c.Unknown, c.UnknownNodes, "cannot be shown to have their catalog"},
		{c.Nodes - compared, nil, "had not been compared when the job ended"},
	} {
		names := terminal.Escape(strings.Join(also.names, ", "))
		if len(also.names) < also.count {
			names += fmt.Sprintf(" and %d more", also.count-len(also.names))
		}
		if len(also.names) > 0 {
			lines = append(lines, fmt.Sprintf("Also run, since they %s: %s", also.why, names))
		} else if also.count > 0 {
			lines = append(lines, fmt.Sprintf("%d %s.", also.count, also.why))
		}
	}
	return strings.Join(lines, "\n")
}
