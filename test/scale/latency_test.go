//go:build linux

package scale

import (
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/bunraku-project/bunraku/events"
)

const eventsPerSecond = 2000

// BenchmarkLatency requests one small run after another, while four long runs send 2,000 events a second.
// A run starts once it has its catalog, so the first figure includes a compile. Give it -benchtime 300x.
func BenchmarkLatency(b *testing.B) {
	f := startFleet(b, writeSite(b, `
		$count = if $clientcert =~ /^load/ { 20000 } else { 43 }
		Integer[1, $count].each |$n| { notify { "n${n}": } }`))
	load, probe := nodeNames("load", 4), nodeNames("probe", 1)
	f.startAgents(load, rate.NewLimiter(eventsPerSecond, 10).Wait)
	f.startAgents(probe, atOnce)
	f.runAll(probe)
	ctx := b.Context()
	feed, err := f.client.Subscribe(ctx, events.Filter{})
	check(b, err)
	defer func() { _ = feed.Close() }()
	_, err = f.client.RequestRun(ctx, events.RunRequest{Nodes: load})
	check(b, err)

	var toStart, toSubscriber []time.Duration
	await := func(done func(events.Event) bool) {
		for {
			e, err := feed.Next(ctx)
			check(b, err)
			isLoad := strings.HasPrefix(e.Node, "load")
			if e.Type == events.TypeResourceUnchanged {
				toSubscriber = append(toSubscriber, time.Since(e.Time))
			} else if isLoad && e.Type == events.TypeRunFinished {
				b.Fatal("the load ended before the measurement: ask for fewer runs")
			}
			if done(e) {
				return
			}
		}
	}
	started := 0
	await(func(e events.Event) bool {
		if e.Type == events.TypeRunStarted && e.Node != probe[0] {
			started++
		}
		return started == len(load)
	})
	toSubscriber = nil
	for b.Loop() {
		asked := time.Now()
		// The request waits for its reply, which must not hold up the subscriber.
		go func() {
			if _, err := f.client.RequestRun(ctx, events.RunRequest{Nodes: probe}); err != nil && ctx.Err() == nil {
				b.Error(err)
			}
		}()
		await(func(e events.Event) bool { return e.Type == events.TypeRunStarted && e.Node == probe[0] })
		toStart = append(toStart, time.Since(asked))
		await(func(e events.Event) bool { return e.Type == events.TypeJobFinished })
	}
	flow := float64(len(toSubscriber)) / b.Elapsed().Seconds()
	b.ReportMetric(flow, "events/s")
	if flow < eventsPerSecond {
		b.Errorf("only %.0f events a second reached the subscriber", flow)
	}
	checkLatency(b, "start", toStart, 100*time.Millisecond)
	checkLatency(b, "event", toSubscriber, 20*time.Millisecond)
}

func checkLatency(b *testing.B, name string, times []time.Duration, bound time.Duration) {
	slices.Sort(times)
	p99 := times[len(times)*99/100]
	b.ReportMetric(times[len(times)/2].Seconds()*1000, name+"-p50-ms")
	b.ReportMetric(p99.Seconds()*1000, name+"-p99-ms")
	if p99 >= bound {
		b.Errorf("the p99 of %s is %s, and the bound is %s", name, p99, bound)
	}
}
