package rpc

import (
	"slices"
	"testing"
	"time"
)

func TestATaskThatHasWaitedTooLongIsTurnedAway(t *testing.T) {
	var outcomes []string
	p := &pool{server: &Server{}}
	for _, waited := range []time.Duration{maxWait + time.Second, 0} {
		p.offer(task{1, time.Now().Add(-waited), func() { outcomes = append(outcomes, "ran") }, func() { outcomes = append(outcomes, "busy") }})
	}
	p.work(t.Context())
	if !slices.Equal(outcomes, []string{"busy", "ran"}) {
		t.Errorf("got %v", outcomes)
	}
}
