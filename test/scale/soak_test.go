//go:build linux

package scale

import (
	"context"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
)

// BenchmarkSoak asks ten agents for a run every two seconds, for the time in $BUNRAKU_SOAK. Live progress is kept for
// ten minutes, so give it twenty or more: memory and goroutines in the last quarter are held to those in the third.
func BenchmarkSoak(b *testing.B) {
	length, err := time.ParseDuration(os.Getenv("BUNRAKU_SOAK"))
	if err != nil {
		b.Skip("BUNRAKU_SOAK gives no length of time")
	}
	f, names := startFleet(b, writeSite(b, plainSite)), nodeNames("node", 10)
	f.startAgents(names, func(context.Context) error { return nil })
	f.runAll(names)
	var memory, goroutines [4][]float64
	var disk, runs [4]float64
	for began, tick := time.Now(), time.Tick(2*time.Second); ; <-tick {
		quarter := int(4 * time.Since(began) / length)
		if quarter > 3 {
			break
		}
		memory[quarter] = append(memory[quarter], f.metric("process_resident_memory_bytes")/(1<<20))
		goroutines[quarter] = append(goroutines[quarter], f.metric("go_goroutines"))
		accepted, err := f.client.RequestRun(b.Context(), events.RunRequest{Nodes: names})
		check(b, err)
		f.awaitJob(b.Context(), accepted.JobID, len(names))
		disk[quarter], runs[quarter] = f.diskKiB(), runs[quarter]+float64(len(names))
	}
	for q := range 4 {
		b.Logf("quarter %d: %.0f runs, %.0f MiB, %.0f goroutines, %.0f KiB on disk", q+1, runs[q], median(memory[q]), median(goroutines[q]), disk[q])
	}
	for what, samples := range map[string][4][]float64{"memory": memory, "goroutines": goroutines} {
		if before, after := median(samples[2]), median(samples[3]); after > 1.1*before {
			b.Errorf("%s grew from %.0f to %.0f", what, before, after)
		}
	}
	// Reports are kept for 30 days, so the disk must grow, but by no more for a late run than for an early one.
	early, late := (disk[1]-disk[0])/runs[1], (disk[3]-disk[1])/(runs[2]+runs[3])
	if b.ReportMetric(late, "disk-KiB/run"); late > 1.5*early {
		b.Errorf("a run took %.1f KiB of disk at first, and %.1f later", early, late)
	}
}

func (f *fleet) metric(name string) float64 {
	response, err := http.Get("http://" + f.monitor + "/metrics")
	check(f.b, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	check(f.b, err)
	found := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(text)
	if found == nil {
		f.b.Fatalf("there is no metric %s", name)
	}
	n, err := strconv.ParseFloat(string(found[1]), 64)
	check(f.b, err)
	return n
}

func (f *fleet) diskKiB() (total float64) {
	check(f.b, filepath.WalkDir(f.dataDir, func(_ string, entry fs.DirEntry, err error) error {
		// The server removes files meanwhile.
		if err == nil {
			if info, err := entry.Info(); err == nil {
				total += float64(info.Size()) / 1024
			}
		}
		return nil
	}))
	return total
}
