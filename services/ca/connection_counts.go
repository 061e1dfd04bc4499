package ca

import (
	"context"
	"errors"
	"fmt"
	"sync"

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

// connectionCounts keeps an upper bound on each name's connections. Nobody tells it of one that closes,
// so it asks the servers, but only when the bound reaches the limit. Its zero value is ready for use.
type connectionCounts struct {
	recounts singleflight.Group

	mu     sync.Mutex
	atMost map[pki.ID]int
}

// connectionLimit is zero for a client that has none. Those with no certificate are limited by their account.
func connectionLimit(c client) int {
	switch {
	case c.role == api.RoleNode:
		return maxNodeConnections
	case c.role.IsOperator() && c.Kind != pki.KindInternal:
		return maxOperatorConnections
	}
	return 0
}

// enter counts a connection, if that surely leaves its name within the limit.
func (h *connectionCounts) enter(c client) bool {
	limit := connectionLimit(c)
	if limit == 0 {
		return true
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.atMost[c.ID] >= limit {
		return false
	}
	if h.atMost == nil {
		h.atMost = map[pki.ID]int{}
	}
	h.atMost[c.ID]++
	return true
}

func (h *connectionCounts) set(id pki.ID, connections int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.atMost[id] = connections
}

// countConnection is [connectionCounts.enter] that asks the servers before it refuses.
func (s *Service) countConnection(ctx context.Context, c client) error {
	if s.connectionCounts.enter(c) {
		return nil
	}
	_, err, _ := s.connectionCounts.recounts.Do(c.String(), func() (any, error) {
		open := 0
		err := s.eachConnection(ctx, c.String(), func(connection) { open++ })
		if err == nil {
			s.connectionCounts.set(c.ID, open)
		}
		return nil, err
	})
	if err != nil {
		return fmt.Errorf("%w: counting its connections: %w", errUndecided, err)
	}
	if !s.connectionCounts.enter(c) {
		return fmt.Errorf("%w: the limit is %d", errTooManyConnections, connectionLimit(c))
	}
	return nil
}
