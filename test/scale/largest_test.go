//go:build linux

package scale

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// BenchmarkLargestFleet connects as many agents as one server is meant to carry, and asks them all for a run.
// The code is as for BenchmarkAllAtOnce. Give it -benchtime 1x.
func BenchmarkLargestFleet(b *testing.B) {
	const count, boundMiB = 15_000, 3 << 10
	f := startFleet(b, siteOrPlain(b))
	names := nodeNames("node", count)
	f.startCrowds(names)
	f.runAll(names[:1])
	connected := f.server.peakMiB()
	before := f.server.cpu()
	var last job
	for b.Loop() {
		last = f.runAll(names)
	}
	cpu := (f.server.cpu() - before).Seconds() * 1000 / float64(b.N*count)
	// A report that is still in a spool may yet be sent again.
	f.awaitEmptySpools()
	f.countReports(b.Context(), last)
	peak := f.server.peakMiB()
	b.Logf("%.0f s; %.1f ms of the server's CPU for each run; %.0f MiB connected, and %.0f MiB at the peak",
		b.Elapsed().Seconds()/float64(b.N), cpu, connected, peak)
	if peak >= boundMiB {
		b.Errorf("the server took %.0f MiB", peak)
	}
	f.timeCommands(last)
}

// timeCommands shows how long an operator waits for each command that reads the whole fleet.
func (f *fleet) timeCommands(last job) {
	commands := []string{
		"nodes", "nodes --fact os.family=Debian", "nodes --class profile::base", "reports", "reports changes", "reports quiet",
		"alerts", "holds", "exports", "stores", "ca list --all", "machine list", "run --follow " + last.id,
	}
	for _, command := range commands {
		cmd := exec.Command(f.binary, append(strings.Fields(command), "--credentials", filepath.Join(f.dataDir, "admin.pem"))...)
		began := time.Now()
		output, err := cmd.CombinedOutput()
		if err != nil {
			f.b.Errorf("bunraku %s: %v\n%.500s", command, err, output)
		}
		// This is printed, since a benchmark's own log is cut after ten lines.
		fmt.Printf("bunraku %s: %.2f s for %d lines\n", command, time.Since(began).Seconds(), bytes.Count(output, []byte("\n")))
	}
}
