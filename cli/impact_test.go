package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// BenchmarkImpact compares 1,000 nodes, each with facts and a data file of its own, across a change that reaches them all.
// BUNRAKU_TYPICAL is a folder with the case `typical`: facts.json, modules and environments/production.
func BenchmarkImpact(b *testing.B) {
	typical, dir := os.Getenv("BUNRAKU_TYPICAL"), b.TempDir()
	if typical == "" {
		b.Skip("BUNRAKU_TYPICAL is not set")
	}
	rewrite := func(from, to string, changes ...string) {
		text, err := os.ReadFile(filepath.Join(typical, from))
		bustest.Check(b, err)
		bustest.Check(b, os.WriteFile(filepath.Join(dir, to), []byte(strings.NewReplacer(changes...).Replace(string(text))), 0o600))
	}
	bustest.Check(b, os.Mkdir(filepath.Join(dir, "facts"), 0o700))
	for _, side := range []string{"old", "new"} {
		bustest.Check(b, os.CopyFS(filepath.Join(dir, side), os.DirFS(filepath.Join(typical, "environments/production"))))
		for i := range 1000 {
			host := fmt.Sprintf("web%04d", i)
			rewrite("facts.json", "facts/"+host+".example.com.json", "web01", host, "192.0.2.10", fmt.Sprintf("10.0.%d.%d", i/250, i%250+1))
			rewrite("environments/production/data/nodes/web01.example.com.yaml", side+"/data/nodes/"+host+".example.com.yaml")
		}
	}
	rewrite("environments/production/data/common.yaml", "new/data/common.yaml", "ntp2.", "ntp3.", "swappiness: 10", "swappiness: 20")
	var out bytes.Buffer
	for b.Loop() {
		out.Reset()
		cmd := newRootCommand(Options{})
		cmd.SetArgs([]string{"impact", "--from", dir + "/old", "--to", dir + "/new", "--facts", dir + "/facts", "--codedir", typical, "--confdir", dir})
		cmd.SetOut(&out)
		if err := cmd.ExecuteContext(b.Context()); !errors.Is(err, exitStatus(2)) || !strings.Contains(out.String(), ": 1000 nodes would change.") {
			b.Fatalf("every node should change: %v\n%.2000s", err, &out)
		}
	}
	b.Logf("%.3000s", &out)
}
