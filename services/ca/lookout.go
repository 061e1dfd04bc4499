package ca

import (
	"context"
	"encoding/json"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/internal/bus"
)

// keepWithCluster moves a connection that has no stores to ask off a server that is cut off.
// With every instance's callouts left on that server, the others could admit nobody.
func (s *Service) keepWithCluster(conn *nats.Conn, hasCompany func(context.Context) bool) {
	stranding := bus.Stranding{Conn: conn, Log: s.cfg.Log}
	s.bus.Go(func(ctx context.Context) { stranding.KeepLookout(ctx, hasCompany) })
}

func (s *Service) systemHasCompany(ctx context.Context) bool {
	present, _ := s.callRoll(ctx, s.system.ConnectedServerId())
	return present
}

// calloutsHaveCompany does not blame the callouts' server if it is the caller of the roll that hears nothing.
func (s *Service) calloutsHaveCompany(ctx context.Context) bool {
	if s.callouts.FlushWithContext(ctx) != nil {
		return false
	}
	present, heardAny := s.callRoll(ctx, s.callouts.ConnectedServerId())
	return present || !heardAny
}

// callRoll reports whether a server, and at least one other, answer before ctx ends.
func (s *Service) callRoll(ctx context.Context, server string) (present, heardAny bool) {
	answers, err := s.system.SubscribeSync(s.system.NewInbox())
	if err != nil {
		return false, false
	}
	defer func() { _ = answers.Unsubscribe() }() // fails only if the connection is closed
	if !s.system.IsConnected() || s.system.PublishRequest("$SYS.REQ.SERVER.PING.IDZ", answers.Subject, nil) != nil {
		return false, false
	}
	for heard := map[string]bool{}; !heard[server] || len(heard) < 2; {
		var answer struct{ ID string }
		if msg, err := answers.NextMsgWithContext(ctx); err != nil || json.Unmarshal(msg.Data, &answer) != nil {
			return false, len(heard) > 0
		}
		heard[answer.ID] = true
	}
	return true, true
}
