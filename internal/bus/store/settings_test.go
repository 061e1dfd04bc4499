package store_test

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func TestNewerFormatsAreRefused(t *testing.T) {
	b := bustest.Start(t)
	js := b.Service("test").JetStream
	_, err := js.CreateKeyValue(b.Ctx, jetstream.KeyValueConfig{Bucket: blob.ReportsBucket, Metadata: map[string]string{"bunraku.format": "2"}})
	bustest.Check(t, err)
	if _, err := store.Reports.Open(b.Ctx, js); err == nil || !strings.Contains(err.Error(), "is in format 2") {
		t.Errorf("a newer bucket: %v", err)
	}

	kv, err := store.RecentRuns.Open(b.Ctx, js)
	bustest.Check(t, err)
	_, err = kv.PutString(b.Ctx, "key", `{"version":2,"value":[]}`)
	bustest.Check(t, err)
	table, err := store.OpenTable[string](b.Ctx, js, store.RecentRuns)
	bustest.Check(t, err)
	if _, _, err := table.Get(b.Ctx, "key"); err == nil || !strings.Contains(err.Error(), "is in format 2") {
		t.Errorf("a newer value: %v", err)
	}
}
