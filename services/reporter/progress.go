package reporter

import (
	"context"
	"time"

	"github.com/bunraku-project/bunraku/internal/bus/store"
)

// reconnectInterval is how often the reporter looks whether it has reconnected.
const reconnectInterval = 250 * time.Millisecond

// keepProgressOpen makes the stream of progress again after each reconnect. It is in memory, so a single server loses it in a restart.
func (s *Service) keepProgressOpen(ctx context.Context) {
	conn := s.bus.JetStream.Conn()
	// This is the count of reconnects at which the stream was last opened.
	var opened uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(reconnectInterval):
		}
		reconnects := conn.Stats().Reconnects
		if reconnects == opened {
			continue
		}
		if err := store.OpenProgress(ctx, s.bus.JetStream); err != nil {
			s.bus.Log.Debug().Err(err).Msg("could not open the stream of progress; will try again")
			continue
		}
		opened = reconnects
	}
}
