package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/fleet/runevents"
	"github.com/bunraku-project/bunraku/pkg/apply"
)

// eventFile writes the events of a local run as an agent would send them, each
// on a line and at once. A nil one writes nothing.
type eventFile struct {
	file *os.File
	run  *runevents.Run
	// err is the first failure to write. The run goes on regardless.
	err error
}

// createEventFile creates the file of --events. It returns nil for an empty path.
func createEventFile(path, node, environment string, noop bool) (*eventFile, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o640)
	if err != nil {
		return nil, fmt.Errorf("--events: %w", err)
	}
	f := &eventFile{file: file}
	f.run = runevents.Begin(node, "", noop, func(e events.Event) {
		if f.err == nil {
			f.err = writeEventLine(file, e)
		}
	})
	f.run.SetEnvironment(environment)
	return f, nil
}

// runID returns the ID that the events carry, or "" if there are none.
func (f *eventFile) runID() string {
	if f == nil {
		return ""
	}
	return f.run.ID()
}

// join returns an observer that tells both the file and another observer.
func (f *eventFile) join(other apply.Observer) apply.Observer {
	if f == nil {
		return other
	}
	return f.run.Observer(other)
}

// finish writes the last event. It returns the error, if any, that ended the run,
// together with any failure to write.
func (f *eventFile) finish(cause error) error {
	if f == nil {
		return cause
	}
	var problem *events.Problem
	if cause != nil {
		const quoteCode = false
		problem = bus.Problem(cause, quoteCode)
	}
	f.run.Finish(problem)
	if err := errors.Join(f.err, f.file.Close()); err != nil {
		return errors.Join(cause, fmt.Errorf("--events: %w", err))
	}
	return cause
}
