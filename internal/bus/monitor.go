package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/client/retry"
)

// meters are the metrics that every service has.
type meters struct {
	registry *prometheus.Registry
	factory  promauto.Factory
	recorded *prometheus.CounterVec
}

func newMeters(service string) meters {
	registry := prometheus.NewRegistry()
	labelled := prometheus.WrapRegistererWith(prometheus.Labels{"service": service}, registry)
	prefixed := prometheus.WrapRegistererWithPrefix("bunraku_", labelled)
	f := promauto.With(prefixed)
	return meters{
		registry: registry,
		factory:  f,
		recorded: f.NewCounterVec(prometheus.CounterOpts{Name: "events_recorded_total", Help: "Events put on the record."}, []string{"type"}),
	}
}

// NewMetric returns the factory for the service's own metrics. Their names are given the prefix "bunraku_".
func (s *Service) NewMetric() promauto.Factory { return s.meters.factory }

// Metrics returns all of the service's metrics.
func (s *Service) Metrics() prometheus.Gatherer { return s.meters.registry }

// Healthy returns an error unless the service reaches the bus, the record has a leader, a write has just succeeded, and none of its stores is damaged.
func (s *Service) Healthy(ctx context.Context) error {
	if !s.conn.IsConnected() {
		return errors.New("not connected to the bus")
	}
	ctx, cancel := context.WithTimeout(ctx, retry.RequestTimeout)
	defer cancel()
	record, err := s.direct.Stream(ctx, events.StreamRecord)
	if err != nil {
		return fmt.Errorf("the record does not answer: %w", err)
	}
	if cluster := record.CachedInfo().Cluster; cluster != nil && cluster.Name != "" && cluster.Leader == "" {
		return errors.New("the record has no leader")
	}
	if err := s.TryWrite(ctx); err != nil {
		return err
	}
	return s.CheckDamage()
}
