package winservice

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestALongLogIsRotated(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "agent.log")
	log := newLogFile(path, 1)
	first, second := strings.Repeat("1", 600<<10)+"\n", strings.Repeat("2", 600<<10)+"\n"
	fmt.Fprint(log, first)
	fmt.Fprint(log, second)
	fmt.Fprint(log, "third\n")

	older, err := filepath.Glob(filepath.Join(dir, "agent-*.log"))
	if err != nil || len(older) != 1 {
		t.Fatalf("the older logs are %q (%v), want one", older, err)
	}
	for path, want := range map[string]string{older[0]: first, path: second + "third\n"} {
		text, err := os.ReadFile(path)
		if _, got, _ := strings.Cut(string(text), " ---\n"); err != nil || got != want {
			t.Errorf("%s holds %.40q (%v), want a heading and %.40q", path, text, err, want)
		}
		if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode() != 0o600 {
			t.Errorf("%s is not private: %v, %v", path, info, err)
		}
	}
}

func TestALineThatTheLibraryRefusesIsStillLogged(t *testing.T) {
	path := filepath.Join(t.TempDir(), "agent.log")
	line := strings.Repeat("x", 2<<20)
	fmt.Fprint(newLogFile(path, 1), line)
	if text, err := os.ReadFile(path); err != nil || !strings.HasSuffix(string(text), line) {
		t.Errorf("the log has %d bytes (%v)", len(text), err)
	}
}
