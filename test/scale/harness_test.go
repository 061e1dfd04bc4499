//go:build linux

// Package scale measures one real `bunraku server` under many agents. The agents are the real
// service, each with its own certificate and connection, but share this process and change nothing.
package scale

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/credentials"
	"github.com/bunraku-project/bunraku/internal/nodeidentity"
	"github.com/bunraku-project/bunraku/internal/pki"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/services/agent"
)

type fleet struct {
	b       *testing.B
	binary  string
	server  process
	caller  bus.Caller
	admin   *credentials.Credentials
	client  *events.Client
	pin     string
	homes   string
	facts   *value.Hash
	dataDir string
	monitor string
	// terse agents say nothing of unchanged resources.
	terse bool
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// startFleet starts a server on a folder that has environments, and may have modules and facts.json.
func startFleet(b *testing.B, code string, flags ...string) *fleet {
	top := b.TempDir()
	binary := build(b)
	f := &fleet{b: b, binary: binary, dataDir: filepath.Join(top, "data"), facts: value.NewHash(0)}
	if text, err := os.ReadFile(filepath.Join(code, "facts.json")); err == nil {
		check(b, f.facts.UnmarshalJSON(text))
	}
	// Each node has a disk of its own, so the agents must not wait for the server's.
	var err error
	f.homes, err = os.MkdirTemp("/dev/shm", "bunraku-scale")
	check(b, err)
	b.Cleanup(func() { _ = os.RemoveAll(f.homes) })

	server := exec.Command(binary, "server", "--config", os.DevNull, "--confdir", top, "--datadir", f.dataDir, "--codedir", code,
		"--listen", "127.0.0.1:0", "--console-listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0", "--metrics-profiles", "--autosign", "true", "--enrol-rate", "10000")
	server.Args = append(server.Args, flags...)
	log, err := server.StderrPipe()
	check(b, errors.Join(err, server.Start()))
	f.server = process{b, server.Process.Pid}
	b.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	lines := bufio.NewScanner(log)
	for !strings.Contains(lines.Text(), "INF ready") {
		if _, address, found := strings.Cut(lines.Text(), "/healthz address="); found {
			f.monitor = address
		}
		if last := lines.Text(); !lines.Scan() {
			b.Fatalf("the server ended: %s", last)
		}
	}
	go showComplaints(lines, log)
	if testing.Verbose() {
		fmt.Fprintf(os.Stderr, "profiles: http://%s/debug/pprof/\n", f.monitor)
	}

	f.admin, err = credentials.Load(filepath.Join(f.dataDir, "admin.pem"))
	check(b, err)
	pin, err := exec.Command(binary, "ca", "fingerprint", "--datadir", f.dataDir).Output()
	check(b, err)
	conn, err := bus.Connect(f.admin.Servers()[0], "admin", zerolog.Nop(), f.admin.Options()...)
	check(b, err)
	b.Cleanup(conn.Close)
	f.pin, f.client = strings.TrimSpace(string(pin)), events.NewClient(conn)
	f.caller = bus.OperatorCaller(conn, f.admin.Name())
	return f
}

// jetStream reaches the stores as a service does.
func (f *fleet) jetStream() jetstream.JetStream {
	authority, err := pki.Open(filepath.Join(f.dataDir, "ca"))
	check(f.b, err)
	held, err := authority.Internal(bus.RoleService, "bench")
	check(f.b, err)
	conn, err := bus.Connect(f.admin.Servers()[0], "bench", zerolog.Nop(), held.Options()...)
	check(f.b, err)
	f.b.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	check(f.b, err)
	return js
}

func showComplaints(lines *bufio.Scanner, rest io.Reader) {
	for shown := 0; shown < 20 && lines.Scan(); {
		if !strings.Contains(lines.Text(), " INF ") && !strings.Contains(lines.Text(), " WRN while compiling ") {
			fmt.Fprintln(os.Stderr, "server:", lines.Text())
			shown++
		}
	}
	_, _ = io.Copy(io.Discard, rest)
}

// simulated stands for every provider. Its resources are right already.
type simulated struct{ turn func(context.Context) error }

func (s simulated) Declare(context.Context, *catalog.Resource) (resource.Instance, error) {
	return s, nil
}
func (s simulated) Read(ctx context.Context) ([]resource.Property, error) { return nil, s.turn(ctx) }
func (simulated) Change(context.Context, resource.Property) error {
	return errors.New("nothing was to change")
}

// startAgents enrols nodes and connects them. Each resource waits for turn.
func (f *fleet) startAgents(names []string, turn func(context.Context) error) {
	types := providers.Types()
	for i := range types {
		if types[i].ClaimsFiles = false; types[i].NewProvider != nil {
			types[i].NewProvider = func(*resource.Host) resource.Provider { return simulated{turn} }
		}
	}
	var mu sync.Mutex
	var stops []func()
	f.b.Cleanup(func() { each(stops, func(stop func()) { stop() }) })
	each(names, func(name string) {
		stop, err := f.startAgent(name, types)
		if err != nil {
			f.b.Error(name, err)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		stops = append(stops, stop)
	})
	if f.b.Failed() {
		f.b.FailNow()
	}
}

func each[T any](items []T, do func(T)) {
	var all sync.WaitGroup
	turns := make(chan struct{}, 32)
	for _, item := range items {
		turns <- struct{}{}
		all.Go(func() { do(item); <-turns })
	}
	all.Wait()
}

func (f *fleet) startAgent(name string, types []resource.Type) (stop func(), err error) {
	home := filepath.Join(f.homes, name)
	// All share one copy of the plugins, which the first run makes. Each still checks every file at every run.
	for link, shared := range map[string]string{"plugins": ".plugins", "agent/cache/plugins": ".cached"} {
		link, shared = filepath.Join(home, link), filepath.Join(f.homes, shared)
		if err := errors.Join(os.MkdirAll(shared, 0o700), os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(shared, link)); err != nil {
			return nil, err
		}
	}
	conn, err := f.enrol(name)
	if err != nil {
		return nil, err
	}
	started, err := agent.Start(f.b.Context(), agent.Config{
		Conn: conn, Node: name, VarDir: home, Types: types, ChangesOnly: f.terse, ExcludeUnchanged: f.terse,
		Facts: func(context.Context, *lang.Environment) (*value.Hash, error) {
			return f.facts.Clone().Put("clientcert", value.String(name)), nil
		},
	})
	return func() { started.Stop(); conn.Close() }, err
}

func (f *fleet) enrol(name string) (*nats.Conn, error) {
	id, err := nodeidentity.Ensure(f.b.Context(), nodeidentity.Config{
		SSLDir: filepath.Join(f.homes, name, "ssl"), Certname: name, Servers: f.admin.Servers(), CAFingerprint: f.pin, WaitForCert: time.Second,
	})
	if err != nil {
		return nil, err
	}
	conn, err := agent.Connect(id.Servers(), name, zerolog.Nop(), id.Options()...)
	if err != nil {
		return nil, err
	}
	return conn.Conn, nil
}

func nodeNames(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s%d.example.com", prefix, i)
	}
	return names
}

func writeSite(b *testing.B, manifest string) (code string) {
	code = b.TempDir()
	dir := filepath.Join(code, "environments", "production", "manifests")
	check(b, errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, "site.pp"), []byte(manifest), 0o644)))
	return code
}
