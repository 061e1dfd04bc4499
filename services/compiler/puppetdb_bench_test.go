//go:build unix

package compiler

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Each node of BenchmarkSelectiveQuery has this many values in its facts, of which a tenth are its own, and as many
// resources. A rack has the same number of nodes in a fleet of any size.
const (
	valuesPerNode = 200
	nodesPerRack  = 10
)

// BenchmarkSelectiveQuery times queries of few nodes, through the call that the query API makes, among 1,000 nodes and
// among 10,000. It fails if the second takes over twice as long. The two fleets take turns, so a busy machine slows both.
func BenchmarkSelectiveQuery(b *testing.B) {
	small := startQueriedFleet(b, 1_000)
	large := startQueriedFleet(b, 10_000)
	for _, c := range []struct {
		name, query string
		rows        int
	}{
		{"certname", `inventory { certname = "node77" }`, 1},
		{"class", `resources[certname] { type = "Class" and title = "Rack7" }`, nodesPerRack},
		{"fact", `facts { name = "rack" and value = 7 }`, nodesPerRack},
		{"dotted", `inventory[certname] { facts.kernel = "Linux" and facts.place.rack = 7 }`, nodesPerRack},
		{"subquery", `["from", "nodes", ["extract", "certname", ["=", ["fact", "rack"], 7]]]`, nodesPerRack},
		{"resource", `resources { type = "File" and title = "/rack/7" }`, nodesPerRack},
	} {
		b.Run(c.name, func(b *testing.B) {
			// The first query loads the part of the index that it needs.
			small.ask(b, c.query, c.rows)
			before := heapInUse()
			b.ReportMetric(large.ask(b, c.query, c.rows).Seconds(), "first-s")
			loaded := heapInUse() - before
			var inSmall, inLarge []time.Duration
			for range 200 {
				inSmall = append(inSmall, small.ask(b, c.query, c.rows))
				inLarge = append(inLarge, large.ask(b, c.query, c.rows))
			}
			ratio := medianMilliseconds(inLarge) / medianMilliseconds(inSmall)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(loaded, "loaded-MiB")
			b.ReportMetric(medianMilliseconds(inSmall), "ms-of-1000")
			b.ReportMetric(medianMilliseconds(inLarge), "ms-of-10000")
			b.ReportMetric(ratio, "times")
			if ratio > 2 {
				b.Errorf("ten times the nodes took %.1f times as long", ratio)
			}
		})
	}
}

type queriedFleet struct {
	bus    *bustest.Bus
	caller rpc.Caller
}

func startQueriedFleet(b *testing.B, size int) queriedFleet {
	bus := bustest.Start(b)
	s, err := Start(bus.Ctx, Config{Conn: bus.Connect("compiler"), Log: bus.Log, EnvironmentPath: []string{b.TempDir()}, NoCertificates: true})
	bustest.Check(b, err)
	b.Cleanup(s.Stop)
	var writers errgroup.Group
	writers.SetLimit(8)
	for i := range size {
		writers.Go(func() error {
			facts, c := queriedNode(i)
			if err := s.inventory.PutFacts(bus.Ctx, c.Name, value.AppendJSON(nil, facts)); err != nil {
				return err
			}
			return s.inventory.PutCatalog(bus.Ctx, c, "", func(_, _ string) bool { return false })
		})
	}
	bustest.Check(b, writers.Wait())
	return queriedFleet{bus: bus, caller: bus.Service("puppetdb").Caller()}
}

func queriedNode(number int) (*value.Hash, *catalog.Catalog) {
	name := fmt.Sprint("node", number)
	rack := value.Integer(number / nodesPerRack)
	class := fmt.Sprint("rack", rack)
	c := &catalog.Catalog{Name: name, Environment: "production", Classes: []string{class}}
	add := func(typeName, title string) {
		c.Resources = append(c.Resources, &catalog.Resource{Ref: catalog.NewRef(typeName, title), Parameters: value.NewHash(0)})
	}
	add("class", class)
	add("file", fmt.Sprint("/rack/", rack))
	other := value.NewHash(valuesPerNode)
	for i := range valuesPerNode {
		text := fmt.Sprint("/value/", i)
		if i%10 == 0 {
			text += name
		}
		other.Put(fmt.Sprint("key", i), value.String(text))
		add("file", text)
	}
	place := value.NewHash(1).Put("rack", rack)
	return value.NewHash(4).Put("kernel", value.String("Linux")).Put("rack", rack).Put("place", place).Put("other", other), c
}

// ask returns how long a query took, and checks how many rows it found.
func (f queriedFleet) ask(b *testing.B, query string, rows int) time.Duration {
	began := time.Now()
	answer, err := api.AnswerQuery.Call(f.bus.Ctx, f.caller, api.Query{Text: query})
	took := time.Since(began)
	if err != nil || !json.Valid(answer.Rows) || strings.Count(string(answer.Rows), `"certname"`) != rows {
		b.Fatalf("%s: %.200s %s, %v", query, answer.Rows, answer.Invalid, err)
	}
	return took
}

func medianMilliseconds(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

// heapInUse returns the size of the live heap in MiB.
func heapInUse() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}
