package rpc

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// meters are the metrics of calls.
type meters struct {
	calls   *prometheus.CounterVec
	seconds *prometheus.HistogramVec
	active  *prometheus.GaugeVec
}

func newMeters(f promauto.Factory) meters {
	return meters{
		calls: f.NewCounterVec(prometheus.CounterOpts{
			Name: "calls_total",
			Help: "Calls answered, by result: ok, refused, failed or busy.",
		}, []string{"call", "result"}),
		seconds: f.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "call_seconds",
			Help:    "Time from the arrival of a call to its reply.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 10),
		}, []string{"call"}),
		active: f.NewGaugeVec(prometheus.GaugeOpts{
			Name: "calls_in_hand",
			Help: "Calls that are waiting or being worked on.",
		}, []string{"call"}),
	}
}

func (m meters) count(call string, err error) {
	result := "failed"
	switch {
	case err == nil:
		result = "ok"
	case IsRefusal(err):
		result = "refused"
	case errors.Is(err, errBusy):
		result = "busy"
	}
	m.calls.WithLabelValues(call, result).Inc()
}
