//go:build linux

package scale

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// build returns the binary as it is released, with no cgo, and installed. The linker's own file lies in
// the page cache in larger pieces, of which a process maps more than it uses.
// BUNRAKU_BENCH_BINARY names another to measure in its place.
func build(b *testing.B) string {
	if other := os.Getenv("BUNRAKU_BENCH_BINARY"); other != "" {
		return other
	}
	linked, binary := filepath.Join(b.TempDir(), "bunraku"), filepath.Join(b.TempDir(), "bunraku")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", linked, "../../cmd/bunraku")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	check(b, exec.Command("install", linked, binary).Run())
	return binary
}

// process is one that is running, as the kernel describes it.
type process struct {
	b   *testing.B
	pid int
}

func (p process) peakMiB() float64     { return p.statusMiB("VmHWM") }
func (p process) residentMiB() float64 { return p.statusMiB("VmRSS") }

func (p process) statusMiB(field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))
	check(p.b, err)
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	check(p.b, err)
	return kib / 1024
}

func (p process) cpu() time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.pid))
	check(p.b, err)
	fields := strings.Fields(string(stat))
	user, userErr := strconv.Atoi(fields[13])
	system, systemErr := strconv.Atoi(fields[14])
	check(p.b, errors.Join(userErr, systemErr))
	return time.Duration(user+system) * 10 * time.Millisecond
}
