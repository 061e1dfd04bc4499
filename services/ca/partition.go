package ca

import (
	"context"
	"encoding/json"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/internal/bus"
)

// watchForPartition moves a connection off a server that is cut off from its cluster. It is for the connections that
// cannot find that out by asking JetStream. If every instance's callout connection stayed on that server, the other
// servers could admit nobody.
func (s *Service) watchForPartition(conn *nats.Conn, reachesCluster func(context.Context) bool) {
	detector := bus.PartitionDetector{Conn: conn, Log: s.cfg.Log}
	s.bus.Go(func(ctx context.Context) { detector.Watch(ctx, reachesCluster) })
}

func (s *Service) systemReachesCluster(ctx context.Context) bool {
	present, _ := s.pingServers(ctx, s.system.ConnectedServerId())
	return present
}

// calloutsReachCluster reports whether the callout connection's server is part of the cluster. If no server at all
// answers the ping, the fault may lie with the system connection that sent it, so the result is true.
func (s *Service) calloutsReachCluster(ctx context.Context) bool {
	if s.callouts.FlushWithContext(ctx) != nil {
		return false
	}
	present, heardAny := s.pingServers(ctx, s.callouts.ConnectedServerId())
	return present || !heardAny
}

// pingServers reports whether a server, and at least one other, answer before ctx ends.
func (s *Service) pingServers(ctx context.Context, server string) (present, heardAny bool) {
	answers, err := s.system.SubscribeSync(s.system.NewInbox())
	if err != nil {
		return false, false
	}
	// Unsubscribing fails only if the connection is closed.
	defer func() { _ = answers.Unsubscribe() }()
	if !s.system.IsConnected() {
		return false, false
	}
	if err := s.system.PublishRequest("$SYS.REQ.SERVER.PING.IDZ", answers.Subject, nil); err != nil {
		return false, false
	}
	heard := map[string]bool{}
	for !heard[server] || len(heard) < 2 {
		var answer struct{ ID string }
		msg, err := answers.NextMsgWithContext(ctx)
		if err == nil {
			err = json.Unmarshal(msg.Data, &answer)
		}
		if err != nil {
			return false, len(heard) > 0
		}
		heard[answer.ID] = true
	}
	return true, true
}
