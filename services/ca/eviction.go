package ca

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
)

const (
	// monitorName is the name of the connections that ask each server about its routes. They are never evicted.
	monitorName        = "ca-route-monitor"
	routeCheckInterval = 500 * time.Millisecond
	// evictAfter is longer than a server takes to make its routes again, if it has lost them only because it stalled.
	evictAfter = 2 * time.Second
	// evictionBatch is how many clients are evicted at each check, which is about as many as the other servers can admit.
	evictionBatch = 250
)

// routeMonitor watches one server of a cluster, through a connection that stays on that server.
//
// A server that has lost its routes to the others still answers pings. So its idle clients notice nothing, and hear of
// no job. The monitor "evicts" them: it closes their connections, and they go on to another server.
type routeMonitor struct {
	address string
	log     zerolog.Logger
	conn    *nats.Conn
	// routed is when the server last said that it has a route.
	routed atomic.Pointer[time.Time]
}

// monitorRoutes starts a monitor for each server, if there are several.
func (s *Service) monitorRoutes() error {
	if len(s.cfg.Servers) == 1 {
		return nil
	}
	own, err := s.authority.Internal(api.RoleSystem, serviceName)
	if err != nil {
		return err
	}
	var all []*routeMonitor
	for _, address := range s.cfg.Servers {
		all = append(all, &routeMonitor{address: address, log: s.cfg.Log})
	}
	for _, m := range all {
		s.bus.Go(func(ctx context.Context) { m.run(ctx, all, own.Options()) })
	}
	return nil
}

// run checks the server at intervals, until ctx ends. It evicts only while another server has routes, since otherwise
// the clients have no better place.
func (m *routeMonitor) run(ctx context.Context, all []*routeMonitor, options []nats.Option) {
	options = append(options, nats.RetryOnFailedConnect(true))
	conn, err := bus.ConnectContext(ctx, m.address, monitorName, zerolog.Nop(), options...)
	if err != nil {
		if ctx.Err() == nil {
			m.log.Warn().Err(err).Msg("cannot watch a server's routes")
		}
		return
	}
	defer conn.Close()
	m.conn = conn
	// aloneSince is when the server began to say that it has no route, or zero.
	var aloneSince time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(routeCheckInterval):
		}
		switch {
		case !m.isAlone(ctx):
			aloneSince = time.Time{}
		case aloneSince.IsZero():
			aloneSince = time.Now()
		case time.Since(aloneSince) >= evictAfter && slices.ContainsFunc(all, (*routeMonitor).hasRoutes):
			m.evictSome(ctx)
		}
	}
}

// isAlone reports whether the server says that it has no route. A server that does not answer may only be busy.
func (m *routeMonitor) isAlone(ctx context.Context) bool {
	if m.conn.ConnectedClusterName() == "" {
		return false
	}
	var answer struct {
		Data *struct {
			Routes int `json:"num_routes"`
		} `json:"data"`
	}
	if err := m.ask(ctx, "ROUTEZ", "{}", &answer); err != nil || answer.Data == nil {
		return false
	}
	if answer.Data.Routes > 0 {
		m.routed.Store(new(time.Now()))
	}
	return answer.Data.Routes == 0
}

// hasRoutes reports whether the server has lately said that it has a route.
func (m *routeMonitor) hasRoutes() bool {
	routed := m.routed.Load()
	return routed != nil && time.Since(*routed) < evictAfter
}

// evictSome evicts the services, or if none is left, a batch of the other clients. The services go first because those
// clients need them, if only to be admitted.
func (m *routeMonitor) evictSome(ctx context.Context) {
	const anyAccount = ""
	evicted := 0
	// These are the accounts of the auth callout, of NATS's system requests, and of the services.
	for _, account := range []string{"AUTH", "SYS", "CORE"} {
		evicted += m.evictFrom(ctx, account)
	}
	if evicted == 0 {
		evicted = m.evictFrom(ctx, anyAccount)
	}
	if evicted > 0 {
		m.log.Warn().Str("server", m.conn.ConnectedServerName()).Int("clients", evicted).Msg("moved clients off a server that is cut off from its cluster")
	}
}

// evictFrom returns how many of an account's clients it has evicted. Whoever is missed is found at the next check.
func (m *routeMonitor) evictFrom(ctx context.Context, account string) (evicted int) {
	var list connections
	if err := m.ask(ctx, "CONNZ", fmt.Sprintf(`{"acc":%q,"limit":%d}`, account, evictionBatch), &list); err != nil {
		return 0
	}
	for _, c := range list.Data.Connections {
		if c.Name == monitorName {
			continue
		}
		if err := m.ask(ctx, "KICK", fmt.Sprintf(`{"cid":%d}`, c.CID), &struct{}{}); err != nil {
			break
		}
		evicted++
	}
	return evicted
}

// ask makes a request of the monitor's own server.
func (m *routeMonitor) ask(ctx context.Context, verb, request string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, firstAnswerTimeout)
	defer cancel()
	server := m.conn.ConnectedServerId()
	if server == "" {
		return nats.ErrDisconnected
	}
	msg, err := m.conn.RequestWithContext(ctx, "$SYS.REQ.SERVER."+server+"."+verb, []byte(request))
	if err != nil {
		return err
	}
	return json.Unmarshal(msg.Data, answer)
}
