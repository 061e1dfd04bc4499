//go:build linux

package scale

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/crowd"
)

// gnuTime measures a command's peak memory, which Go's own wait would mix with this process's.
const gnuTime = "/usr/bin/time"

type cost struct {
	seconds, peakMiB float64
}

// BenchmarkTenfold holds ten times the work to twelve times the time and memory. Give it -benchtime 1x.
// BenchmarkAllAtOnce has ten times the nodes.
func BenchmarkTenfold(b *testing.B) {
	for _, work := range []struct {
		name    string
		size    int
		measure func(b *testing.B, size int) cost
	}{
		{"resources", 2000, compileResources},
		{"files", 1000, applyFiles},
		{"tree", 1000, applyTree},
		{"reports", 2000, storeReports},
	} {
		b.Run(work.name, func(b *testing.B) {
			for b.Loop() {
				small, large := work.measure(b, work.size), work.measure(b, 10*work.size)
				b.Logf("%d: %.3f s, %.0f MiB; %d: %.3f s, %.0f MiB", work.size, small.seconds, small.peakMiB, 10*work.size, large.seconds, large.peakMiB)
				checkTenfold(b, small, large)
			}
		})
	}
}

func checkTenfold(b *testing.B, small, large cost) {
	const bound = 12
	slower, larger := large.seconds/small.seconds, large.peakMiB/small.peakMiB
	b.ReportMetric(slower, "x-time")
	b.ReportMetric(larger, "x-memory")
	if max(slower, larger) > bound {
		b.Errorf("ten times the work took %.1f times the time and %.1f times the memory", slower, larger)
	}
}

// compileResources has four resources for each instance of a define, with defaults, a collector and relationships.
func compileResources(b *testing.B, size int) cost {
	code := writeSite(b, fmt.Sprintf(`
		define site(Integer $port) {
			file { "/srv/${title}": ensure => directory }
			-> file { "/srv/${title}/site.conf": content => inline_epp('listen <%%= $port %%>', { port => $port }), tag => conf }
			@user { "user-${title}": home => "/srv/${title}", tag => owner }
		}
		File { mode => '0644' }
		Integer[1, %d].each |$n| { site { "s${n}": port => $n } }
		User <| tag == owner |>
		File <| tag == conf |> ~> service { web: }`, size/4))
	facts := filepath.Join(code, "facts.json")
	check(b, os.WriteFile(facts, []byte("{}"), 0o644))
	return measureCommand(b, "compile", "web", "--facts", facts, "--environmentpath", filepath.Join(code, "environments"), "--basemodulepath", b.TempDir())
}

func applyFiles(b *testing.B, size int) cost {
	return measureApply(b, fmt.Sprintf(`Integer[1, %d].each |$n| { file { "%s/${n}": content => "key = ${n}", mode => '0640' } }`, size, b.TempDir()))
}

func applyTree(b *testing.B, size int) cost {
	source := b.TempDir()
	for i := range size {
		dir := filepath.Join(source, strconv.Itoa(i/50))
		check(b, os.MkdirAll(dir, 0o755))
		check(b, os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), []byte(dir), 0o644))
	}
	return measureApply(b, fmt.Sprintf(`file { '%s': source => '%s', recurse => true, purge => true, max_files => -1 }`, b.TempDir(), source))
}

func measureApply(b *testing.B, code string) cost {
	return measureCommand(b, "apply", "--vardir", b.TempDir(), "--modulepath", b.TempDir(), "-e", code)
}

// measureCommand gives the median of five runs, after one that makes any changes.
func measureCommand(b *testing.B, args ...string) cost {
	if _, err := os.Stat(gnuTime); err != nil {
		b.Fatalf("%s is not installed", gnuTime)
	}
	binary, peakFile := build(b), filepath.Join(b.TempDir(), "peak")
	var seconds, peaks []float64
	for range 1 + 5 {
		var complaints strings.Builder
		cmd := exec.Command(gnuTime, append([]string{"-f%M", "-o", peakFile, binary}, args...)...)
		cmd.Stderr = &complaints
		began := time.Now()
		if err := cmd.Run(); err != nil {
			b.Fatalf("%v\n%.2000s", err, complaints.String())
		}
		seconds = append(seconds, time.Since(began).Seconds())
		text, err := os.ReadFile(peakFile)
		check(b, err)
		kib, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
		check(b, err)
		peaks = append(peaks, kib/1024)
	}
	return cost{median(seconds[1:]), median(peaks[1:])}
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

// storeReports has twenty nodes send reports of 43 resources to a new server, until its history has them all.
func storeReports(b *testing.B, size int) cost {
	f := startFleet(b, writeSite(b, ""))
	report := events.Report{Environment: "production", RunFinished: events.RunFinished{Status: events.StatusUnchanged}}
	for i := range 43 {
		report.Resources = append(report.Resources, events.Resource{Type: "File", Title: fmt.Sprint("/etc/", i), Outcome: events.OutcomeUnchanged})
	}
	var nodes []rpc.Caller
	for _, name := range nodeNames("node", 20) {
		conn, err := f.agents.Connect(f.b.Context(), name)
		check(b, err)
		defer conn.Close()
		nodes = append(nodes, rpc.NodeCaller(conn, name))
	}
	began := time.Now()
	crowd.Each(nodes, func(node rpc.Caller) {
		for mine, sent := report, 0; sent < size/len(nodes); sent++ {
			mine.RunID, mine.Started = uuid.NewString(), time.Now()
			if _, err := api.IngestReport.Call(b.Context(), node, mine); err != nil {
				b.Error(err)
				return
			}
		}
	})
	steps, err := api.CountRuns.Call(b.Context(), f.caller, api.HistoryQuery{Since: began.Add(-time.Hour)})
	check(b, err)
	spent, counted := cost{time.Since(began).Seconds(), f.server.peakMiB()}, 0
	for _, step := range steps {
		counted += step.Unchanged
	}
	if counted != size {
		b.Errorf("the history has %d of %d runs", counted, size)
	}
	return spent
}
