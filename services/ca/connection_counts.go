package ca

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

// These are how many connections one name may have at once.
const (
	maxNodeConnections     = 16
	maxOperatorConnections = 128
)

var errTooManyConnections = errors.New("too many connections")

// connectionCounts keeps an upper bound on each name's connections. It is not told when a connection closes, so when a
// bound reaches the limit, the servers are asked for the true count. Its zero value is ready for use.
type connectionCounts struct {
	recounts singleflight.Group

	mu          sync.Mutex
	upperBounds map[pki.ID]int
}

// connectionLimit returns how many connections a client may have, or zero for no limit. Clients with no certificate
// are limited by their account.
func connectionLimit(c client) int {
	switch {
	case c.role == api.RoleNode:
		return maxNodeConnections
	case c.role.IsOperator() && c.Kind != pki.KindInternal:
		return maxOperatorConnections
	}
	return 0
}

// tryAdd counts a connection, and reports true, if its name is certain to stay within the limit.
func (counts *connectionCounts) tryAdd(c client) bool {
	limit := connectionLimit(c)
	if limit == 0 {
		return true
	}
	counts.mu.Lock()
	defer counts.mu.Unlock()
	if counts.upperBounds[c.ID] >= limit {
		return false
	}
	if counts.upperBounds == nil {
		counts.upperBounds = map[pki.ID]int{}
	}
	counts.upperBounds[c.ID]++
	return true
}

func (counts *connectionCounts) set(id pki.ID, connections int) {
	counts.mu.Lock()
	defer counts.mu.Unlock()
	counts.upperBounds[id] = connections
}

// countConnection counts a connection, or refuses it. Before it refuses, it asks the servers for the name's true count.
func (s *Service) countConnection(ctx context.Context, c client) error {
	if s.connectionCounts.tryAdd(c) {
		return nil
	}
	_, err, _ := s.connectionCounts.recounts.Do(c.String(), func() (any, error) {
		// A recount misses the clients that are just being admitted, and makes the bus go through every connection. So each
		// takes a minimum time, which keeps a flood of connections under one name from causing one recount after another.
		const shortestRecount = 200 * time.Millisecond
		mayEnd := time.After(shortestRecount)
		open := 0
		err := s.eachConnection(ctx, c.String(), func(connection) { open++ })
		<-mayEnd
		if err == nil {
			s.connectionCounts.set(c.ID, open)
		}
		return nil, err
	})
	if err != nil {
		return fmt.Errorf("%w: counting its connections: %w", errUndecided, err)
	}
	if !s.connectionCounts.tryAdd(c) {
		return fmt.Errorf("%w: the limit is %d", errTooManyConnections, connectionLimit(c))
	}
	return nil
}
