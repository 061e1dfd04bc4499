package rpc

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Limiter gives each caller an allowance that refills at a steady rate. It is safe for concurrent use, and remembers only
// the callers that have used some of their allowance lately.
type Limiter struct {
	perSecond rate.Limit
	burst     int

	mu      sync.Mutex
	callers map[string]*rate.Limiter
	// sweepAt is the number of callers at which those with a full allowance are forgotten.
	sweepAt int
}

// NewLimiter returns a limiter whose allowances hold burst, and gain refill in each period.
func NewLimiter(burst, refill int, period time.Duration) *Limiter {
	return &Limiter{perSecond: rate.Limit(float64(refill) / period.Seconds()), burst: burst, callers: map[string]*rate.Limiter{}}
}

// Allow takes an amount from a caller's allowance, and reports whether enough was left.
func (l *Limiter) Allow(caller string, amount int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	allowance := l.callers[caller]
	if allowance == nil {
		if len(l.callers) >= l.sweepAt {
			maps.DeleteFunc(l.callers, func(_ string, a *rate.Limiter) bool { return a.TokensAt(now) >= float64(l.burst) })
			// The next sweep comes when the map has doubled, which keeps the work for each call small.
			l.sweepAt = 2*len(l.callers) + 64
		}
		allowance = rate.NewLimiter(l.perSecond, l.burst)
		l.callers[caller] = allowance
	}
	return allowance.AllowN(now, amount)
}
