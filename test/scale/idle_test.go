//go:build linux

package scale

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"
)

// BenchmarkIdleAgent has a real agent manage 1,000 files, and looks at it after each run, once it has sent heartbeats and collected garbage again.
func BenchmarkIdleAgent(b *testing.B) {
	const name, rest, boundMiB = "idle.example.com", 150 * time.Second, 10
	f := startFleet(b, writeSite(b, fmt.Sprintf(`Integer[1, 1000].each |$n| { file { "%s/${n}": content => "key = ${n}" } }`, b.TempDir())))
	flags := []string{
		"agent", "--config", os.DevNull, "--confdir", b.TempDir(), "--external-dir", b.TempDir(), "--vardir", b.TempDir(),
		"--certname", name, "--server", f.admin.Servers()[0], "--ca-fingerprint", f.agents.Pin, "--waitforcert", "1s",
	}
	if output, err := exec.Command(f.binary, append(flags, "--onetime")...).CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	daemon := exec.Command(f.binary, append(flags, "--runinterval", "never")...)
	check(b, daemon.Start())
	b.Cleanup(func() { _, _ = daemon.Process.Kill(), daemon.Wait() })
	agent, most := process{b, daemon.Process.Pid}, 0.0
	for b.Loop() {
		f.runAll([]string{name})
		time.Sleep(rest)
		// The executable's own pages are left out, since the kernel shares and reclaims them at will.
		most = max(most, agent.statusMiB("RssAnon"))
	}
	b.Logf("%.1f MiB more are the executable's own pages", agent.statusMiB("RssFile"))
	b.ReportMetric(agent.peakMiB(), "peak-MiB")
	b.ReportMetric(most, "idle-private-MiB")
	if most >= boundMiB {
		b.Errorf("the idle agent took %.1f MiB", most)
	}
}
