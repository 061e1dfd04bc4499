package runevents

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Shrink returns a report that takes at most limit bytes as JSON, unless its summary alone is larger. It first drops unchanged
// resources, then shortens long texts, and drops failures last. The counts are kept, and a line in the log says what is
// missing.
func Shrink(report events.Report, limit int) events.Report {
	if fits(report, limit) {
		return report
	}
	report.Error = bus.ClipProblem(report.Error)
	isUnchanged := func(r events.Resource) bool { return r.Outcome == events.OutcomeUnchanged }
	resources := slices.DeleteFunc(slices.Clone(report.Resources), isUnchanged)
	logs := slices.Clone(report.Logs)
	for clipped := false; ; clipped = true {
		note := fmt.Sprintf("this report was too large, and is cut down to %d of its %d resources", len(resources), report.Counts.Total)
		smaller := withResources(report, resources)
		smaller.Logs = append(slices.Clip(logs), events.ResourceOutput{Level: string(resource.Warning), Text: note})
		switch {
		case fits(smaller, limit) || len(resources)+len(logs) == 0:
			return smaller
		case clipped:
			resources = halfPreferringFailures(resources)
			logs = logs[:len(logs)/2]
		default:
			clipTexts(resources, logs)
		}
	}
}

func fits(report events.Report, limit int) bool {
	data, err := json.Marshal(report)
	return err == nil && len(data) <= limit
}

func clipTexts(resources []events.Resource, logs []events.ResourceOutput) {
	for i, r := range resources {
		resources[i] = truncate(r, maxName)
	}
	for i := range logs {
		logs[i].Title = bus.ClipTo(logs[i].Title, maxName)
		logs[i].Text = bus.ClipTo(logs[i].Text, maxName)
	}
}

// halfPreferringFailures keeps half of the resources, in their order, and prefers those that failed.
func halfPreferringFailures(resources []events.Resource) []events.Resource {
	room := len(resources) / 2
	roomForOthers := room
	for _, r := range resources {
		if r.Outcome == events.OutcomeFailed {
			roomForOthers--
		}
	}
	var kept []events.Resource
	for _, r := range resources {
		if r.Outcome != events.OutcomeFailed {
			roomForOthers--
			if roomForOthers < 0 {
				continue
			}
		}
		if len(kept) < room {
			kept = append(kept, r)
		}
	}
	return kept
}
