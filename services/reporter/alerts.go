package reporter

import (
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
)

// alerts returns an alert for each rule that a run has broken.
func (s *Service) alerts(report events.Report) []events.Alert {
	var alerts []events.Alert
	if report.Status == events.StatusFailed {
		rule := events.RuleRunFailed
		if report.Halted {
			rule = events.RuleDriftHalted
		}
		alerts = append(alerts, events.Alert{Rule: rule, Message: bus.Clip(describeFailure(report))})
	}
	if changes := countChanges(report); s.maxChanges > 0 && changes > s.maxChanges {
		message := fmt.Sprintf("%d resources changed, and the limit is %d", changes, s.maxChanges)
		alerts = append(alerts, events.Alert{Rule: events.RuleTooManyChanges, Message: message})
	}
	return alerts
}

// countChanges counts what really changed, and so nothing under noop.
func countChanges(report events.Report) int {
	changes := 0
	for _, r := range report.Resources {
		if !r.Noop && (r.Outcome == events.OutcomeChanged || r.Outcome == events.OutcomeRefreshed) {
			changes++
		}
	}
	return changes
}

func describeFailure(report events.Report) string {
	if report.Error != nil {
		headline, _, _ := strings.Cut(report.Error.Message, "\n")
		return headline
	}
	for _, r := range report.Resources {
		if r.Outcome != events.OutcomeFailed {
			continue
		}
		if others := report.Counts.Failed - 1; others > 0 {
			return fmt.Sprintf("%s and %d more failed", r.Ref(), others)
		}
		return r.Ref() + " failed"
	}
	return "the run failed"
}
