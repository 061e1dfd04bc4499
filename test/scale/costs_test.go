//go:build linux

package scale

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/api"
)

// BenchmarkCosts measures what one node costs its server, for docs/operating/sizing.md. The code is as for BenchmarkAllAtOnce.
func BenchmarkCosts(b *testing.B) {
	b.Run("whole", func(b *testing.B) { measureCosts(b, false) })
	b.Run("terse", func(b *testing.B) { measureCosts(b, true) })
}

func measureCosts(b *testing.B, terse bool) {
	const count = 500
	names := nodeNames("web", count)
	f := startFleet(b, withDataFor(b, siteOrPlain(b), names))
	f.agents.Terse = terse
	js, figures := f.jetStream(), map[string]float64{}
	perNode := func(name string, work func()) {
		cpu, stored := f.server.cpu(), f.storedKiB(js)
		work()
		figures[name+"-cpu-ms"] = (f.server.cpu() - cpu).Seconds() * 1000 / count
		figures[name+"-stored-KiB"] = (f.storedKiB(js) - stored) / count
	}
	perNode("enrol", func() { f.startAgents(names, atOnce) })
	f.runAll(names[:1])
	perNode("first-run", func() { f.runAll(names) })
	for b.Loop() {
		perNode("run", func() { f.runAll(names) })
	}
	perNode("idle-minute", func() { time.Sleep(api.HeartbeatInterval) })
	for unit, figure := range figures {
		b.ReportMetric(figure, unit)
	}
	b.ReportMetric(f.server.peakMiB(), "server-MiB-peak")
}

// withDataFor returns a copy of a site in which each node has the Hiera data, if any, of web01.example.com.
func withDataFor(b *testing.B, code string, names []string) string {
	const nodes = "environments/production/data/nodes"
	data, err := os.ReadFile(filepath.Join(code, nodes, "web01.example.com.yaml"))
	if err != nil {
		return code
	}
	site := b.TempDir()
	check(b, errors.Join(
		os.CopyFS(filepath.Join(site, "environments"), os.DirFS(filepath.Join(code, "environments"))),
		os.Symlink(filepath.Join(code, "modules"), filepath.Join(site, "modules")),
		os.Symlink(filepath.Join(code, "facts.json"), filepath.Join(site, "facts.json")),
	))
	for _, name := range names {
		check(b, os.WriteFile(filepath.Join(site, nodes, name+".yaml"), data, 0o644))
	}
	return site
}

// storedKiB is what the streams on disk hold, before any compression.
func (f *fleet) storedKiB(js jetstream.JetStream) (total float64) {
	streams := js.ListStreams(f.b.Context())
	for stream := range streams.Info() {
		if stream.Config.Storage == jetstream.FileStorage {
			total += float64(stream.State.Bytes) / 1024
		}
	}
	check(f.b, streams.Err())
	return total
}
