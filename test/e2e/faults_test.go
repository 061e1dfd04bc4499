//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// Each deploy replaces a large file, which is backed up to the server. A sick node raises an alert.
const faultsSite = `
$home = "%s/${trusted['certname']}"
filebucket { 'central': path => false }
file { "${home}/payload": source => 'puppet:///modules/app/payload', backup => 'central' }
-> exec { 'gate': command => "/bin/cat ${home}/gate", onlyif => "/bin/test -p ${home}/gate" }
-> exec { 'health': command => '/bin/false', onlyif => "/bin/test -e ${home}/sick" }
`

// fault harms a cluster, and returns what undoes the harm.
type fault struct {
	name   string
	strike func(c *cluster, random *rand.Rand) (mend func())
}

func faults() []fault {
	anyBus := func(random *rand.Rand) string { return fmt.Sprint("n", random.IntN(3)) }
	// A stopped process keeps its connections and answers nothing, as one behind a partition does.
	silence := func(c *cluster, p *process) func() {
		check(c.t, p.cmd.Process.Signal(syscall.SIGSTOP))
		wake := func() { _ = p.cmd.Process.Signal(syscall.SIGCONT) }
		c.t.Cleanup(wake)
		return wake
	}
	return []fault{
		{"a ca, reporter, bucket and dispatcher are killed", func(c *cluster, random *rand.Rand) func() {
			name := []string{"a", "b"}[random.IntN(2)]
			c.servers[name].kill()
			return func() { c.startServices(name) }
		}},
		{"the compilers are killed", func(c *cluster, _ *rand.Rand) func() {
			for _, compiler := range c.compilers {
				compiler.kill()
			}
			clear(c.compilers)
			c.startCompiler()
			return c.startCompiler
		}},
		{"a NATS server is killed", func(c *cluster, random *rand.Rand) func() {
			name := anyBus(random)
			c.buses[name].kill()
			return func() { c.startBus(name) }
		}},
		{"the whole bus is killed and started again", func(c *cluster, _ *rand.Rand) func() {
			for _, bus := range c.buses {
				bus.kill()
			}
			for i := range 3 {
				c.startBus(fmt.Sprint("n", i))
			}
			return func() {}
		}},
		{"a NATS server falls silent", func(c *cluster, random *rand.Rand) func() { return silence(c, c.buses[anyBus(random)]) }},
		{"the services of one machine fall silent", func(c *cluster, _ *rand.Rand) func() { return silence(c, c.servers["b"]) }},
		{"a NATS server can write no more", func(c *cluster, random *rand.Rand) func() {
			name := anyBus(random)
			check(c.t, unix.Prlimit(c.buses[name].cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil))
			return func() { c.buses[name].kill(); c.startBus(name) }
		}},
	}
}

// TestFaults strikes a cluster in the middle of runs, and then audits it. It takes the first three
// faults once. With FAULTS_SEED it takes all, in an order and on victims that follow from the seed.
func TestFaults(t *testing.T) {
	t.Parallel()
	seed, err := strconv.ParseUint(os.Getenv("FAULTS_SEED"), 10, 64)
	random, chosen := rand.New(rand.NewPCG(seed, 0)), faults()
	if err != nil {
		chosen = chosen[:3]
	}
	random.Shuffle(len(chosen), func(i, j int) { chosen[i], chosen[j] = chosen[j], chosen[i] })

	nodes := []string{"web1.test", "web2.test", "web3.test"}
	c := startCluster(t, nodes)
	seen := observations{Nodes: nodes, Jobs: map[string]job{}}
	c.write("code/environments/production/manifests/site.pp", fmt.Sprintf(faultsSite, c.top))
	round := func(n int, during func()) {
		seen.Wanted = fmt.Sprintf("round %03d\n", n)
		// Renamed into place, or the test would itself deploy a torn file.
		c.write("payload", strings.Repeat(seen.Wanted, payloadLines))
		check(t, os.Rename(c.path("payload"), c.path("code/environments/production/modules/app/files/payload")))
		// One node is held in its run, and the others are wherever they have come to.
		arrived := c.hold(nodes[random.IntN(len(nodes))], "gate")
		ids := []string{c.insist(append([]string{"run", "--detach"}, nodes...)...), c.insist("run", "--detach", nodes[0])}
		gate := arrived()
		during()
		check(t, gate.Close())
		for _, id := range append(ids, c.insist(append([]string{"run", "--detach"}, nodes...)...)) {
			lines := slices.Collect(strings.Lines(c.insist("run", "--json", "--wait", "0", "--follow", id)))
			var last struct{ Data job }
			check(t, json.Unmarshal([]byte(lines[len(lines)-1]), &last))
			seen.Jobs[id] = last.Data
		}
	}
	round(0, func() {})
	stopReading := seen.watchForTornFiles(c)
	for i, f := range chosen {
		t.Log(f.name)
		if sick := c.path(nodes[1], "sick"); i%2 == 0 {
			check(t, os.WriteFile(sick, nil, 0o644))
		} else {
			check(t, os.Remove(sick))
		}
		var mend func()
		round(i+1, func() { mend = f.strike(c, random) })
		mend()
	}
	check(t, os.RemoveAll(c.path(nodes[1], "sick")))
	round(len(chosen)+1, func() {})
	stopReading()

	// Spools and rules catch up in their own time. What is lost stays lost until the deadline.
	for ctx := deadline(t); ; {
		seen.gather(c)
		if found := seen.violations(); len(found) == 0 {
			break
		} else if ctx.Err() != nil {
			t.Fatal(strings.Join(found, "\n"))
		}
	}
	seen.showThatTheAuditCanFail(t)
}

// insist repeats an operator's command until the fleet answers it, and returns what it printed.
func (c *cluster) insist(args ...string) string {
	c.t.Helper()
	for ctx := deadline(c.t); ; {
		var complaint strings.Builder
		cmd := command(c.t, append(args, "--credentials", c.path("a", "admin.pem"))...)
		cmd.Stderr = &complaint
		out, err := cmd.Output()
		if status := cmd.ProcessState.ExitCode(); status == 0 || status > 1 {
			return strings.TrimSpace(string(out))
		}
		if ctx.Err() != nil {
			c.t.Fatalf("bunraku %q: %v\n%s", args, err, &complaint)
		}
	}
}
