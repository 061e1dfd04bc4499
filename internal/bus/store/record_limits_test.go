package store_test

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func TestAFullRecordDropsOnlyTheListsThatNoReportCanNeed(t *testing.T) {
	b := bustest.Start(t)
	service := b.Service("test")
	lists, err := store.Reports.Open(b.Ctx, service.JetStream)
	bustest.Check(t, err)
	put := func(name string) {
		_, err := lists.Put(b.Ctx, blob.ListPrefix+name, []byte(name))
		bustest.Check(t, err)
	}
	for _, name := range []string{"renewed", "old", "recent"} {
		put(name)
	}
	for range 2 {
		_, err := service.JetStream.Publish(b.Ctx, events.RecordSubject(events.TypeReportStored, "web"), nil)
		bustest.Check(t, err)
	}
	put("renewed")
	old, err := lists.Get(b.Ctx, blob.ListPrefix+"old")
	bustest.Check(t, err)
	record, err := service.JetStream.Stream(b.Ctx, events.StreamRecord)
	bustest.Check(t, err)
	dropped, err := record.GetMsg(b.Ctx, 1)
	bustest.Check(t, err)

	_, err = service.DropOldestWithMargin(b.Ctx, dropped.Time.Sub(old.Created()))
	bustest.Check(t, err)
	for name, want := range map[string]error{"old": jetstream.ErrKeyNotFound, "recent": nil, "renewed": nil} {
		if _, err := lists.Get(b.Ctx, blob.ListPrefix+name); !errors.Is(err, want) {
			t.Errorf("the %s list: got %v, want %v", name, err, want)
		}
	}
	bustest.Check(t, service.AuditStores(b.Ctx))
	if damage, err := service.Damage(b.Ctx); len(damage) > 0 || err != nil {
		t.Errorf("the purge looks like damage: %+v, %v", damage, err)
	}
}
