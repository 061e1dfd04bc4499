package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bunraku-project/bunraku/internal/bus/store"
)

const (
	// trialSize is more than a block of a file system. A smaller write may fit into a block that is in use, even on a full disk.
	trialSize = 8 << 10
	// trialLifetime is how long a successful trial write is trusted, so that frequent health checks cost few writes.
	trialLifetime = time.Second
)

// TryWrite returns an error unless the bus has just stored something for this service.
func (s *Service) TryWrite(ctx context.Context) error {
	if last := s.lastTrial.Load(); last != nil && time.Since(*last) < trialLifetime {
		return nil
	}
	began := time.Now()
	subject := "$KV." + store.Staging.Name() + ".trial." + s.name
	_, err := s.direct.Publish(ctx, subject, make([]byte, trialSize))
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("a trial write got no answer: the bus's disk may be full, or its cluster without a majority")
	}
	if err != nil {
		return fmt.Errorf("a trial write failed: %w", err)
	}
	s.lastTrial.Store(&began)
	return nil
}
