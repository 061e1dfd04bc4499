// Package jobwatch follows one job to its end for `bunraku run`, and sums it up.
package jobwatch

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/events"
)

const (
	// askInterval is how long a lost event can hide the end of a job.
	askInterval = 2 * time.Second
	// lastWords is how long an interrupted watch tries to learn how the job stands.
	lastWords = 3 * time.Second
)

// Watch describes how to follow a job.
type Watch struct {
	Client *events.Client
	// Events must have begun before the job did, for none to be missed. Follow closes it.
	Events *events.Subscription
	// Show is given each event of the job.
	Show func(events.Event) error
	// Say is given what the comparison of a job for changed nodes has found.
	Say func(text string)
	// Patience is how long no node may be at work before the watch gives up. Zero means for ever.
	Patience time.Duration
	// Busy reports whether any of a job's unsettled nodes is at work, and so worth waiting for.
	Busy func(context.Context, events.Job) bool
}

// Follow shows a job's events until it ends, or patience or ctx does, and returns how it then stands.
func (w Watch) Follow(ctx context.Context, id string) (events.Job, error) {
	following, stop := context.WithCancel(ctx)
	defer stop()
	finished, shown := make(chan struct{}, 1), make(chan error, 1)
	go func() {
		shown <- w.show(context.WithoutCancel(ctx), id, finished)
		stop()
	}()
	job, err := w.await(following, id, finished)
	if ctx.Err() != nil {
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWords)
		defer cancel()
		if latest, lastErr := w.Client.Job(brief, id); lastErr == nil {
			job = latest
		}
	}
	if following.Err() != nil && job.JobID != "" {
		err = nil
	}
	// The summary comes from the dispatcher, so events that were lost change nothing in it.
	_ = w.Events.Close()
	return job, errors.Join(<-shown, err)
}

func (w Watch) show(ctx context.Context, id string, finished chan<- struct{}) error {
	for {
		e, err := w.Events.Next(ctx)
		if err != nil {
			return nil //nolint:nilerr // The subscription has been closed.
		}
		// One line for each node of a large fleet would bury the rest.
		if e.JobID != id || e.Type == events.TypeRunRequested {
			continue
		}
		if err := w.Show(e); err != nil {
			return err
		}
		if e.Type == events.TypeJobFinished && len(finished) == 0 {
			finished <- struct{}{}
		}
	}
}

func (w Watch) await(ctx context.Context, id string, finished <-chan struct{}) (job events.Job, err error) {
	if job, err = w.awaitComparison(ctx, id); err != nil {
		return job, err
	}
	for moved := time.Now(); ; {
		latest, err := w.Client.Job(ctx, id)
		if err != nil {
			return job, err
		}
		if !maps.EqualFunc(job.Nodes, latest.Nodes, slices.Equal) {
			moved = time.Now()
		}
		if job = latest; job.State != events.JobRunning {
			return job, nil
		}
		if w.Patience > 0 && time.Since(moved) >= w.Patience {
			if !w.Busy(ctx, job) {
				return job, nil
			}
			moved = time.Now()
		}
		select {
		case <-ctx.Done():
			return job, ctx.Err()
		case <-finished:
		case <-time.After(askInterval):
		}
	}
}
