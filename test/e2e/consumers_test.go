//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTheExampleConsumersMissNothingWhileStopped(t *testing.T) {
	t.Parallel()
	const examples, away = moduleRoot + "/examples/consumers/", 100
	s := startSingle(t, "web")
	s.connect("example", s.clients[0])
	check(t, goTool("build", "-buildvcs=false", "-o", s.path("consumer"), examples+"go"))

	consumers := []struct {
		name, needs string
		command     []string
		missing     error
	}{
		{"go", "", []string{s.path("consumer"), s.path("example.pem")}, nil},
		{"javascript", "node, and `npm install` in its folder", []string{"node", examples + "javascript/consumer.js", s.path("example.json")}, lacks("node", examples+"javascript/node_modules")},
		{"shell", "nats and jq", []string{examples + "shell/consumer.sh", s.path("example.json")}, lacks("nats", "jq")},
	}
	// read returns the runs of a consumer's next reports, and stops it once the server has its word for them.
	read := func(t *testing.T, name string, command []string, count int) (runs []string) {
		cmd := exec.CommandContext(deadline(t), command[0], command[1:]...)
		cmd.Env = append(os.Environ(), "HOME="+t.TempDir(), "XDG_CONFIG_HOME=")
		p := launch(t, cmd)
		for range count {
			line := p.await(p.stdout, "web ")
			if fields := strings.Fields(line); len(fields) != 3 || !strings.HasSuffix(fields[1], "changed") || fields[2] != "3" {
				t.Fatalf("printed %q", line)
			}
			runs = append(runs, strings.Fields(line)[0])
		}
		s.awaitAcknowledged("example-" + strings.Replace(name, "javascript", "js", 1))
		_ = cmd.Process.Kill() // the shell's has ended by itself
		_ = cmd.Wait()
		return runs
	}
	first := map[string][]string{}
	for _, c := range consumers {
		if c.missing == nil {
			first[c.name] = read(t, c.name, c.command, 1)
		}
	}
	for range away - 1 {
		s.request("web")
	}
	s.follow(0, "web")

	var want []string
	for _, e := range s.record(1 + away) {
		if e.name() == "report.stored" {
			want = append(want, e.RunID)
		}
	}
	slices.Sort(want)
	for _, c := range consumers {
		t.Run(c.name, func(t *testing.T) {
			if c.missing != nil {
				t.Skipf("this example needs %s: %v", c.needs, c.missing)
			}
			// A pull can outlive the program that was killed. The report that it takes then comes late.
			got := slices.Concat(first[c.name], read(t, c.name, c.command, away))
			slices.Sort(got)
			if !slices.Equal(got, want) {
				t.Errorf("got the runs %v, want %v", got, want)
			}
		})
	}
}

// lacks says which of some programs or paths is not there.
func lacks(needs ...string) error {
	for _, need := range needs {
		_, err := os.Stat(need)
		if filepath.Base(need) == need {
			_, err = exec.LookPath(need)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitAcknowledged returns once a consumer has settled all that it was given.
func (c *cluster) awaitAcknowledged(name string) {
	c.t.Helper()
	for ctx := deadline(c.t); ; {
		consumer, err := c.js.Consumer(ctx, "BUNRAKU_EVENTS", name)
		check(c.t, err)
		if consumer.CachedInfo().NumAckPending == 0 {
			return
		}
	}
}
