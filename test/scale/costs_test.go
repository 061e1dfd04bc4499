//go:build linux

package scale

import (
	"context"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/internal/bus"
)

// BenchmarkCosts measures what one node costs its server, for docs/sizing.md. The code is as for BenchmarkAllAtOnce.
func BenchmarkCosts(b *testing.B) {
	const count = 500
	f, names := startFleet(b, siteOrPlain(b)), nodeNames("web", count)
	perNode := func(unit string, work func()) (diskKiB float64) {
		cpu, disk := f.server.cpu(), f.diskKiB()
		work()
		b.ReportMetric((f.server.cpu()-cpu).Seconds()*1000/count, unit)
		return (f.diskKiB() - disk) / count
	}
	enrolled := perNode("enrol-cpu-ms", func() { f.startAgents(names, func(context.Context) error { return nil }) })
	f.runAll(names[:1])
	first := perNode("first-run-cpu-ms", func() { f.runAll(names) })
	b.ReportMetric(enrolled+first, "node-disk-KiB")
	for b.Loop() {
		b.ReportMetric(perNode("run-cpu-ms", func() { f.runAll(names) }), "run-disk-KiB")
	}
	perNode("idle-cpu-ms/minute", func() { time.Sleep(bus.HeartbeatInterval) })
	b.ReportMetric(f.server.peakMiB(), "server-MiB-peak")
}
