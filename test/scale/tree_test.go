//go:build linux

package scale

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// BenchmarkModuleTree has a real agent copy a module's tree of 50,000 files from a new server. Give it -benchtime 1x.
func BenchmarkModuleTree(b *testing.B) {
	const count = 50_000
	for b.Loop() {
		// The node has a disk of its own, so it must not wait for the server's.
		home, err := os.MkdirTemp("/dev/shm", "bunraku-tree")
		check(b, err)
		b.Cleanup(func() { _ = os.RemoveAll(home) })
		copied := filepath.Join(home, "copy")
		code := writeSite(b, fmt.Sprintf(`file { '%s': source => 'puppet:///modules/m/tree', recurse => true, max_files => -1 }`, copied))
		tree := filepath.Join(code, "environments", "production", "modules", "m", "files", "tree")
		for i := range count {
			check(b, os.MkdirAll(filepath.Dir(treeFile(tree, i)), 0o755))
			check(b, os.WriteFile(treeFile(tree, i), treeContent(i), 0o644))
		}
		f := startFleet(b, code)
		before := f.server.cpu()
		output, err := exec.Command(f.binary, "agent", "--onetime", "--config", os.DevNull, "--confdir", b.TempDir(), "--external-dir", b.TempDir(),
			"--vardir", filepath.Join(home, "var"), "--certname", "tree.example.com", "--server", f.admin.Servers()[0],
			"--ca-fingerprint", f.agents.Pin, "--waitforcert", "1s").CombinedOutput()
		if err != nil {
			b.Fatalf("%v\n%s", err, output[max(len(output)-2000, 0):])
		}
		b.ReportMetric((f.server.cpu() - before).Seconds(), "server-cpu-s")
		b.ReportMetric(f.server.peakMiB(), "server-peak-MiB")
		for i := range count {
			if got, err := os.ReadFile(treeFile(copied, i)); err != nil || !bytes.Equal(got, treeContent(i)) {
				b.Fatalf("file %d was not copied: %v", i, err)
			}
		}
	}
}

func treeFile(top string, i int) string { return fmt.Sprintf("%s/%d/%d.conf", top, i/100, i) }

// treeContent differs for each file, and has from ten bytes to 2 kB.
func treeContent(i int) []byte { return []byte(strings.Repeat(fmt.Sprintf("key %05d\n", i), 1+i%200)) }
