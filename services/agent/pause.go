package agent

import (
	"context"
	"fmt"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
)

// paused returns the reason why the fleet is paused, or "" if it is not. If the state cannot be read just now, the error counts
// as a reason.
func (n *node) paused() string {
	if n.unsavedPause != nil {
		return *n.unsavedPause
	}
	s, err := n.home.readState()
	if err != nil {
		return bus.ClipTo(err.Error(), maxReason)
	}
	return s.Paused
}

// notePause saves the fleet's pause state, as the dispatcher reported it. The caller must hold the run lock.
func (n *node) notePause(reason string) {
	n.unsavedPause = nil
	if reason == n.paused() {
		return
	}
	saved := n.update(func(s *state) { s.Paused = reason })
	if !saved {
		n.unsavedPause = &reason
	}
}

// checkPause asks the dispatcher whether the fleet is paused, and if so fails, unless this single run may ignore the pause.
func (n *node) checkPause(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	// Leaving keeps the dispatcher from handing out a run. If it cannot be reached, the pause that was last heard stands.
	if reply, err := api.NextRun.Call(ctx, n.caller, api.NextRunRequest{Leaving: true}); err == nil {
		n.notePause(reply.Paused)
	}
	reason := n.paused()
	if reason != "" && !n.cfg.IgnorePause {
		return fmt.Errorf("the fleet is paused (%s); `bunraku agent --test` runs all the same", reason)
	}
	if reason != "" {
		n.cfg.Log.Warn().Str("reason", reason).Msg("running though the fleet is paused")
	}
	return nil
}
