package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
)

const (
	// frameInterval is the least time between two frames, however many events come.
	frameInterval = 250 * time.Millisecond
	// rereadInterval is the least time between two readings of a stream's record, and rereadIntervalAfterEnd is the same limit for a job
	// that has ended. Such a job is still read, since a report may come late and a hold may end.
	rereadInterval         = 500 * time.Millisecond
	rereadIntervalAfterEnd = 2 * time.Second
	// maxRereadInterval is the most that a slow reading delays the next.
	maxRereadInterval = 10 * time.Second
	// recheckInterval is how often a stream's session is looked up again, and an idle stream is written to.
	recheckInterval = 2 * time.Second
	// maxStreams is how many streams one person may have open. Each costs frames, and calls to the ca.
	maxStreams = 32

	// keepAlive is an empty comment in a stream of server-sent events, which a browser ignores.
	keepAlive = ":"
)

// streamCounts has how many streams each person holds. Its zero value is ready.
type streamCounts struct {
	mu     sync.Mutex
	counts map[string]int
}

// add returns a person's new count.
func (c *streamCounts) add(name string, n int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	c.counts[name] += n
	if c.counts[name] == 0 {
		delete(c.counts, name)
	}
	return c.counts[name]
}

// recordReader reads a record, given the one that it read before.
type recordReader func(ctx context.Context, before record) (record, error)

// reading is the result of a [recordReader].
type reading struct {
	record record
	err    error
}

func (s *site) streamRuns(w http.ResponseWriter, r request) error {
	return s.stream(w, r, s.readRecent)
}

func (s *site) streamJob(w http.ResponseWriter, r request) error {
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	details, err := api.DescribeJob.Call(ctx, s.caller, events.JobRef{JobID: r.PathValue("job")})
	if err != nil {
		return err
	}
	return s.stream(w, r, func(ctx context.Context, before record) (record, error) {
		// If even the first reading fails, the page must still be of this job, and not of all runs.
		if before.job == nil {
			before.job = &details
		}
		return s.readJob(ctx, details.JobID, before)
	})
}

// keepReading sends readings until ctx ends. The longer that a reading takes, the longer it waits before the next.
func keepReading(ctx context.Context, read recordReader, readings chan<- reading) {
	var latest reading
	for {
		began := time.Now()
		readCtx, cancel := context.WithTimeout(ctx, requestTimeout)
		latest.record, latest.err = read(readCtx, latest.record)
		cancel()
		wait := rereadInterval
		if job := latest.record.job; job != nil && job.State != events.JobRunning {
			wait = rereadIntervalAfterEnd
		}
		if latest.err == nil {
			slowdown := min(freshFactor*time.Since(began), maxRereadInterval)
			wait = max(wait, slowdown)
		}
		select {
		case readings <- latest:
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

// stream sends server-sent events. Each is a whole [frame], so a browser that misses some has lost nothing.
func (s *site) stream(w http.ResponseWriter, r request, read recordReader) error {
	defer s.streams.add(r.person.Name, -1)
	openStreams := s.streams.add(r.person.Name, 1)
	if openStreams > maxStreams {
		return failf(http.StatusTooManyRequests, "%s has %d live pages open already", r.person.Name, maxStreams)
	}
	board, leave, err := s.feed.Watch(r.Context())
	if err != nil {
		return err
	}
	defer leave()
	s.viewers.Inc()
	defer s.viewers.Dec()
	w.Header().Set("Content-Type", "text/event-stream")
	push(w, keepAlive)
	frames := time.NewTicker(frameInterval)
	rechecks := time.NewTicker(recheckInterval)
	defer frames.Stop()
	defer rechecks.Stop()
	// The record is read apart from this loop, so that a slow service holds up no live event.
	readings := make(chan reading)
	go keepReading(r.Context(), read, readings)
	var latest *reading
	var sent []byte
	for {
		if latest != nil {
			next := frameOf(r, latest.record, board, time.Now())
			next.Problem = explain(latest.err)
			if encoded, err := json.Marshal(next); err == nil && !bytes.Equal(encoded, sent) {
				sent = encoded
				push(w, "data: "+string(encoded))
			}
		}
		select {
		case <-frames.C:
		case newer := <-readings:
			latest = &newer
		case <-rechecks.C:
			if !s.isLoggedIn(r) {
				return nil
			}
			push(w, keepAlive)
		case <-r.Context().Done():
			return nil
		}
	}
}

func (s *site) isLoggedIn(r request) bool {
	_, err := s.identify(r.Request)
	return err == nil
}

// push sends one server-sent event. It ignores errors, since a failed write also ends the request's context.
func push(w http.ResponseWriter, line string) {
	allowWrite(w)
	fmt.Fprint(w, line, "\n\n")
	_ = http.NewResponseController(w).Flush()
}
