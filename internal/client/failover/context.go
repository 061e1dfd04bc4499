package failover

import (
	"context"

	"github.com/nats-io/nats.go"
)

// WhileConnected returns a context that ends when the connection next loses its server. It is for a request, whose reply is
// then unlikely to come. The NATS client would wait for the reply until the deadline.
func WhileConnected(ctx context.Context, conn *nats.Conn) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	lost := conn.StatusChanged(nats.RECONNECTING)
	go func() {
		defer conn.RemoveStatusListener(lost)
		select {
		case <-lost:
			cancel(nats.ErrDisconnected)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
