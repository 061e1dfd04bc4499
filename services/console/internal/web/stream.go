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
	// frame is the least time between two pictures, however many events come.
	frame = 250 * time.Millisecond
	// recheck is how often a stream's session is looked up again, and an idle stream is written to.
	recheck = 2 * time.Second
	// maxStreams is how many streams one person may hold. Each costs pictures, and calls to the ca.
	maxStreams = 32
)

// streamCounts has how many streams each person holds. Its zero value is ready.
type streamCounts struct {
	mu   sync.Mutex
	held map[string]int
}

// add returns a person's new count.
func (c *streamCounts) add(name string, n int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		c.held = map[string]int{}
	}
	if c.held[name] += n; c.held[name] == 0 {
		delete(c.held, name)
	}
	return c.held[name]
}

// streamRuns sends server-sent events. Each is a whole picture, so a browser that misses some has lost nothing.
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
	frames, rechecks := time.NewTicker(frame), time.NewTicker(recheck)
	defer frames.Stop()
	defer rechecks.Stop()
	var sent []byte
	for {
		if picture, err := json.Marshal(board.Picture(r.FormValue("job"), time.Now())); err == nil && !bytes.Equal(picture, sent) {
			sent = picture
			push(w, "data: "+string(picture))
		}
		select {
		case <-frames.C:
		case <-rechecks.C:
			if !s.stillIn(r) {
				return nil
			}
			push(w, ":")
		case <-r.Context().Done():
			return nil
		}
	}
}

func (s *site) stillIn(r request) bool {
	_, err := s.identify(r.Request)
	return err == nil
}

// push leaves a failure to end the request's context.
func push(w http.ResponseWriter, line string) {
	allowWrite(w)
	fmt.Fprint(w, line, "\n\n")
	_ = http.NewResponseController(w).Flush()
}
