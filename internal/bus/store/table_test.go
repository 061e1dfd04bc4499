package store_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func numbers(t *testing.T, b *bustest.Bus, s *bus.Service) store.Table[int] {
	table, err := store.OpenTable[int](b.Ctx, s.JetStream, store.NewBucket("NUMBERS", "test", 0))
	bustest.Check(t, err)
	return table
}

func TestATableIsReadWholeAtAnySize(t *testing.T) {
	b := bustest.Start(t)
	table := numbers(t, b, b.Service("test"))
	for _, size := range []int{0, 1, 30, 31, 32, 33, 96, 500} {
		for i := range size {
			_, err := table.Put(b.Ctx, fmt.Sprintf("of%d.%d", size, i), i+1)
			bustest.Check(t, err)
		}
		bustest.Check(t, table.Create(b.Ctx, fmt.Sprintf("of%d.gone", size), 1000))
		bustest.Check(t, table.Delete(b.Ctx, fmt.Sprintf("of%d.gone", size)))
		sum := 0
		bustest.Check(t, table.Each(b.Ctx, fmt.Sprintf("of%d.*", size), func(row store.Row[int]) error {
			sum += row.Value
			return nil
		}))
		if sum != size*(size+1)/2 {
			t.Errorf("%d rows add up to %d", size, sum)
		}
	}
}

func TestAFollowerSeesEveryWritersChanges(t *testing.T) {
	b := bustest.Start(t)
	reader := b.Service("reader")
	table := numbers(t, b, b.Service("writer"))
	bustest.Check(t, table.Create(b.Ctx, "old", 1))
	rows := make(chan store.Row[int], 100)
	_, err := numbers(t, b, reader).Follow(b.Ctx, reader, func(row store.Row[int]) { rows <- row })
	bustest.Check(t, err)
	if len(rows) != 1 {
		t.Fatalf("%d rows were loaded at the start", len(rows))
	}
	var writers sync.WaitGroup
	for range 20 {
		writers.Go(func() {
			if _, err := table.Update(b.Ctx, "count", func(n *int, _ bool) (bool, error) { *n++; return true, nil }); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	bustest.Check(t, table.Delete(b.Ctx, "old"))
	count := 0
	for row := <-rows; !row.Deleted; row = <-rows {
		count = row.Value
	}
	if count != 20 {
		t.Errorf("the count came to %d", count)
	}
}
