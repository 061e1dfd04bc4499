package dispatcher

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/ack"
	"github.com/bunraku-project/bunraku/internal/client/retry"
)

// A request on events.SubjectRequestRun is "unattributed", since the subject does not name its sender. It reaches the
// dispatcher twice: live, which allows a reply, and from a stream, which keeps it while no dispatcher runs. Whichever
// comes first makes the job. A bare request, which is plain JSON and not an event, has no ID to show that the two are
// the same, so they are paired by their body and their time.

const (
	requestStream = "BUNRAKU_RUN_REQUESTS"
	// pairingWindow is how far apart the two sightings of a request may be, clocks included.
	pairingWindow = time.Minute
)

// sighting is a bare request that has been seen one way or both.
type sighting struct {
	JobID string    `json:"job_id"`
	Time  time.Time `json:"time"`
	// Live says that it has been seen live, or never will be.
	Live bool `json:"live,omitempty"`
	// Sequence is its place in the stream, once it has been seen there.
	Sequence uint64 `json:"sequence,omitempty"`
}

func (s *Service) openStoredRequests(ctx context.Context) (err error) {
	bucket := store.NewBucket("BUNRAKU_SIGHTINGS", "dispatcher: bare run requests, by their body", maxExpiry)
	if s.sightings, err = store.OpenTable[[]sighting](ctx, s.bus.JetStream, bucket); err != nil {
		return err
	}
	return store.OpenStream(ctx, s.bus.JetStream, jetstream.StreamConfig{
		Name:        requestStream,
		Description: "run requests that no dispatcher has read yet",
		Subjects:    []string{events.SubjectRequestRun},
		Retention:   jetstream.WorkQueuePolicy,
		// The stream must not answer a request, since the sender waits for the dispatcher's reply.
		NoAck:    true,
		MaxAge:   maxExpiry,
		MaxBytes: 64 << 20,
		Discard:  jetstream.DiscardNew,
	})
}

func (s *Service) answerUnattributed(ctx context.Context, msg *nats.Msg) *nats.Msg {
	return s.reply(ctx, msg, func(ctx context.Context) (events.Event, error) {
		seen := sighting{Time: time.Now(), Live: true}
		j, err := s.acceptUnattributed(ctx, message{header: msg.Header, body: msg.Data}, seen)
		if err != nil {
			return events.Event{}, err
		}
		return s.acceptedEvent(j)
	})
}

// readStoredRequests accepts the requests in the stream, until the service stops.
func (s *Service) readStoredRequests(ctx context.Context) {
	warn := func(err error) { s.bus.Log.Warn().Err(err).Msg("reading the stored run requests") }
	consume := func() error {
		consumer, err := s.bus.JetStream.CreateOrUpdateConsumer(ctx, requestStream, jetstream.ConsumerConfig{
			Durable:   "dispatcher",
			AckPolicy: jetstream.AckExplicitPolicy,
			AckWait:   15 * time.Second,
		})
		if err != nil {
			return err
		}
		return ack.Loop{Consumer: consumer, Handle: s.acceptStored, OnError: warn}.Run(ctx)
	}
	notify := backoff.WithNotify(func(err error, _ time.Duration) { warn(err) })
	// This returns only when ctx ends, so its error says nothing.
	_ = retry.Do(ctx, retry.Backoff(retry.ShortestDelay, retry.LongestDelay), consume, notify)
}

// acceptStored accepts a request from the stream. It puts a refusal on the record, since the sender may not have asked
// for a reply.
func (s *Service) acceptStored(ctx context.Context, msg jetstream.Msg) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	// A request from before this instance started will never be seen live.
	seen := sighting{Time: meta.Timestamp, Sequence: meta.Sequence.Stream, Live: meta.Timestamp.Before(s.started)}
	if _, err = s.acceptUnattributed(ctx, message{header: msg.Headers(), body: msg.Data()}, seen); !rpc.IsRefusal(err) {
		return err
	}
	key := strconv.FormatUint(seen.Sequence, 10) + seen.Time.UTC().String()
	return s.bus.Announce(ctx, events.TypeJobRefused, "", api.Run{}, key, events.JobRefused{Reason: bus.Clip(err.Error())})
}

func (s *Service) acceptUnattributed(ctx context.Context, m message, seen sighting) (*job, error) {
	request, identity, err := parseRequest(m)
	if err != nil {
		return nil, err
	}
	id := bus.StableID(events.Unattributed, identity)
	if identity == "" {
		seen.JobID = uuid.NewString()
		_, err = s.sightings.Update(ctx, rpc.Token(string(m.body)), func(earlier *[]sighting, _ bool) (bool, error) {
			*earlier, id = pair(*earlier, seen)
			return true, nil
		})
		if err != nil {
			return nil, err
		}
	}
	return s.accept(ctx, id, request, events.Unattributed, seen.Time)
}

// pair adds a sighting to the earlier ones of the same body, and returns the job that it belongs to. If it cannot
// tell, it makes a second job, so that no request is lost.
func pair(earlier []sighting, seen sighting) ([]sighting, string) {
	stored := seen.Sequence > 0
	isSameMessage := func(e sighting) bool { return stored && e.Sequence == seen.Sequence }
	if i := slices.IndexFunc(earlier, isSameMessage); i >= 0 {
		// The stream has delivered the same message again.
		return earlier, earlier[i].JobID
	}
	if stored {
		// The stream is read in order, so once it has got this far, no stored request can still pair with these older
		// sightings.
		earlier = slices.DeleteFunc(earlier, func(e sighting) bool { return seen.Time.Sub(e.Time) > 2*pairingWindow })
	}
	for i, e := range earlier {
		// An earlier sighting can pair with this one if it has not yet been seen this way.
		canPair := !e.Live
		if stored {
			canPair = e.Sequence == 0
		}
		if canPair && e.Time.Sub(seen.Time).Abs() < pairingWindow {
			earlier[i].Live = true
			earlier[i].Sequence = max(e.Sequence, seen.Sequence)
			return earlier, e.JobID
		}
	}
	return append(earlier, seen), seen.JobID
}
