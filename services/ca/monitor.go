package ca

import (
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
)

// Metrics returns the instance's metrics.
func (s *Service) Metrics() prometheus.Gatherer { return s.bus.Metrics() }

// Healthy returns an error unless the instance reaches the bus and its stores.
func (s *Service) Healthy(ctx context.Context) error {
	if slices.ContainsFunc(s.conns, func(conn *nats.Conn) bool { return !conn.IsConnected() }) {
		return errors.New("not connected to the bus")
	}
	return s.bus.Healthy(ctx)
}
