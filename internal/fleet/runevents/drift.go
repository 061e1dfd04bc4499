package runevents

import (
	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
)

// Drift returns the event for edits that were noticed outside any run. It has a run ID of its own.
func Drift(node string, drift apply.Drift) events.Event {
	const noop = false
	run := Begin(node, "", noop, nil)
	e, _ := run.driftEvent(drift)
	return e
}

func (r *Run) drifted(drift apply.Drift) {
	detected, listed := r.driftEvent(drift)
	r.send(detected)
	if !drift.Halted {
		return
	}
	halted := events.RunHalted{Total: len(drift.Files)}
	for _, file := range listed {
		halted.Paths = append(halted.Paths, file.Path)
	}
	r.report.Halted = true
	r.send(r.event(events.TypeRunHalted, catalog.Ref{}, halted))
}

// driftEvent returns an event that lists as many of the files as fit in it, and those files.
func (r *Run) driftEvent(drift apply.Drift) (events.Event, []events.DriftedFile) {
	detected := events.DriftDetected{Policy: drift.Policy.String(), Noop: r.report.Noop, Total: len(drift.Files)}
	for _, file := range drift.Files {
		file.Path = bus.ClipTo(file.Path, maxName)
		detected.Files = append(detected.Files, events.DriftedFile(file))
	}
	for {
		e := r.event(events.TypeDriftDetected, catalog.Ref{}, detected)
		if len(e.Data) <= maxData {
			return e, detected.Files
		}
		detected.Files = detected.Files[:len(detected.Files)/2]
	}
}
