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

// kickInterval is how long a muted node may still be heard before its connections are looked for again.
const kickInterval = time.Second

// mutedNodes are the nodes that are muted for sending too much progress. Its zero value is ready for use.
//
// Progress goes from nodes to watchers without passing through a service, and a NATS server cannot limit a rate. So
// such a node is disconnected, and admitted again without the right to send progress.
type mutedNodes struct {
	mu    sync.Mutex
	mutes map[pki.ID]mute
}

type mute struct{ until, kicked time.Time }

// mutedUntil returns a time that is past for a node that is not muted.
func (f *mutedNodes) mutedUntil(id pki.ID) time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.mutes[id].until
}

func (f *mutedNodes) isMuted(id pki.ID) bool { return time.Now().Before(f.mutedUntil(id)) }

// mute mutes a node, and reports whether it should be disconnected now.
func (f *mutedNodes) mute(id pki.ID) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	if now.Sub(f.mutes[id].kicked) < kickInterval {
		return false
	}
	if f.mutes == nil {
		f.mutes = map[pki.ID]mute{}
	}
	f.mutes[id] = mute{until: now.Add(store.ProgressAge), kicked: now}
	return true
}

// watchProgress mutes each node that sends more progress than it may. It uses no queue group: every instance must
// know, since any of them may be the one that admits the node again.
func (s *Service) watchProgress() error {
	allowance := bus.NewEnforcedProgressAllowance()
	service := s.bus
	_, err := s.conn.Subscribe(events.SubjectAllProgress, func(msg *nats.Msg) {
		node := pki.ID{Kind: pki.KindNode, Name: strings.TrimPrefix(msg.Subject, events.ProgressSubject(""))}
		if allowance.Allow(node.Name, msg.Size()) || !s.mutedNodes.mute(node) {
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
