package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/client/retry"
)

// maxReplicaSilence is less than the time after which a stream's replicas elect another leader.
const maxReplicaSilence = 3 * time.Second

// streamInfo asks a stream's leader for its state, including the subjects that match filter if one is given. Unlike the
// client's own call, it takes one round trip and is safe for concurrent use.
func streamInfo(ctx context.Context, conn *nats.Conn, stream, filter string) (*jetstream.StreamInfo, error) {
	request, err := json.Marshal(map[string]string{"subjects_filter": filter})
	if err != nil {
		return nil, err
	}
	return retry.JetStreamValue(ctx, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		msg, err := conn.RequestWithContext(ctx, "$JS.API.STREAM.INFO."+stream, request)
		if err != nil {
			return nil, err
		}
		var reply struct {
			jetstream.StreamInfo
			Error *jetstream.APIError `json:"error"`
		}
		if err := json.Unmarshal(msg.Data, &reply); err != nil {
			return nil, err
		}
		if reply.Error != nil {
			return nil, reply.Error
		}
		return &reply.StreamInfo, requireLeader(&reply.StreamInfo)
	})
}

// listSubjects is [streamInfo] for a filter that may match more subjects than one reply holds.
func listSubjects(ctx context.Context, stream jetstream.Stream, filter string) (*jetstream.StreamInfo, error) {
	return retry.JetStreamValue(ctx, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		info, err := stream.Info(ctx, jetstream.WithSubjectFilter(filter))
		if err != nil {
			return nil, err
		}
		return info, requireLeader(info)
	})
}

// requireLeader refuses the answer that a replica gives while there is no leader, since it may be behind.
func requireLeader(info *jetstream.StreamInfo) error {
	if isReplicated(info) && info.Cluster.Leader == "" {
		return fmt.Errorf("the stream %s has no leader: %w", info.Config.Name, jetstream.ErrNoStreamResponse)
	}
	return nil
}

func isReplicated(info *jetstream.StreamInfo) bool {
	return info.Cluster != nil && info.Config.Replicas > 1
}

// confirmLoss fails unless the loss is still there a second later, according to a leader that has lately heard from a
// replica. A leader that has been cut off goes on answering for a while, and its old state would look like loss.
func confirmLoss(ctx context.Context, conn *nats.Conn, cp checkpoint, first *jetstream.StreamInfo) error {
	if !isReplicated(first) {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Second):
	}
	info, err := streamInfo(ctx, conn, first.Config.Name, "")
	if err != nil {
		return err
	}
	hasLiveReplica := slices.ContainsFunc(info.Cluster.Replicas, func(peer *jetstream.PeerInfo) bool {
		return peer.Active > 0 && peer.Active < maxReplicaSilence
	})
	if !hasLiveReplica || cp.findLoss(info) == "" {
		return fmt.Errorf("it is changing its leader: %w", jetstream.ErrNoStreamResponse)
	}
	return nil
}

// confirmAbsence fails if the bus lists a stream. It is needed because a server of a cluster also answers "not found"
// for a stream that it has yet to open.
func confirmAbsence(ctx context.Context, js jetstream.JetStream, stream string) error {
	ctx, cancel := context.WithTimeout(ctx, retry.RequestTimeout)
	defer cancel()
	names := js.StreamNames(ctx)
	isKnown := false
	for name := range names.Name() {
		isKnown = isKnown || name == stream
	}
	if isKnown {
		return fmt.Errorf("it is not open yet: %w", jetstream.ErrNoStreamResponse)
	}
	return names.Err()
}

// createStream makes a stream. If the bus could not recover an earlier stream of that name, the new one starts from its remaining files.
func createStream(ctx context.Context, js jetstream.JetStream, cfg jetstream.StreamConfig) (stream jetstream.Stream, err error) {
	const (
		storeFailed = 10049
		// At each attempt nats-server cuts one damaged block short, and then fails.
		maxAttempts = 100
	)
	for range maxAttempts {
		stream, err = js.CreateStream(ctx, cfg)
		if api, isAPI := errors.AsType[*jetstream.APIError](err); !isAPI || api.ErrorCode != storeFailed {
			return stream, err
		}
	}
	return nil, fmt.Errorf("%w. Unless the disk is full, its files are damaged. %s", err, adviceForBlock(cfg.Name))
}
