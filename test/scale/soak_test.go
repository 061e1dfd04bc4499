//go:build linux

package scale

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"
)

// BenchmarkSoak asks twenty agents for a run every two seconds, for the time in $BUNRAKU_SOAK. What is kept for days
// is here kept for a fifth of that time, and live progress for its usual ten minutes. So give it twenty or more:
// memory, goroutines and disk in the last quarter are held to those in the third.
func BenchmarkSoak(b *testing.B) {
	length, err := time.ParseDuration(os.Getenv("BUNRAKU_SOAK"))
	if err != nil {
		b.Skip("BUNRAKU_SOAK gives no length of time")
	}
	retention := (length / 5).Truncate(time.Second)
	f, names := startFleet(b, writeSite(b, plainSite), "--history-retention", fmt.Sprintf("%.0fs", retention.Seconds())), nodeNames("node", 20)
	f.shortenRetention(retention)
	f.startAgents(names, atOnce)
	f.runAll(names)
	var memory, goroutines, disk [4][]float64
	for began, tick := time.Now(), time.Tick(2*time.Second); ; <-tick {
		quarter := int(4 * time.Since(began) / length)
		if quarter > 3 {
			break
		}
		memory[quarter] = append(memory[quarter], f.server.residentMiB())
		goroutines[quarter] = append(goroutines[quarter], f.metric("go_goroutines"))
		disk[quarter] = append(disk[quarter], f.diskKiB()/1024)
		f.runJob(b.Context(), names)
	}
	for q := range 4 {
		b.Logf("quarter %d: %d runs, %.0f MiB, %.0f goroutines, %.1f MiB on disk", q+1, len(disk[q])*len(names), median(memory[q]), median(goroutines[q]), median(disk[q]))
	}
	for what, samples := range map[string][4][]float64{"memory": memory, "goroutines": goroutines, "disk": disk} {
		if before, after := median(samples[2]), median(samples[3]); after > 1.1*before {
			b.Errorf("%s grew from %.0f to %.0f", what, before, after)
		}
	}
}

// shortenRetention changes only the stores that drop what is old, so that any other's growth still shows.
func (f *fleet) shortenRetention(to time.Duration) {
	js := f.jetStream()
	streams := js.ListStreams(f.b.Context())
	for stream := range streams.Info() {
		if config := stream.Config; config.MaxAge > time.Hour {
			config.MaxAge, config.Duplicates = to, min(config.Duplicates, to)
			_, err := js.UpdateStream(f.b.Context(), config)
			check(f.b, err)
		}
	}
	check(f.b, streams.Err())
}

func (f *fleet) metric(name string) float64 {
	response, err := http.Get("http://" + f.monitor + "/metrics")
	check(f.b, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	check(f.b, err)
	found := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (\S+)$`).FindSubmatch(text)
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
