package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

const (
	// frame is the least time between two pictures, however many events come.
	frame = 250 * time.Millisecond
	// recheck is how often a stream's session is looked up again, and an idle stream is written to.
	recheck = 2 * time.Second
)

// streamRuns sends server-sent events. Each is a whole picture, so a browser that misses some has lost nothing.
func (s *site) streamRuns(w http.ResponseWriter, r request) error {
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
