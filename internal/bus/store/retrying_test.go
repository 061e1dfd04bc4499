package store_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// lossyLink loses one request, as a connection does that drops just after it was sent.
type lossyLink struct {
	net.Conn
	mu     sync.Mutex
	doomed string
}

func (l *lossyLink) Dial(network, address string) (_ net.Conn, err error) {
	l.Conn, err = net.Dial(network, address)
	return l, err
}

// lose dooms the next request to a subject that starts so, and returns what was doomed before.
func (l *lossyLink) lose(subject string) (spared string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	spared, l.doomed = l.doomed, subject
	return spared
}

func (l *lossyLink) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.doomed != "" && bytes.Contains(p, []byte("PUB "+l.doomed)) {
		// To a subject of the same length, which has a listener that never answers.
		p, l.doomed = bytes.Replace(p, []byte("PUB $JS."), []byte("PUB LOST"), 1), ""
	}
	return l.Conn.Write(p)
}

func TestALostRequestDoesNotUseUpItsCallersDeadline(t *testing.T) {
	const rows = 40 // enough for a consumer to read some
	b := bustest.Start(t)
	listener := b.Connect("listener")
	_, err := listener.SubscribeSync("LOSTAPI.>")
	bustest.Check(t, errors.Join(err, listener.Flush()))
	table := numbers(t, b, b.Service("writer"))
	for i := range rows {
		bustest.Check(t, table.Create(b.Ctx, fmt.Sprint("row.", i), i))
	}

	readAll := func(_ *bus.Service, table store.Table[int]) error {
		found, err := table.Snapshot(b.Ctx, "row.*")
		if err == nil && len(found) != rows {
			return fmt.Errorf("read %d rows", len(found))
		}
		return err
	}
	var cases sync.WaitGroup // each waits out a time-out, so they run side by side
	for _, c := range []struct {
		name, api string
		ask       func(*bus.Service, store.Table[int]) error
	}{
		{"opening a table's stream", "STREAM.INFO", readAll},
		{"reading a row", "STREAM.MSG.GET", readAll},
		{"reading many rows", "CONSUMER.CREATE", readAll},
		{"purging a row", "STREAM.PURGE", func(_ *bus.Service, table store.Table[int]) error {
			revision, putErr := table.Put(b.Ctx, "purged", 1)
			purgeErr := table.Purge(b.Ctx, []store.Row[int]{{Key: "purged", Revision: revision}})
			if _, left, err := table.Get(b.Ctx, "purged"); left > 0 || err != nil {
				return errors.Join(err, purgeErr, errors.New("the row is still there"))
			}
			return errors.Join(putErr, purgeErr)
		}},
		{"finding the record's end", "STREAM.MSG.GET", func(s *bus.Service, _ store.Table[int]) error {
			record, err := s.JetStream.Stream(b.Ctx, events.StreamRecord)
			if err == nil {
				_, err = bus.LastPlace(b.Ctx, record, []events.Type{events.TypeReportStored})
			}
			return err
		}},
		{"a check of health", "STREAM.INFO", func(s *bus.Service, _ store.Table[int]) error {
			if err := s.Healthy(b.Ctx); !errors.Is(err, context.DeadlineExceeded) {
				return errors.Join(err, errors.New("it did not say that the record gave no answer"))
			}
			return s.Healthy(b.Ctx)
		}},
	} {
		link := &lossyLink{}
		conn, err := bus.Connect(listener.Opts.Servers[0], "test", b.Log, nats.SetCustomDialer(link))
		bustest.Check(t, err)
		t.Cleanup(conn.Close)
		s, err := bus.NewService(b.Ctx, conn, "test", b.Log)
		bustest.Check(t, err)
		t.Cleanup(s.Stop)
		table := numbers(t, b, s)
		link.lose("$JS.API." + c.api)
		cases.Go(func() {
			if err := c.ask(s, table); err != nil {
				t.Errorf("%s: %v", c.name, err)
			}
			if spared := link.lose(""); spared != "" {
				t.Errorf("%s sent nothing to %s", c.name, spared)
			}
		})
	}
	cases.Wait()
}
