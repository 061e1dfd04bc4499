package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"
)

const (
	// frameInterval is the least time between two snapshots, however many events come.
	frameInterval = 250 * time.Millisecond
	// recheckInterval is how often a stream's session is looked up again, and an idle stream is written to.
	recheckInterval = 2 * time.Second
	// maxStreams is how many streams one person may have open. Each costs snapshots, and calls to the ca.
	maxStreams = 32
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

// streamRuns sends server-sent events. Each is a whole snapshot, so a browser that misses some has lost nothing.
func (s *site) streamRuns(w http.ResponseWriter, r request) error {
	defer s.streams.add(r.person.Name, -1)
	if s.streams.add(r.person.Name, 1) > maxStreams {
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
	frames := time.NewTicker(frameInterval)
	rechecks := time.NewTicker(recheckInterval)
	defer frames.Stop()
	defer rechecks.Stop()
	var sent []byte
	for {
		if snapshot, err := json.Marshal(board.Snapshot(r.FormValue("job"), time.Now())); err == nil && !bytes.Equal(snapshot, sent) {
			sent = snapshot
			push(w, "data: "+string(snapshot))
		}
		select {
		case <-frames.C:
		case <-rechecks.C:
			if !s.isLoggedIn(r) {
				return nil
			}
			push(w, ":")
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
