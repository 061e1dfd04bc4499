package ca

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// errUncounted means that a server has not said how many subscribers it has. A server with no node connected never answers.
var errUncounted = errors.New("not every server has counted its subscribers")

// findWatchers tells a node whether anyone is watching its progress, and whether any watcher cannot read batches.
func (s *Service) findWatchers(ctx context.Context, node string, _ rpc.Empty) (api.Watchers, error) {
	all, err := s.countSubscriptions(ctx, events.ProgressSubject(node), "")
	readers := 0
	if err == nil && all > 0 {
		readers, err = s.countSubscriptions(ctx, events.BatchesSubject(node), events.QueueBatches)
	}
	// Without a count, the safe answer is the one that makes the node send everything.
	if errors.Is(err, errUncounted) {
		return api.Watchers{Any: true, Unbatched: true}, nil
	}
	return api.Watchers{Any: all > 0, Unbatched: all != readers}, err
}

// countSubscriptions counts operators' subscriptions to a subject of progress, on every server: those in one queue group, or all.
func (s *Service) countSubscriptions(ctx context.Context, subject, queue string) (total int, err error) {
	servers := 1
	if s.system.ConnectedClusterName() != "" {
		servers = int(s.sweptServers.Load())
	}
	if servers == 0 {
		return 0, errUncounted
	}
	// Operators import progress from the nodes' account, which therefore has a copy of each of their subscriptions.
	query, err := json.Marshal(struct {
		Account string `json:"acc"`
		Subject string `json:"subject"`
		Queue   []byte `json:"queue,omitempty"`
	}{Account: api.NodesAccount, Subject: subject, Queue: []byte(queue)})
	if err != nil {
		return 0, err
	}
	// SubscribeSync would allocate half a megabyte for its queue, at every run.
	answers := make(chan *nats.Msg, servers)
	sub, err := s.system.ChanSubscribe(s.system.NewInbox(), answers)
	if err != nil {
		return 0, err
	}
	defer func() { _ = sub.Unsubscribe() }() // It fails only if the connection is closed.
	if err := s.system.PublishRequest(api.CountSubscriptionsSubject, sub.Subject, query); err != nil {
		return 0, err
	}
	wait := firstAnswerTimeout
	for range servers {
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-time.After(wait):
			return 0, errUncounted
		case msg := <-answers:
			count, err := strconv.Atoi(string(msg.Data))
			if err != nil {
				return 0, errors.Join(errUncounted, err)
			}
			total += count
		}
		wait = nextAnswerTimeout
	}
	return total, nil
}
