// Package outcomes puts the results of resources, runs and jobs into words. The commands and the web console both use
// it, so that they count and name a result in the same way.
package outcomes

import (
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/events"
)

// OfResource names the outcome of a resource. A change that noop held back is never named as one that was made.
func OfResource(outcome events.Outcome, noop bool) string {
	switch {
	case noop && outcome == events.OutcomeChanged:
		return "would change"
	case noop && outcome == events.OutcomeRefreshed:
		return "would refresh"
	default:
		return string(outcome)
	}
}

// ChangedNothing reports whether noop held back all of a run's changes: by the run's setting, or by each resource's own.
func ChangedNothing(c events.Counts, isNoopRun bool) bool {
	return isNoopRun || (c.Noop > 0 && c.Noop == c.Changed+c.Refreshed)
}

// Tally lists the counts that are not zero, apart from unchanged resources.
func Tally(c events.Counts, isNoopRun bool) string {
	var parts []string
	add := func(n int, what string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, what))
		}
	}
	noop := ChangedNothing(c, isNoopRun)
	add(c.Changed, OfResource(events.OutcomeChanged, noop))
	add(c.Refreshed, OfResource(events.OutcomeRefreshed, noop))
	if !noop {
		add(c.Noop, "of them held back by noop")
	}
	add(c.Failed, "failed")
	add(c.Skipped, "skipped")
	if len(parts) == 0 {
		return "no changes"
	}
	return strings.Join(parts, ", ")
}

// OfRun says in one line what a run did, or why it could not start or go on.
func OfRun(run events.RunFinished) string {
	if run.Error != nil {
		headline, _, _ := strings.Cut(run.Error.Message, "\n")
		return headline
	}
	return Tally(run.Counts, run.Noop)
}
