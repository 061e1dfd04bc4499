package ca

import (
	"context"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

// announceExpired records each node whose certificate has run out, once in the life of this instance.
func (s *Service) announceExpired(ctx context.Context) {
	// Certificates with a short lifetime are checked more often.
	interval := min(time.Minute, s.cfg.NodeLifetime/4)
	announced := map[string]bool{}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		for _, h := range s.registry.all() {
			c := s.current(h)
			hasExpired := c != nil && !time.Now().Before(c.NotAfter)
			if h.Kind != pki.KindNode || !hasExpired || announced[c.SerialNumber.String()] {
				continue
			}
			announced[c.SerialNumber.String()] = true
			s.announce(ctx, events.TypeNodeExpired, h, "", "")
		}
	}
}
