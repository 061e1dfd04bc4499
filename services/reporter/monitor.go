package reporter

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
)

// Metrics returns the instance's metrics.
func (s *Service) Metrics() prometheus.Gatherer { return s.bus.Metrics() }

// Healthy returns an error unless the instance reaches the bus, and can write to its stores and its history.
func (s *Service) Healthy(ctx context.Context) error {
	if err := s.bus.Healthy(ctx); err != nil || s.history == nil {
		return err
	}
	return s.history.healthy()
}
