//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Each deploy replaces a large file, which is backed up to the server. A sick node raises an alert.
const faultsSite = `
filebucket { 'central': path => false }
node default {
  $home = "%s/${trusted['certname']}"
  file { "${home}/payload": source => 'puppet:///modules/app/payload', backup => 'central' }
  -> exec { 'gate': command => "/bin/cat ${home}/gate", onlyif => "/bin/test -p ${home}/gate" }
  -> exec { 'health': command => '/bin/false', onlyif => "/bin/test -e ${home}/sick" }
}
`

var (
	busNames     = []string{"n0", "n1", "n2"}
	machines     = []string{"a", "b"}
	serviceNames = []string{"ca", "reporter", "bucket", "compiler", "dispatcher"}
)

// struckFleet is a cluster in which each instance of each service is a process of its own.
type struckFleet struct {
	*cluster
	network network
	random  *rand.Rand
	seen    observations
	// gate holds a node in its run.
	gate    io.Closer
	deploys int
	// following is the job that the test is waiting for, if any.
	following string
	// crowd is nil unless one was asked for.
	crowd  *struckCrowd
	rounds []round
}

// round is a fault that has struck, and the jobs that had to end in spite of it.
type round struct {
	name   string
	struck time.Time
	jobs   []string
}

// TestFaults strikes a cluster in the middle of runs, and then audits it. With FAULTS_SEED it takes
// all faults, or those in FAULTS_ONLY, in an order and on victims that follow from the seed.
// FAULTS_CROWD adds so many agents that share processes.
func TestFaults(t *testing.T) {
	t.Parallel()
	seed, chosen, long := chooseFaults(t)
	ran, noMounts := ranInNamespace(t)
	if ran {
		return
	}
	f := &struckFleet{cluster: newCluster(t), random: rand.New(rand.NewPCG(seed, 0))}
	f.seen = observations{Nodes: []string{"web1.test", "web2.test", "web3.test"}, Asked: map[string][]string{}, Jobs: map[string]job{}}
	f.random.Shuffle(len(chosen), func(i, j int) { chosen[i], chosen[j] = chosen[j], chosen[i] })
	f.crowd = newCrowd(f.cluster)
	if long {
		f.network = interpose(f.cluster)
	}
	if noMounts == nil && slices.ContainsFunc(chosen, func(f fault) bool { return f.fillsDisk }) {
		noMounts = f.mountDisks()
	}
	f.start()
	defer f.describeIfFailed()

	f.deploy()
	f.finish(f.ask(f.everyNode()...))
	stopReading := f.seen.watchForTornFiles(f.cluster)
	sick := f.path(f.seen.Nodes[1], "sick")
	for i, fault := range chosen {
		if fault.fillsDisk && noMounts != nil {
			t.Run(fault.name, func(t *testing.T) { t.Skip(noMounts) })
			continue
		}
		check(t, os.RemoveAll(sick))
		if i%2 == 0 {
			check(t, os.WriteFile(sick, nil, 0o644))
		}
		f.endure(fault)
	}
	check(t, os.RemoveAll(sick))
	f.deployWith(noneSick)
	f.finish(f.ask(f.everyNode()...))
	stopReading()
	f.recordLeader()

	f.audit()
	f.logDelays()
	f.seen.showThatTheAuditCanFail(t)
	// Interrupted along with the bus, each would spend seconds on its last words.
	for _, group := range []map[string]*process{f.agents, f.servers} {
		for _, p := range group {
			p.kill()
		}
	}
}

// audit fails unless every promise is kept. Spools and rules catch up in their own time, and what is lost stays lost
// until the deadline.
func (f *struckFleet) audit() {
	const maxShown = 50
	if f.crowd != nil {
		f.crowd.awaitCollected(f.cluster, f.deploys)
	}
	for ctx := deadline(f.t); ; {
		f.seen.gather(f.cluster)
		if f.crowd != nil {
			f.crowd.gather(f.cluster, &f.seen, f.deploys)
		}
		found := f.seen.violations()
		if len(found) == 0 {
			break
		}
		if ctx.Err() != nil {
			f.t.Fatalf("%d promises are broken:\n%s", len(found), strings.Join(found[:min(len(found), maxShown)], "\n"))
		}
		f.t.Logf("%d promises are not kept yet, such as: %s", len(found), found[0])
	}
	f.t.Logf("audited %d jobs, %d events and %d backups", len(f.seen.Jobs), len(f.seen.Record), len(f.seen.Replaced))
	if seen := f.seen.Crowd; seen != nil {
		distinct := len(seen.withoutRepeats())
		f.t.Logf("audited %d exports, and %d deliveries with %d repeats", len(seen.Exports), distinct, len(seen.Delivered)-distinct)
	}
}

// logDelays says how long after each fault the end of its last job was on the record. test/scale/bench reads these lines.
func (f *struckFleet) logDelays() {
	for _, r := range f.rounds {
		var delay time.Duration
		for _, e := range f.seen.Record {
			if e.name() == "job.finished" && slices.Contains(r.jobs, e.JobID) {
				delay = max(delay, e.Stored.Sub(r.struck))
			}
		}
		f.t.Logf("%s: the jobs ended after %.1f s", r.name, delay.Seconds())
	}
}

func chooseFaults(t *testing.T) (seed uint64, chosen []fault, long bool) {
	text, only := os.Getenv("FAULTS_SEED"), os.Getenv("FAULTS_ONLY")
	if text+only == "" {
		return 0, shortFaults(), false
	}
	seed, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		t.Fatalf("FAULTS_SEED must be a number, not %q", text)
	}
	all := allFaults()
	if only == "" {
		return seed, all, true
	}
	all = append(all, shortFaults()...)
	for name := range strings.SplitSeq(only, ",") {
		at := slices.IndexFunc(all, func(f fault) bool { return f.name == name })
		if at < 0 {
			t.Fatalf("FAULTS_ONLY names %q, and there is no such fault", name)
		}
		chosen = append(chosen, all[at])
	}
	return seed, chosen, true
}

func (f *struckFleet) mountDisks() error {
	var dirs []string
	for _, name := range busNames {
		dirs = append(dirs, f.path(name, "store"))
	}
	for _, node := range f.seen.Nodes {
		dirs = append(dirs, f.path(node), f.path(node, "var"))
	}
	for _, dir := range dirs {
		if err := mountDisk(f.t, dir, 256+len(f.everyNode())/2); err != nil {
			return err
		}
	}
	return nil
}

func (f *struckFleet) start() {
	f.found()
	site := fmt.Sprintf(faultsSite, f.top)
	if f.crowd != nil {
		site += f.crowd.site()
	}
	f.write("code/environments/production/manifests/site.pp", site)
	for _, machine := range machines {
		f.startEach(machine, serviceNames)
	}
	f.enrol(f.seen.Nodes)
	if f.crowd != nil {
		f.crowd.start(f.cluster)
	}
}

// everyNode returns the nodes that have a process each, and then the crowd.
func (f *struckFleet) everyNode() []string {
	if f.crowd == nil {
		return f.seen.Nodes
	}
	return slices.Concat(f.seen.Nodes, f.crowd.names)
}

func (f *struckFleet) startEach(machine string, services []string) {
	for _, service := range services {
		f.startServices(machine, service)
	}
}

func (f *struckFleet) deploy() { f.deployWith(f.deploys % 10) }

// deployWith deploys new files. Those of the crowd fail whose number ends in a digit.
func (f *struckFleet) deployWith(sickDigit int) {
	f.deploys++
	if f.crowd != nil {
		f.crowd.deploy(f.cluster, f.deploys, sickDigit)
	}
	f.seen.Wanted = fmt.Sprintf("round %03d\n", f.deploys)
	// Renamed into place, or the test would itself deploy a torn file.
	f.write("payload", strings.Repeat(f.seen.Wanted, payloadLines))
	check(f.t, os.Rename(f.path("payload"), f.path("code/environments/production/modules/app/files/payload")))
}

// endure strikes while one node is held in its run and the others are wherever they have come to.
// The jobs in hand, and one more with new code, must all end before the harm is undone.
func (f *struckFleet) endure(fault fault) {
	if fault.round != nil {
		f.t.Logf("%s, at %s", fault.name, time.Now().Format(time.TimeOnly))
		fault.round(f)
		return
	}
	nodes := f.seen.Nodes
	held := nodes[f.random.IntN(len(nodes))]
	f.deploy()
	arrived := f.hold(held, "gate")
	jobs := []string{f.ask(f.everyNode()...), f.ask(nodes[0])}
	f.gate = arrived()
	if f.crowd != nil {
		f.crowd.awaitBusy(f.cluster, f.deploys)
	}
	struck := time.Now()
	f.t.Logf("%s, at %s, with %s held", fault.name, struck.Format(time.TimeOnly), held)
	mend := fault.strike(f, held)
	f.release()
	f.deploy()
	jobs = append(jobs, f.ask(nodes...))
	f.finish(jobs...)
	f.rounds = append(f.rounds, round{name: fault.name, struck: struck, jobs: jobs})
	f.t.Logf("%s: the commands returned after %.1f s", fault.name, time.Since(struck).Seconds())
	if f.crowd != nil {
		all, forSilence := f.crowd.moves(f.cluster)
		f.t.Logf("so far the crowd has lost a server %d times, %d of them for its silence", all, forSilence)
	}
	mend()
}

func (f *struckFleet) release() { _ = f.gate.Close() } // a fault may have done so already

func (f *struckFleet) ask(nodes ...string) (id string) {
	id = f.insist(append([]string{"run", "--detach"}, nodes...)...)
	f.seen.Asked[id] = nodes
	return id
}

func (f *struckFleet) finish(ids ...string) {
	for _, f.following = range ids {
		f.seen.Jobs[f.following] = f.followToEnd(f.following)
	}
	f.following = ""
}

// followToEnd follows a job for as long as it gets on, since a crowd's may outlast the deadline of one command.
func (f *struckFleet) followToEnd(id string) job {
	for before := math.MaxInt; ; {
		lines := slices.Collect(strings.Lines(f.insist("run", "--json", "--wait", "0", "--follow", id)))
		var last struct{ Data job }
		check(f.t, json.Unmarshal([]byte(lines[len(lines)-1]), &last))
		if last.Data.State != "running" {
			return last.Data
		}
		left := slices.Concat(last.Data.Nodes["running"], last.Data.Nodes["waiting"])
		if f.crowd == nil || len(left) >= before {
			f.t.Fatalf("the job %s has not ended, and waits for %v", id, left)
		}
		before = len(left)
	}
}

// describeIfFailed says how the fleet stands, while it is still running. The processes' logs follow.
func (f *struckFleet) describeIfFailed() {
	if !f.t.Failed() {
		return
	}
	questions := [][]string{{"nodes"}, {"alerts"}, {"stores"}, {"reports"}}
	if f.following != "" {
		questions = append(questions, []string{"run", "--wait", "1s", "--follow", f.following})
	}
	for _, args := range questions {
		ctx, cancel := context.WithTimeout(f.t.Context(), 10*time.Second)
		out, err := commandUntil(ctx, f.t, append(args, "--credentials", f.path("a", "admin.pem"))...).CombinedOutput()
		cancel()
		f.t.Logf("bunraku %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	for _, node := range f.seen.Nodes {
		state, _ := os.ReadFile(f.path(node, "var/agent/state.json"))
		spooled, _ := filepath.Glob(f.path(node, "var/agent/spool/*"))
		f.t.Logf("%s has the state %s, and has spooled %q", node, state, spooled)
	}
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
		c.t.Logf("bunraku %s is given again, after: %s", args[0], strings.TrimSpace(complaint.String()))
	}
}
