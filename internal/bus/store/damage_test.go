package store_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

const (
	numbersStream = "KV_NUMBERS"
	middle        = "$KV.NUMBERS.key005"
)

// wantDamage opens the table anew, has every store read through, and compares the names of those that are damaged.
func wantDamage(t *testing.T, b *bustest.Bus, want string) *bus.Service {
	t.Helper()
	s := b.Service("auditor")
	table := numbers(t, b, s)
	bustest.Check(t, s.AuditStores(b.Ctx))
	if _, err := table.Rows(b.Ctx, ">"); !store.IsLoss(err) {
		bustest.Check(t, err)
	}
	damage, err := s.Damage(b.Ctx)
	bustest.Check(t, err)
	var names []string
	for _, store := range damage {
		names = append(names, store.Store)
	}
	if strings.Join(names, " ") != want {
		t.Fatalf("the damage is %v, want it in %q", damage, want)
	}
	return s
}

func TestLossIsFoundAndStandsUntilItIsAccepted(t *testing.T) {
	for name, harm := range map[string]func(*testing.T, *bustest.Bus){
		"bad bytes after a crash": func(_ *testing.T, b *bustest.Bus) {
			b.DropIndex(numbersStream)
			b.DamageBlock(numbersStream, middle)
		},
		"a missing block": func(t *testing.T, b *bustest.Bus) {
			bustest.Check(t, os.Remove(filepath.Join(b.StreamDir(numbersStream), "msgs", "1.blk")))
		},
		"a block that is cut short": func(t *testing.T, b *bustest.Bus) {
			bustest.Check(t, os.Truncate(filepath.Join(b.StreamDir(numbersStream), "msgs", "1.blk"), 200))
		},
		"bad settings": func(t *testing.T, b *bustest.Bus) {
			bustest.Check(t, os.WriteFile(filepath.Join(b.StreamDir(numbersStream), "meta.inf"), nil, 0o600))
		},
		"a missing folder": func(t *testing.T, b *bustest.Bus) { bustest.Check(t, os.RemoveAll(b.StreamDir(numbersStream))) },
	} {
		t.Run(name, func(t *testing.T) {
			b := bustest.Start(t)
			writer := b.Service("writer")
			fill(t, b, numbers(t, b, writer).Checkpointing(store.AllWrites), 10, 1)
			b.Stop()
			harm(t, b)
			b.Resume()
			if rows, err := numbers(t, b, b.Service("reader")).Snapshot(b.Ctx, ">"); !store.IsDamage(err) {
				t.Fatalf("a snapshot gave %d rows and %v", len(rows), err)
			}

			b.Stop()
			b.Resume()
			s := wantDamage(t, b, "numbers")
			if err := s.Healthy(b.Ctx); !errors.Is(err, store.ErrDamaged) {
				t.Errorf("the service's health is %v", err)
			}
			bustest.Check(t, s.AcceptDamage(b.Ctx, "numbers"))
			_, err := numbers(t, b, wantDamage(t, b, "")).Snapshot(b.Ctx, ">")
			bustest.Check(t, err)
		})
	}
}

func TestRowsThatGoBackToEarlierValuesAreALoss(t *testing.T) {
	b := bustest.Start(t)
	table := numbers(t, b, b.Service("writer")).Checkpointing(store.AllWrites)
	fill(t, b, table, 10, 1)
	fill(t, b, table, 5, 1000)
	b.Stop()
	path := filepath.Join(b.StreamDir(numbersStream), "msgs", "1.blk")
	block, err := os.Stat(path)
	bustest.Check(t, err)
	bustest.Check(t, os.Truncate(path, block.Size()*4/5))
	b.Resume()
	wantDamage(t, b, "numbers")
}

func TestTheAdviceForADamagedBlockWorks(t *testing.T) {
	b := bustest.Start(t)
	fill(t, b, numbers(t, b, b.Service("writer")).Checkpointing(store.AllWrites), 10, 1)
	b.Stop()
	b.DamageBlock(numbersStream, middle)
	b.Resume()
	s := wantDamage(t, b, "numbers")
	table := numbers(t, b, s)
	_, err := table.Update(b.Ctx, keyOf(6), func(*int, bool) (bool, error) { return true, nil })
	bustest.Check(t, err)
	_, getErr := table.Disposable().GetRow(b.Ctx, keyOf(5))
	_, swapErr := table.Swap(b.Ctx, keyOf(5), 2, 0)
	for _, err := range []error{getErr, swapErr, s.AcceptDamage(b.Ctx, "numbers")} {
		if !store.IsUnreadable(err) || !strings.Contains(err.Error(), "streams/KV_NUMBERS/msgs/index.db") {
			t.Errorf("got %v", err)
		}
	}

	b.Stop()
	b.DropIndex(numbersStream)
	b.Resume()
	s = wantDamage(t, b, "numbers")
	bustest.Check(t, s.AcceptDamage(b.Ctx, "numbers"))
	table = numbers(t, b, s)
	if rows, err := table.Snapshot(b.Ctx, ">"); len(rows) != 5 {
		t.Errorf("%d rows are left: %v", len(rows), err)
	}
	fill(t, b, table, 10, 2)
	wantDamage(t, b, "")
}

func TestLossInTheRecordIsFound(t *testing.T) {
	b := bustest.Start(t)
	s := b.Service("writer")
	for _, key := range []string{"a", "b", "c"} {
		bustest.Check(t, s.Announce(b.Ctx, events.TypeDuplicateEnded, "web-"+key, api.Run{}, key, events.Duplicate{}))
	}
	wantDamage(t, b, "")
	b.Stop()
	b.DamageBlock(events.StreamRecord, "web-b")
	b.Resume()
	wantDamage(t, b, "events")
}

func TestABusStartsWithDamagedCheckpoints(t *testing.T) {
	b := bustest.Start(t)
	fill(t, b, numbers(t, b, b.Service("writer")).Checkpointing(store.AllWrites), 10, 1)
	b.LoseRow("BUNRAKU_STORES", events.StreamRecord)
	wantDamage(t, b, "")
}

func TestWhatIsRemovedOnPurposeIsNoLoss(t *testing.T) {
	b := bustest.Start(t)
	s := b.Service("writer")
	table := numbers(t, b, s).Checkpointing(store.AllWrites)
	crash := func() {
		t.Helper()
		wantDamage(t, b, "")
		b.Stop()
		b.DropIndex(numbersStream)
		b.Resume()
		s = wantDamage(t, b, "")
		table = numbers(t, b, s).Checkpointing(store.AllWrites)
	}
	fill(t, b, table, 10, 1)
	bustest.Check(t, table.Delete(b.Ctx, keyOf(0)))
	crash()

	t.Log("the rows grow too old")
	stream, err := s.JetStream.Stream(b.Ctx, numbersStream)
	bustest.Check(t, err)
	settings := stream.CachedInfo().Config
	setAge := func(age time.Duration) {
		settings.MaxAge, settings.Duplicates = age, age
		_, err := s.JetStream.UpdateStream(b.Ctx, settings)
		bustest.Check(t, err)
	}
	setAge(100 * time.Millisecond)
	for info := stream.CachedInfo(); info.State.Msgs > 0; {
		info, err = stream.Info(b.Ctx)
		bustest.Check(t, err)
	}
	crash()
	setAge(0)

	t.Log("the newest rows are purged, and then the rest")
	fill(t, b, table, 10, 2)
	for _, from := range []int{5, 0} {
		rows, err := table.Snapshot(b.Ctx, ">")
		bustest.Check(t, err)
		bustest.Check(t, table.Purge(b.Ctx, rows[from:]))
		crash()
	}
}

func TestRowsThatExpireAfterTheyWereCountedAreNoLoss(t *testing.T) {
	b := bustest.Start(t)
	s := b.Service("writer")
	table := numbers(t, b, s).Checkpointing(store.AllWrites)
	stream, err := s.JetStream.Stream(b.Ctx, numbersStream)
	bustest.Check(t, err)
	settings := stream.CachedInfo().Config
	settings.MaxAge, settings.Duplicates = time.Second, time.Second
	_, err = s.JetStream.UpdateStream(b.Ctx, settings)
	bustest.Check(t, err)
	fill(t, b, table, 3, 1)
	for left := 3; left > 0; {
		rows, err := table.Snapshot(b.Ctx, ">")
		bustest.Check(t, err)
		left = len(rows)
	}
	wantDamage(t, b, "")
}

func TestARecordThatIsCutToSizeIsNoLoss(t *testing.T) {
	b := bustest.Start(t)
	s := b.Service("writer")
	reports, err := store.Reports.Open(b.Ctx, s.JetStream)
	bustest.Check(t, err)
	for _, key := range []string{"a", "b", "c"} {
		_, err := reports.PutString(b.Ctx, "chunk."+key, "large")
		bustest.Check(t, err)
		bustest.Check(t, s.Announce(b.Ctx, events.TypeDuplicateEnded, "web", api.Run{}, key, events.Duplicate{}))
	}
	// A service that opens the stores notes what they hold now, or compares them with that.
	wantSound := func() {
		t.Helper()
		_, err := store.Reports.Open(b.Ctx, b.Service("reader").JetStream)
		bustest.Check(t, err)
		wantDamage(t, b, "")
	}
	wantSound()
	_, err = s.DropOldest(b.Ctx)
	bustest.Check(t, err)
	if _, err := reports.Get(b.Ctx, "chunk.a"); !errors.Is(err, jetstream.ErrKeyNotFound) {
		t.Fatalf("the oldest report is not gone: %v", err)
	}
	wantSound()

	b.Stop()
	b.DropIndex(events.StreamRecord)
	b.Resume()
	wantSound()
}

func TestAnUnreadableRowStopsOnlyThoseWhoNeedIt(t *testing.T) {
	b := bustest.Start(t)
	s := b.Service("test")
	table := numbers(t, b, s)
	fill(t, b, table, 3, 1)
	b.SpoilRow("NUMBERS", keyOf(1))
	rows, err := table.Rows(b.Ctx, ">")
	if err != nil || len(rows) != 3 || rows[0].Value+rows[1].Value != 2 || !store.IsUnreadable(rows[2].Unreadable) {
		t.Fatalf("the rows are %v: %v", rows, err)
	}
	follower, err := table.Follow(b.Ctx, s, func(store.Row[int]) {})
	bustest.Check(t, err)
	_, _, getErr := table.Get(b.Ctx, keyOf(1))
	_, snapshotErr := table.Snapshot(b.Ctx, ">")
	for _, err := range []error{getErr, snapshotErr, follower.Whole(b.Ctx)} {
		if !store.IsUnreadable(err) {
			t.Errorf("a reader of the row got %v", err)
		}
	}
	wantDamage(t, b, "numbers")

	row, err := table.GetRow(b.Ctx, keyOf(1))
	bustest.Check(t, err)
	if swapped, err := table.Swap(b.Ctx, row.Key, 5, row.Revision); !swapped {
		t.Fatalf("the row was not replaced: %v", err)
	}
	bustest.Check(t, follower.CatchUp(b.Ctx))
	bustest.Check(t, follower.Whole(b.Ctx))
	wantDamage(t, b, "")
}

func TestARowOfALaterVersionIsNeverDropped(t *testing.T) {
	b := bustest.Start(t)
	s := b.Service("test")
	table := numbers(t, b, s).Disposable()
	_, err := s.JetStream.Publish(b.Ctx, "$KV.NUMBERS.later", []byte(`{"version":99,"value":"text"}`), jetstream.WithExpectStream(numbersStream))
	bustest.Check(t, err)
	for range 2 {
		if _, _, err := table.Get(b.Ctx, "later"); err == nil || !strings.Contains(err.Error(), "upgrade it") {
			t.Fatalf("got %v", err)
		}
	}
}

func TestAListingDoesNotWaitForACheckpointThatCannotBeWritten(t *testing.T) {
	b := bustest.Start(t)
	table := numbers(t, b, b.Service("reader"))
	js, err := jetstream.New(b.Connect("test"))
	bustest.Check(t, err)
	checkpoints, err := js.Stream(b.Ctx, store.CheckpointStream)
	bustest.Check(t, err)
	// As on a full disk, writes get no answer.
	config := checkpoints.CachedInfo().Config
	config.NoAck = true
	_, err = js.UpdateStream(b.Ctx, config)
	bustest.Check(t, err)
	fill(t, b, table, 3, 1)

	ctx, cancel := context.WithTimeout(b.Ctx, 8*time.Second)
	defer cancel()
	rows, err := table.Rows(ctx, ">")
	if len(rows) != 3 || err != nil || ctx.Err() != nil {
		t.Errorf("the listing gave %d rows and %v, and its context is at %v", len(rows), err, ctx.Err())
	}
}

func TestDamagedBytesAreReportedBeforeALossThatTheyKeepFromBeingMended(t *testing.T) {
	b := bustest.Start(t)
	fill(t, b, numbers(t, b, b.Service("writer")).Checkpointing(store.AllWrites), 10, 1)
	js, err := jetstream.New(b.Connect("test"))
	bustest.Check(t, err)
	stream, err := js.Stream(b.Ctx, numbersStream)
	bustest.Check(t, err)
	bustest.Check(t, stream.Purge(b.Ctx, jetstream.WithPurgeSubject("$KV.NUMBERS.key001")))
	b.Stop()
	b.DamageBlock(numbersStream, middle)
	b.Resume()

	s := wantDamage(t, b, "numbers")
	if err := numbers(t, b, s).Whole(b.Ctx); !store.IsLoss(err) {
		t.Fatalf("the store has lost a row, and says %v", err)
	}
	damage, err := s.Damage(b.Ctx)
	bustest.Check(t, err)
	if !strings.Contains(damage[0].Problem, "index.db") {
		t.Errorf("the advice is %q", damage[0].Problem)
	}
}
