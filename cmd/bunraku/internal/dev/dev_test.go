package dev

import (
	"context"
	"testing"
	"time"
)

type stopFunc func()

func (f stopFunc) Stop() { f() }

func TestAnAgentThatIsSlowToStopDelaysNoOther(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// Each of the two agents ends only when the other has been told to.
	meet := make(chan struct{})
	agent := stopFunc(func() {
		select {
		case meet <- struct{}{}:
		case <-meet:
		case <-ctx.Done():
			t.Error("one agent ran on while the other was stopping")
		}
	})
	(&System{agents: []stopper{agent, agent}}).Stop()
}
