package graph

import (
	"flag"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func TestWalkAndCyclesAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 9).Draw(t, "size")
		vertex, g := rapid.IntRange(0, size-1), New(size)
		for range rapid.IntRange(0, 12).Draw(t, "edges") {
			g.Add(vertex.Draw(t, "from"), vertex.Draw(t, "to"), false)
		}
		joined := func(from, to int) bool { return slices.Contains(g.Out(from), Edge{To: to}) }

		// The plain way: each time, take the lowest vertex that nothing waiting leads to.
		walk, waiting := g.Walk(), make([]int, size)
		for i := range waiting {
			waiting[i] = i
		}
		for {
			i := slices.IndexFunc(waiting, func(to int) bool {
				return !slices.ContainsFunc(waiting, func(from int) bool { return joined(from, to) })
			})
			got, found := walk.Next()
			if found != (i >= 0) || found && got != waiting[i] {
				t.Fatalf("took %d (%v) of %v", got, found, waiting)
			}
			if !found {
				break
			}
			walk.Done(got)
			waiting = slices.Delete(waiting, i, i+1)
		}

		cycles := g.Cycles()
		if (len(cycles) == 0) != (len(waiting) == 0) {
			t.Fatalf("the cycles are %v, and %v never came", cycles, waiting)
		}
		for _, cycle := range cycles {
			for i, from := range cycle.Path {
				if !joined(from, cycle.Path[(i+1)%len(cycle.Path)]) || !slices.Contains(cycle.Members, from) {
					t.Fatalf("%v is no cycle", cycle)
				}
			}
		}
	})
}
