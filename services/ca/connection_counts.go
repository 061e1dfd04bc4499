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
func (h *connectionCounts) tryAdd(c client) bool {
	limit := connectionLimit(c)
	if limit == 0 {
		return true
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.upperBounds[c.ID] >= limit {
		return false
	}
	if h.upperBounds == nil {
		h.upperBounds = map[pki.ID]int{}
	}
	h.upperBounds[c.ID]++
	return true
}

func (h *connectionCounts) set(id pki.ID, connections int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.upperBounds[id] = connections
}

// countConnection is [connectionCounts.tryAdd] that asks the servers before it refuses.
func (s *Service) countConnection(ctx context.Context, c client) error {
	if s.connectionCounts.tryAdd(c) {
		return nil
	}
	_, err, _ := s.connectionCounts.recounts.Do(c.String(), func() (any, error) {
		// A count misses the clients that are just being admitted, and costs the bus a look at every connection. So a
		// name that floods must not be able to have one made again at once.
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
