package agent

import (
	"context"
	"fmt"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
)

// paused returns the reason why the fleet is paused, if the node has heard that it is, or cannot tell just now.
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

// notePause needs the run lock.
func (n *node) notePause(reason string) {
	n.unsavedPause = nil
	if reason != n.paused() && !n.update(func(s *state) { s.Paused = reason }) {
		n.unsavedPause = &reason
	}
}

// checkPause asks before a single run, and refuses it unless it is one that a pause allows.
func (n *node) checkPause(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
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
