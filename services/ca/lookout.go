package ca

import (
	"context"
	"encoding/json"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/internal/bus"
)

// keepWithCluster moves a connection that has no stores to ask off a server that is cut off.
// With every instance's callouts left on that server, the others could admit nobody.
func (s *Service) keepWithCluster(conn *nats.Conn) {
	stranding := bus.Stranding{Conn: conn, Log: s.cfg.Log}
	s.bus.Go(func(ctx context.Context) {
		stranding.KeepLookout(ctx, func(ctx context.Context) bool { return s.hasCompany(ctx, conn.ConnectedServerId()) })
	})
}

// hasCompany reports whether a server, and at least one other, answer a roll call before ctx ends.
func (s *Service) hasCompany(ctx context.Context, server string) bool {
	answers, err := s.system.SubscribeSync(s.system.NewInbox())
	if err != nil {
		return false
	}
	defer func() { _ = answers.Unsubscribe() }() // fails only if the connection is closed
	if s.system.PublishRequest("$SYS.REQ.SERVER.PING.IDZ", answers.Subject, nil) != nil {
		return false
	}
	for present := map[string]bool{}; !present[server] || len(present) < 2; {
		var answer struct{ ID string }
		if msg, err := answers.NextMsgWithContext(ctx); err != nil || json.Unmarshal(msg.Data, &answer) != nil {
			return false
		}
		present[answer.ID] = true
	}
	return true
}
