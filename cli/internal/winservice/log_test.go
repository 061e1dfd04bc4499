package winservice

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestALongLogIsSetAside(t *testing.T) {
	log := &logFile{path: filepath.Join(t.TempDir(), "agent.log"), largest: 1}
	for _, line := range []string{"one", "two", "three"} {
		fmt.Fprintln(log, line)
	}
	for path, want := range map[string]string{log.path: "three\n", log.path + ".1": "two\n"} {
		text, err := os.ReadFile(path)
		if _, got, _ := strings.Cut(string(text), " ---\n"); err != nil || got != want {
			t.Errorf("%s holds %q (%v), want a heading and %q", path, text, err, want)
		}
	}
}
