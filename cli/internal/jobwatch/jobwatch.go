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
	// pollInterval is how often the job's state is asked for, and so how long a lost event can hide the end of a job.
	pollInterval = 2 * time.Second
	// finalStateTimeout is how long an interrupted watch tries to get the job's final state.
	finalStateTimeout = 3 * time.Second
)

// Watch describes how to follow a job.
type Watch struct {
	Client *events.Client
	// Events must have been subscribed before the job began, so that no event is missed. Follow closes it.
	Events *events.Subscription
	// Show is given each event of the job.
	Show func(events.Event) error
	// Say is given the progress and result of the search for changed nodes, for a job with --changed.
	Say func(text string)
	// IdleTimeout is how long the watch goes on while no node is running. Zero means for ever.
	IdleTimeout time.Duration
	// Busy reports whether any of a job's unfinished nodes is running, and so worth waiting for.
	Busy func(context.Context, events.Job) bool
}

// Follow shows a job's events until the job ends, IdleTimeout passes or ctx ends, and returns the job's state at that time.
func (w Watch) Follow(ctx context.Context, id string) (events.Job, error) {
	following, stop := context.WithCancel(ctx)
	defer stop()
	finished := make(chan struct{}, 1)
	shown := make(chan error, 1)
	go func() {
		shown <- w.show(context.WithoutCancel(ctx), id, finished)
		stop()
	}()
	job, err := w.await(following, id, finished)
	if ctx.Err() != nil {
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalStateTimeout)
		defer cancel()
		if latest, lastErr := w.Client.Job(brief, id); lastErr == nil {
			job = latest
		}
	}
	// A watch that was cut short has not failed, as long as it has a state of the job to return.
	if following.Err() != nil && job.JobID != "" {
		err = nil
	}
	// The summary comes from the dispatcher, so events that were lost change nothing in it.
	_ = w.Events.Close()
	showErr := <-shown
	return job, errors.Join(showErr, err)
}

// show shows the job's events until the subscription is closed, and signals on finished when the job ends.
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

// await polls the job's state until the job ends, or until it has been idle for too long.
func (w Watch) await(ctx context.Context, id string, finished <-chan struct{}) (job events.Job, err error) {
	if job, err = w.awaitComparison(ctx, id); err != nil {
		return job, err
	}
	lastProgress := time.Now()
	for {
		latest, err := w.Client.Job(ctx, id)
		if err != nil {
			return job, err
		}
		if !maps.EqualFunc(job.Nodes, latest.Nodes, slices.Equal) {
			lastProgress = time.Now()
		}
		job = latest
		if job.State != events.JobRunning {
			return job, nil
		}
		if w.IdleTimeout > 0 && time.Since(lastProgress) >= w.IdleTimeout {
			if !w.Busy(ctx, job) {
				return job, nil
			}
			lastProgress = time.Now()
		}
		select {
		case <-ctx.Done():
			return job, ctx.Err()
		case <-finished:
		case <-time.After(pollInterval):
		}
	}
}
