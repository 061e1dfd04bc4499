package ca

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

// kickInterval is the least time between two attempts to disconnect a node whose progress keeps coming.
const kickInterval = time.Second

// mutedNodes are the nodes that are muted for sending too much progress. Its zero value is ready for use.
//
// Progress goes from nodes to watchers without passing through a service, and a NATS server cannot limit a rate. So
// such a node is disconnected, and admitted again without the right to send progress.
type mutedNodes struct {
	mu    sync.Mutex
	mutes map[pki.ID]mute
}

// mute says until when a node is muted, and when it was last disconnected.
type mute struct{ until, kicked time.Time }

// mutedUntil returns when a node's mute ends. For a node that is not muted, that time is in the past.
func (m *mutedNodes) mutedUntil(id pki.ID) time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.mutes[id].until
}

func (m *mutedNodes) isMuted(id pki.ID) bool { return time.Now().Before(m.mutedUntil(id)) }

// mute mutes a node, and reports whether it should be disconnected now.
func (m *mutedNodes) mute(id pki.ID) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if now.Sub(m.mutes[id].kicked) < kickInterval {
		return false
	}
	if m.mutes == nil {
		m.mutes = map[pki.ID]mute{}
	}
	m.mutes[id] = mute{until: now.Add(store.ProgressAge), kicked: now}
	return true
}

// watchProgress mutes each node that sends more progress than it may. It uses no queue group: every instance must
// know, since any of them may be the one that admits the node again.
func (s *Service) watchProgress() error {
	allowance := bus.NewEnforcedProgressAllowance()
	service := s.bus
	_, err := s.conn.Subscribe(events.SubjectAllProgress, func(msg *nats.Msg) {
		node := pki.ID{Kind: pki.KindNode, Name: strings.TrimPrefix(msg.Subject, events.ProgressSubject(""))}
		if allowance.Allow(node.Name, msg.Size()) {
			return
		}
		shouldDisconnect := s.mutedNodes.mute(node)
		if !shouldDisconnect {
			return
		}
		s.cfg.Log.Warn().Str("node", node.Name).Stringer("for", store.ProgressAge).Msg("muted a node that is over its limit of progress")
		service.Go(func(ctx context.Context) {
			if err := s.sweep(ctx, node.String()); err != nil && ctx.Err() == nil {
				s.cfg.Log.Warn().Err(err).Str("node", node.Name).Msg("could not disconnect a muted node; will try again")
			}
		})
	})
	if err != nil {
		return err
	}
	return s.conn.Flush()
}
