//go:build unix

// Package e2e tests the bunraku binary from outside, as a stranger's program
// would meet it: with the stock NATS client, and as a rule none of this module's packages.
package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/internal/testkit/crowd"
	"github.com/bunraku-project/bunraku/pkg/providers"
)

const (
	moduleRoot = "../.."
	// builtVariable gives the paths of the two programs to a test that another has started.
	builtVariable = "BUNRAKU_E2E_BUILT"
	// shownLines is how much of each process's log a failed test prints. With -artifacts, all is kept.
	shownLines = 60
)

// These build a program, once, and return its path: bunraku, and the stock nats-server.
var binary, natsServer func() (string, error)

func TestMain(m *testing.M) {
	crowd.ServeIfAsked(providers.Types)
	dir, err := os.MkdirTemp("", "bunraku-e2e-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary = sync.OnceValues(func() (string, error) { return build(filepath.Join(dir, "bunraku")) })
	natsServer = sync.OnceValues(func() (string, error) {
		path := filepath.Join(dir, "nats-server")
		return path, goTool("build", "-buildvcs=false", "-o", path, "github.com/nats-io/nats-server/v2")
	})
	if built := filepath.SplitList(os.Getenv(builtVariable)); len(built) == 2 {
		binary = func() (string, error) { return built[0], nil }
		natsServer = func() (string, error) { return built[1], nil }
	}
	m.Run()
}

// lookAtAllCode makes a test run again after any change of code. Go caches a result until a file that the test looked at changes.
func lookAtAllCode() error {
	for _, dir := range []string{"cli", "cmd", "events", "examples", "internal", "pkg", "services"} {
		if err := filepath.WalkDir(filepath.Join(moduleRoot, dir), func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return err
		}
	}
	return nil
}

func build(path string) (string, error) {
	if err := lookAtAllCode(); err != nil {
		return "", err
	}
	args := []string{"build", "-buildvcs=false", "-o", path}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	return path, goTool(append(args, moduleRoot+"/cmd/bunraku")...)
}

func goTool(args ...string) error {
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// deadline returns a context that ends with the test, or after a generous time.
func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// environment writes files, by their paths, into a new folder.
func environment(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return dir
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

func command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	return commandUntil(deadline(t), t, args...)
}

func commandUntil(ctx context.Context, t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	path, err := binary()
	check(t, err)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 30 * time.Second
	return cmd
}

// run runs bunraku to its end, and returns its output if it exits as it should.
func run(t *testing.T, wantStatus int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	cmd := command(t, args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	err := cmd.Run()
	if cmd.ProcessState.ExitCode() != wantStatus {
		t.Fatalf("bunraku %q: %v, want status %d\n%.5000s\n%s", args, err, wantStatus, &out, &errs)
	}
	return out.String(), errs.String()
}

// process is a bunraku that runs in the background.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr chan string
}

func start(t *testing.T, args ...string) *process {
	t.Helper()
	return launch(t, command(t, args...))
}

// serve starts a process that lives for as long as the test does, however long that is.
func serve(t *testing.T, args ...string) *process {
	t.Helper()
	return launch(t, commandUntil(t.Context(), t, args...))
}

func launch(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd}
	log, err := os.CreateTemp(t.ArtifactDir(), filepath.Base(cmd.Path)+"-*.log")
	check(t, err)
	_, err = fmt.Fprintln(log, cmd.Dir, cmd.Args)
	check(t, err)
	lines := func(copied io.Writer) (*os.File, chan string) {
		r, w, err := os.Pipe()
		check(t, err)
		out := make(chan string, 10_000)
		go func() {
			defer close(out)
			defer func() { _ = r.Close() }()
			scanner := bufio.NewScanner(io.TeeReader(r, copied))
			for scanner.Buffer(nil, 2<<20); scanner.Scan(); {
				// A log that nobody reads must not come to block its process.
				if copied == log && len(out) == cap(out) {
					<-out
				}
				out <- scanner.Text()
			}
		}()
		return w, out
	}
	var stdout, stderr *os.File
	stdout, p.stdout = lines(io.Discard)
	stderr, p.stderr = lines(log)
	p.cmd.Stdout, p.cmd.Stderr = stdout, stderr
	check(t, errors.Join(p.cmd.Start(), stdout.Close(), stderr.Close()))
	t.Cleanup(func() {
		_ = p.cmd.Wait() // the test's context has ended, and so interrupted it
		_ = log.Close()
		if t.Failed() {
			logged := slices.Collect(strings.Lines(read(t, log.Name())))
			t.Logf("%v: %s%s", cmd.ProcessState, logged[0], strings.Join(logged[max(1, len(logged)-shownLines):], ""))
		}
	})
	return p
}

// await returns the rest of the next line that holds some text.
func (p *process) await(lines <-chan string, text string) string {
	p.t.Helper()
	var passed []string
	for late := deadline(p.t).Done(); ; {
		select {
		case line, open := <-lines:
			if !open {
				p.t.Fatalf("the process ended without printing %q, after:\n%s", text, strings.Join(passed, "\n"))
			}
			if _, rest, found := strings.Cut(line, text); found {
				return rest
			}
			passed = append(passed, line)
		case <-late:
			p.t.Fatalf("the process has not printed %q, after:\n%s", text, strings.Join(passed, "\n"))
		}
	}
}

// interrupt presses Ctrl-C, and returns the exit status.
func (p *process) interrupt() int {
	p.t.Helper()
	check(p.t, p.cmd.Process.Signal(os.Interrupt))
	_ = p.cmd.Wait()
	return p.cmd.ProcessState.ExitCode()
}

// kill ends the process as a crash would.
func (p *process) kill() {
	p.t.Helper()
	check(p.t, p.cmd.Process.Kill())
	_ = p.cmd.Wait()
}

// event is a CloudEvent, with the fields of every payload that these tests read.
type event struct {
	SpecVersion, ID, Source, Type, Subject string
	Node, RunID, JobID, Sequence           string
	// Stored is when the event was put on the record, if it was read from there.
	Stored time.Time `json:"-"`
	Data   struct {
		Status, Rule, Path, SHA256, Reason string
		JobID                              string `json:"job_id"`
		RequestedBy                        string `json:"requested_by"`
		State                              string
		Noop                               bool
		Counts                             struct{ Total, Changed, Refreshed, Failed, Skipped, Noop int }
		Resources                          []struct{ Title, Outcome string }
		Error                              struct {
			File string
			Line int
		}
	}
}

func (e event) name() string {
	return strings.TrimSuffix(strings.TrimPrefix(e.Type, "bunraku."), ".v1")
}

func decode(t *testing.T, body []byte) (e event) {
	t.Helper()
	if err := json.Unmarshal(body, &e); err != nil || e.SpecVersion != "1.0" || e.ID == "" || e.Source == "" || e.Type == "" {
		t.Fatalf("not a CloudEvent (%v): %s", err, body)
	}
	if err := validate(e.Type, body); err != nil {
		t.Errorf("an event does not fit its schema (%v): %s", err, body)
	}
	return e
}

// decodeLines returns the events of some JSON lines, by name. None may be there twice.
func decodeLines(t *testing.T, lines string) map[string][]event {
	t.Helper()
	byName, seen := map[string][]event{}, map[string]bool{}
	for line := range strings.Lines(lines) {
		e := decode(t, []byte(line))
		if seen[e.ID] {
			t.Errorf("printed twice: %s", line)
		}
		seen[e.ID] = true
		byName[e.name()] = append(byName[e.name()], e)
	}
	return byName
}

func one(t *testing.T, byName map[string][]event, name string) event {
	t.Helper()
	if len(byName[name]) != 1 {
		t.Fatalf("want one %s event, got %+v", name, byName[name])
	}
	return byName[name][0]
}
