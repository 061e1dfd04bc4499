package dispatcher

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
)

// Metrics returns the instance's metrics.
func (s *Service) Metrics() prometheus.Gatherer { return s.bus.Metrics() }

// Healthy returns an error unless the instance reaches the bus and its stores.
func (s *Service) Healthy(ctx context.Context) error {
	return s.bus.Healthy(ctx)
}
