//go:build linux

package scale

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/pkg/catalog"
)

// BenchmarkUpkeep times the commands and requests that use up what they work on, such as waiting requests, holds and
// dead letters. Give it -benchtime 1x.
func BenchmarkUpkeep(b *testing.B) {
	for _, size := range []int{100, 10_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			fmt.Println()
			b.Run("certificates", func(b *testing.B) { timeCertificates(b, size) })
			b.Run("filebucket", func(b *testing.B) { timeFilebucket(b, size) })
			b.Run("rollout", func(b *testing.B) { timeRollout(b, size) })
			b.Run("actions", func(b *testing.B) { timeDeadLetters(b, size/10) })
			b.Run("installs", func(b *testing.B) { timeInstalls(b, size/20) })
			b.Run("live", func(b *testing.B) { timeLiveStream(b, size/20) })
		})
	}
}

// stopwatch returns one whose commands are those of the fleet's admin.
func (f *fleet) stopwatch() stopwatch {
	admin := "BUNRAKU_CREDENTIALS=" + filepath.Join(f.dataDir, "admin.pem")
	return stopwatch{b: f.b, binary: f.binary, dir: f.b.TempDir(), server: &f.server, environment: []string{admin}}
}

// inTurn returns the work of doing count pieces of work, one after another.
func inTurn(count int, piece func(number int) work) work {
	return func() (total int, _ time.Duration, _ error) {
		for i := range count {
			size, _, err := piece(i)()
			if err != nil {
				return 0, 0, err
			}
			total += size
		}
		return total, 0, nil
	}
}

// timeRollout deploys a repository of size files to as many nodes. None of them runs, so all stay held.
func timeRollout(b *testing.B, size int) {
	code := writeSite(b, "")
	f := startFleet(b, code)
	s := f.stopwatch()
	nodes := f.newSeeder(nodeNames("node", size))
	nodes.eachNode(func(ctx context.Context, number int) error {
		empty := &catalog.Catalog{Name: nodes.names[number], Environment: "production"}
		return nodes.inventory.PutCatalog(ctx, empty, "", func(_, _ string) bool { return false })
	})
	nodes.eachNode(nodes.sendHeartbeat)

	repository := b.TempDir()
	for i := range size {
		writeFile(b, repository, fmt.Sprintf("modules/m%d/manifests/c%d.pp", i/50, i), fmt.Sprintf("class m%d::c%d {}\n", i/50, i))
	}
	git(b, repository, "init", "--initial-branch", "production")
	commit := func(version string) {
		writeFile(b, repository, "manifests/site.pp", "# "+version+"\n")
		git(b, repository, "add", ".")
		git(b, repository, "commit", "--message", version)
	}
	deploy := "deploy file://" + repository + " -E production --config /dev/null --vardir var --codedir " + code
	commit("first")
	s.once("deploy from git, the first time", s.command(deploy))
	commit("second")
	s.once("deploy from git, one file changed", s.command(deploy))
	commit("third")
	s.once("deploy from git, with a rollout", s.command(deploy+" --canary 1 --detach"))
	s.repeat("holds, of all nodes", s.command("holds"))
	s.commandsOnce("holds release "+someNode, "holds release node*")
	timeConsoleControls(s, f.logInToConsole())
	timeUnreadableRows(s, f, size/10)
}

// timeConsoleControls starts and cancels jobs of all nodes.
func timeConsoleControls(s stopwatch, console website) {
	const request = `{"nodes":["node*"],"canary":1}`
	var plan struct{ Confirmation json.RawMessage }
	check(s.b, json.Unmarshal([]byte(console.text(s.b, "POST", "/api/plans", request)), &plan))
	confirmed := fmt.Sprintf(`{"request":%s,"confirmation":%s}`, request, plan.Confirmation)
	s.once("console, start a job", console.request("POST", "/api/jobs", confirmed))
	// The same confirmation gives the same job.
	var started events.JobRef
	check(s.b, json.Unmarshal([]byte(console.text(s.b, "POST", "/api/jobs", confirmed)), &started))
	s.once("console, cancel it", console.request("POST", "/api/jobs/"+started.JobID+"/cancel", "{}"))
	s.once("console, release its hold", console.request("POST", "/api/holds/release", `{"nodes":["node*"]}`))
	s.once("console, pause", console.request("POST", "/api/pause", "{}"))
	s.once("console, resume", console.request("POST", "/api/resume", "{}"))
	jobID := strings.TrimSpace(s.output("run --detach --noop node*"))
	s.once("run --cancel", s.command("run --cancel "+jobID+" || true"))
}

// timeUnreadableRows spoils count rows of the store of nodes.
func timeUnreadableRows(s stopwatch, f *fleet, count int) {
	ctx := s.b.Context()
	rows, err := f.jetStream().KeyValue(ctx, "BUNRAKU_NODES")
	check(s.b, err)
	keys, err := rows.Keys(ctx)
	check(s.b, err)
	for _, key := range keys[:count] {
		_, err = rows.PutString(ctx, key, "{spoilt")
		check(s.b, err)
	}
	s.repeat("nodes, with unreadable rows", s.command("nodes || true"))
	s.repeat("stores, with unreadable rows", s.command("stores || true"))
	s.commandsOnce("stores accept nodes")
	s.repeat("stores, after that", s.command("stores || true"))
}

func git(b *testing.B, dir string, arguments ...string) {
	cmd := exec.Command("git", "-C", dir, "-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0")
	cmd.Args = append(cmd.Args, arguments...)
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
}

// timeDeadLetters has a receiver refuse count reports.
func timeDeadLetters(b *testing.B, count int) {
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()
	dir := b.TempDir()
	writeFile(b, dir, "rules.yaml", fmt.Sprintf("actions:\n  archive: {type: puppet_http, url: %q}\nreports: [archive]\n", receiver.URL))
	f := startFleet(b, writeSite(b, ""), "--rules", filepath.Join(dir, "rules.yaml"))
	s := f.stopwatch()
	f.reportFailures(nodeNames("node", count))
	letters := f.awaitDeadLetters(count)
	s.repeat("actions, with dead letters", s.command("actions"))
	s.once("actions replay ID", s.command("actions replay "+letters[0].ID))
	f.awaitDeadLetters(count)
	s.commandsOnce("actions replay --all")
	letters = f.awaitDeadLetters(count)
	s.once("actions drop ID", s.command("actions drop "+letters[0].ID))
	s.commandsOnce("actions drop --all")
}

func (f *fleet) awaitDeadLetters(count int) []api.ListedDeadLetter {
	for tick := time.Tick(250 * time.Millisecond); ; <-tick {
		listing, err := api.ListActions.Call(f.b.Context(), f.caller, rpc.Empty{})
		check(f.b, err)
		if len(listing.DeadLetters) == count && listing.Actions[0].Waiting == 0 {
			return listing.DeadLetters
		}
	}
}

// timeInstalls has count machines boot and fetch their answers, with a policy of twice as many rules.
func timeInstalls(b *testing.B, count int) {
	address := freeAddress(b)
	s := startFleet(b, writeSite(b, ""), "--netboot", address, "--netboot-policy", writePolicy(b, 2*count)).stopwatch()
	netboot := website{client: &http.Client{}, url: "http://" + address}
	answersPath := regexp.MustCompile(`/answers/\S+`)
	paths := make([]string, count)
	for i := range paths {
		script := netboot.text(b, "GET", "/boot?mac="+macOf(i), "")
		paths[i] = answersPath.FindString(script)
	}
	s.once("netboot /answers, each machine in turn", inTurn(count, func(i int) work { return netboot.request("GET", paths[i], "") }))
	s.commandsOnce("machine reinstall metal1.example.com --yes", "machine reinstall metal1.example.com --cancel")
}

// timeLiveStream has count agents run at once, with no console open, and then with one and with ten.
func timeLiveStream(b *testing.B, count int) {
	f := startFleet(b, writeSite(b, plainSite))
	s := f.stopwatch()
	names := nodeNames("node", count)
	f.startCrowds(names)
	f.runAll(names)
	console := f.logInToConsole()
	for _, viewers := range []int{0, 1, 10} {
		s.once(fmt.Sprintf("a job, with %d live streams", viewers), func() (total int, _ time.Duration, _ error) {
			var stops []func() int
			for range viewers {
				stops = append(stops, console.follow(b, "/api/live"))
			}
			f.runJob(b.Context(), names)
			for _, stop := range stops {
				total += stop()
			}
			return total, 0, nil
		})
	}
}

// withArguments returns the work of a command line that ends in many arguments.
func (s stopwatch) withArguments(line string, arguments []string) work {
	return s.command(line + " " + strings.Join(arguments, " "))
}
