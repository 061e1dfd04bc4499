//go:build linux

// Package scale measures one real `bunraku server` under many agents. The agents are the real
// service, each with its own certificate and connection, but share processes and change nothing.
package scale

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/testkit/crowd"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type fleet struct {
	b       *testing.B
	binary  string
	server  process
	caller  rpc.Caller
	admin   *credentials.Credentials
	client  *events.Client
	agents  crowd.Agents
	dataDir string
	monitor string
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// startFleet starts a server on a folder that has environments, and may have modules and facts.json.
func startFleet(b *testing.B, code string, flags ...string) *fleet {
	return startFleetIn(b, b.TempDir(), code, flags...)
}

// startFleetIn is startFleet with the server's data in a given folder, which may have been used before.
func startFleetIn(b *testing.B, top, code string, flags ...string) *fleet {
	binary := build(b)
	f := &fleet{b: b, binary: binary, dataDir: filepath.Join(top, "data"), agents: crowd.Agents{Facts: value.NewHash(0)}}
	if text, err := os.ReadFile(filepath.Join(code, "facts.json")); err == nil {
		check(b, f.agents.Facts.UnmarshalJSON(text))
	}
	// Each node has a disk of its own, so the agents must not wait for the server's.
	var err error
	f.agents.Homes, err = os.MkdirTemp("/dev/shm", "bunraku-scale")
	check(b, err)
	b.Cleanup(func() { _ = os.RemoveAll(f.agents.Homes) })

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
		last := lines.Text()
		if !lines.Scan() {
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
	f.agents.Servers, f.agents.Pin, f.client = f.admin.Servers(), strings.TrimSpace(string(pin)), events.NewClient(conn)
	f.caller = rpc.OperatorCaller(conn, f.admin.Name())
	return f
}

func (f *fleet) authority() *pki.Authority {
	authority, err := pki.Open(filepath.Join(f.dataDir, "ca"))
	check(f.b, err)
	return authority
}

// connectAsService returns a connection that may use the stores, and call in any node's name.
func (f *fleet) connectAsService() *nats.Conn {
	held, err := f.authority().Internal(api.RoleService, "bench")
	check(f.b, err)
	conn, err := bus.Connect(f.admin.Servers()[0], "bench", zerolog.Nop(), held.Options()...)
	check(f.b, err)
	f.b.Cleanup(conn.Close)
	return conn
}

// jetStream reaches the stores as a service does.
func (f *fleet) jetStream() jetstream.JetStream {
	js, err := jetstream.New(f.connectAsService())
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
