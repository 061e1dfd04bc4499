package store_test

import (
	"fmt"
	"testing"

	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func keyOf(i int) string { return fmt.Sprintf("key%03d", i) }

func fill(t *testing.T, b *bustest.Bus, table store.Table[int], size, value int) {
	t.Helper()
	for i := range size {
		_, err := table.Put(b.Ctx, keyOf(i), value)
		bustest.Check(t, err)
	}
}

func TestEachVisitsOnceARowThatKeepsAheadOfIt(t *testing.T) {
	const size = 200
	b := bustest.Start(t)
	table := numbers(t, b, b.Service("test"))
	fill(t, b, table, size, 1)
	visits := map[string]int{}
	bustest.Check(t, table.Each(b.Ctx, ">", func(row store.Row[int]) error {
		visits[row.Key]++
		for _, key := range []string{row.Key, keyOf(size - 1)} {
			_, err := table.Put(b.Ctx, key, 2)
			bustest.Check(t, err)
		}
		return nil
	}))
	for i := range size {
		if visits[keyOf(i)] != 1 {
			t.Errorf("%s was visited %d times", keyOf(i), visits[keyOf(i)])
		}
	}
}

func TestAListingOutlivesItsConsumer(t *testing.T) {
	const size = 200
	b := bustest.Start(t)
	service := b.Service("test")
	table := numbers(t, b, service)
	fill(t, b, table, size, 1)
	stream, err := service.JetStream.Stream(b.Ctx, "KV_NUMBERS")
	bustest.Check(t, err)
	visits := 0
	lost := 0
	bustest.Check(t, table.Each(b.Ctx, ">", func(store.Row[int]) error {
		visits++
		if visits == size/4 {
			for name := range stream.ConsumerNames(b.Ctx).Name() {
				bustest.Check(t, stream.DeleteConsumer(b.Ctx, name))
				lost++
			}
		}
		return nil
	}))
	if visits != size || lost == 0 {
		t.Errorf("%d rows were visited, and %d consumers lost", visits, lost)
	}
}

func TestNoReaderMissesARowBesideWriters(t *testing.T) {
	const size = 300
	b := bustest.Start(t)
	table := numbers(t, b, b.Service("writer"))
	fill(t, b, table, size, 1)
	b.KeepRewriting("NUMBERS")
	for round := 1; round <= 5; round++ {
		rows, err := table.Snapshot(b.Ctx, ">")
		if err != nil || len(rows) != size {
			t.Fatalf("a snapshot has %d rows: %v", len(rows), err)
		}

		reader, latest := b.Service("reader"), map[string]int{}
		follower, err := numbers(t, b, reader).Follow(b.Ctx, reader, func(row store.Row[int]) { latest[row.Key] = row.Value })
		bustest.Check(t, err)
		// From here on it reads only when it is told to.
		reader.Stop()
		for _, value := range []int{round, round + 1} {
			for i := range size {
				if latest[keyOf(i)] != value {
					t.Fatalf("the follower has %d for %s, not %d", latest[keyOf(i)], keyOf(i), value)
				}
			}
			fill(t, b, table, size, round+1)
			bustest.Check(t, follower.CatchUp(b.Ctx))
		}
	}
}
