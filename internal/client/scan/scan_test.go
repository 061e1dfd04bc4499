package scan_test

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/client/scan"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// lateStream makes consumers whose first fetch finds nobody listening, as happens now and then in a cluster.
type lateStream struct{ jetstream.Stream }

func (s lateStream) CreateConsumer(ctx context.Context, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	consumer, err := s.Stream.CreateConsumer(ctx, config)
	return &lateConsumer{Consumer: consumer}, err
}

type lateConsumer struct {
	jetstream.Consumer
	isListening bool
}

func (c *lateConsumer) FetchNoWait(batch int) (jetstream.MessageBatch, error) {
	if c.isListening {
		return c.Consumer.FetchNoWait(batch)
	}
	c.isListening = true
	return unheardFetch{}, nil
}

type unheardFetch struct{}

func (unheardFetch) Error() error { return nats.ErrNoResponders }

func (unheardFetch) Messages() <-chan jetstream.Msg {
	none := make(chan jetstream.Msg)
	close(none)
	return none
}

func TestAScanWaitsForItsConsumerToListen(t *testing.T) {
	b := bustest.Start(t)
	js := b.Service("test").JetStream
	stream, err := js.CreateStream(b.Ctx, jetstream.StreamConfig{Name: "LETTERS", Subjects: []string{"letters"}})
	bustest.Check(t, err)
	for _, letter := range []string{"a", "b"} {
		_, err := js.Publish(b.Ctx, "letters", []byte(letter))
		bustest.Check(t, err)
	}
	got := ""
	err = scan.Stream(b.Ctx, lateStream{stream}, jetstream.ConsumerConfig{}, 2, func(msg jetstream.Msg, _ *jetstream.MsgMetadata) error {
		got += string(msg.Data())
		return nil
	})
	if got != "ab" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
