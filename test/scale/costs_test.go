//go:build linux

package scale

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
)

// BenchmarkCosts measures what one node with default settings costs its server. The code is as for BenchmarkAllAtOnce.
// The script bench checks the figures, since some bounds are fractions of an earlier release's.
func BenchmarkCosts(b *testing.B) {
	const count = 500
	names := nodeNames("web", count)
	f := startFleet(b, withDataFor(b, siteOrPlain(b), names))
	js, figures := f.jetStream(), map[string]float64{}
	perNode := func(name string, work func()) {
		if testing.Verbose() {
			fmt.Fprintln(os.Stderr, "measuring:", name)
		}
		cpu, before := f.server.cpu(), f.measureDisk(js)
		work()
		figures[name+"-cpu-ms"] = (f.server.cpu() - cpu).Seconds() * 1000 / count
		after := f.measureDisk(js)
		figures[name+"-stored-KiB"] = (after.kibibytes - before.kibibytes) / count
		figures[name+"-peak-MiB"] = f.server.peakMiB()
		figures[name+"-writes"] = (after.writes - before.writes) / count
	}
	perNode("enrol", func() { f.startAgents(names, atOnce) })
	f.runAll(names[:1])
	perNode("first-run", func() { f.runAll(names) })
	for b.Loop() {
		perNode("run", func() { f.runAll(names) })
	}
	perNode("idle-minute", func() { time.Sleep(api.HeartbeatInterval) })
	perNode("watched-run", func() { f.runAllWatched(names) })
	perNode("unrequested-run", func() { f.runOnce(names) })
	for unit, figure := range figures {
		b.ReportMetric(figure, unit)
	}
	b.ReportMetric(f.server.peakMiB(), "server-MiB-peak")
}

// runAllWatched is runAll with a watcher, who must see every resource.
func (f *fleet) runAllWatched(names []string) {
	ctx, cancel := context.WithTimeout(f.b.Context(), 20*time.Minute)
	defer cancel()
	types := []events.Type{events.TypeResourceUnchanged, events.TypeRunFinished}
	feed, err := f.client.Join(ctx, events.Filter{Types: types})
	check(f.b, err)
	watched := make(chan error, 1)
	go func() { watched <- errors.Join(watchRuns(ctx, feed, len(names)), feed.Close()) }()
	f.runAll(names)
	check(f.b, <-watched)
}

// watchRuns reads a feed until so many runs have ended, and fails unless it gave each unchanged resource of each.
func watchRuns(ctx context.Context, feed *events.Subscription, runs int) error {
	seen := map[string]int{}
	for runs > 0 {
		e, err := feed.Next(ctx)
		if err != nil {
			return err
		}
		if e.Type == events.TypeResourceUnchanged {
			seen[e.RunID]++
			continue
		}
		var result events.RunFinished
		if err := e.DataAs(&result); err != nil {
			return err
		}
		if seen[e.RunID] != result.Counts.Unchanged {
			return fmt.Errorf("the watcher saw %d of the %d unchanged resources of %s", seen[e.RunID], result.Counts.Unchanged, e.Node)
		}
		runs--
	}
	return nil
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

// diskUse is what the streams on disk hold, before any compression, and how many writes they have had.
type diskUse struct{ kibibytes, writes float64 }

func (f *fleet) measureDisk(js jetstream.JetStream) (use diskUse) {
	streams := js.ListStreams(f.b.Context())
	for stream := range streams.Info() {
		if stream.Config.Storage == jetstream.FileStorage {
			use.kibibytes += float64(stream.State.Bytes) / 1024
			use.writes += float64(stream.State.LastSeq)
		}
	}
	check(f.b, streams.Err())
	return use
}
