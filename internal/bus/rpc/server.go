package rpc

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/client/blob"
)

// stopGrace is how long a stopping service lets its handlers finish.
const stopGrace = 5 * time.Second

// Config holds the settings and dependencies of a [Server].
type Config struct {
	Conn *nats.Conn
	// Name is the service's. Servers of the same name share the messages between them.
	Name    string
	Log     zerolog.Logger
	Metrics promauto.Factory
	// Staging is the bucket for large bodies, and StagingStream is the stream behind it.
	Staging       jetstream.KeyValue
	StagingStream jetstream.Stream
	// IsServicesOnly picks the calls that are spared the limits on each caller. It grants nothing: the bus checks permissions.
	IsServicesOnly func(Endpoint) bool
}

// Server answers the calls of one instance of a service, and runs its background work.
type Server struct {
	Log zerolog.Logger

	meters meters
	name   string
	conn   *nats.Conn
	routes map[route]bool
	subs   []*nats.Subscription
	// err holds the failures to subscribe.
	err error

	staging    *blob.Bucket
	stagingTTL time.Duration
	// bodies bounds the bytes of the staged requests that are in memory, and items bounds the items of their lists.
	bodies, items  *semaphore.Weighted
	calls          activeCalls
	waiting        atomic.Int64
	rates          *Limiter
	isServicesOnly func(Endpoint) bool

	ctx    context.Context
	cancel context.CancelFunc
	// background is the context of background work, which ends first.
	background     context.Context
	stopBackground context.CancelFunc

	mu       sync.Mutex
	stopping bool
	handlers sync.WaitGroup
}

// NewServer returns a server with no handlers. Its work has the values of ctx, and lasts until [Server.Stop].
func NewServer(ctx context.Context, cfg Config) *Server {
	s := &Server{
		Log:            cfg.Log,
		meters:         newMeters(cfg.Metrics),
		name:           cfg.Name,
		conn:           cfg.Conn,
		routes:         map[route]bool{},
		staging:        blob.NewBucket(cfg.Staging, cfg.StagingStream),
		stagingTTL:     cfg.StagingStream.CachedInfo().Config.MaxAge,
		bodies:         semaphore.NewWeighted(MaxTransfer),
		items:          semaphore.NewWeighted(maxItems),
		calls:          activeCalls{byID: map[callID]int{}, byKind: map[callID]int{}},
		rates:          NewLimiter(callsPerSecond, callsPerSecond, time.Second),
		isServicesOnly: cfg.IsServicesOnly,
	}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.background, s.stopBackground = context.WithCancel(s.ctx)
	return s
}

// Flush returns once the bus knows of every handler. It fails if one could not be added.
func (s *Server) Flush() error { return errors.Join(s.err, s.conn.Flush()) }

// Go runs background work. Its context ends as soon as the service is told to stop,
// and [Server.Stop] waits for it.
func (s *Server) Go(work func(context.Context)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stopping {
		s.handlers.Go(func() { work(s.background) })
	}
}

// Stop takes no more messages, and waits for the handlers that are at work. It
// cancels those that take more than a few seconds.
func (s *Server) Stop() {
	for _, sub := range s.subs {
		// This fails only if the subscription has ended already.
		_ = sub.Unsubscribe()
	}
	s.mu.Lock()
	s.stopping = true
	s.mu.Unlock()
	s.stopBackground()
	deadline := time.AfterFunc(stopGrace, s.cancel)
	defer deadline.Stop()
	s.handlers.Wait()
	s.cancel()
}

// Waiting returns how many messages are queued, and have no worker yet.
func (s *Server) Waiting() int { return int(s.waiting.Load()) }

// Caller returns the caller with which this service calls others.
func (s *Server) Caller() Caller { return Caller{conn: s.conn, name: s.name, source: s.Source()} }

// Source is the source of the service's events.
func (s *Server) Source() string { return events.ServiceSource(s.name) }
