//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The nodes' files go in folders named after them. A run waits at its gate, if there is one, and a compile at its own.
const (
	clusterSite = `
$home = "%s/${trusted['certname']}"
file { "${home}/version": content => "%s for ${role} ${trusted['extensions']['pp_role']}\n" }
-> exec { 'gate': command => "/bin/cat ${home}/gate", onlyif => "/bin/test -p ${home}/gate" }
-> file { "${home}/payload": source => 'puppet:///modules/app/payload' }
-> exec { 'health': command => '/bin/false', onlyif => "/bin/test -e ${home}/sick" }
`
	clusterClassifier = `#!/bin/sh
gate=%s/$1/compile-gate
if [ -p "$gate" ]; then echo $PPID >"$gate.pid"; cat "$gate"; fi
echo 'parameters: {role: classified}'
`
)

// cluster is a fleet of separate processes on the three-server configuration of deploy/nats.
type cluster struct {
	t              *testing.T
	top            string
	clients, peers []string
	// reroute, if set, changes a NATS server's command so that it is reached through relays.
	reroute        func(i int, cmd *exec.Cmd)
	buses, servers map[string]*process
	compilers      map[int]*process
	agents         map[string]*process
	js             jetstream.JetStream
	// builtInBus has `bunraku bus` run the NATS servers.
	builtInBus bool
	// serverSettings are more lines for the services' section of the settings.
	serverSettings string
}

func (c *cluster) path(parts ...string) string { return filepath.Join(c.top, filepath.Join(parts...)) }

func (c *cluster) write(name, text string) {
	c.t.Helper()
	check(c.t, os.MkdirAll(filepath.Dir(c.path(name)), 0o755))
	check(c.t, os.WriteFile(c.path(name), []byte(text), 0o755))
}

func (c *cluster) deploy(version string) {
	c.write("code/environments/production/manifests/site.pp", fmt.Sprintf(clusterSite, c.top, version))
	c.write("code/environments/production/modules/app/files/payload", strings.Repeat(version, 400_000))
}

// freeAddresses returns addresses to listen on. Linux lets a socket that is only bound keep each
// for the test, so that no other process is given it before a server starts, or while that is down.
func freeAddresses(t *testing.T, n int) (addresses []string) {
	for range n {
		syscall.ForkLock.RLock()
		socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
		syscall.CloseOnExec(socket)
		syscall.ForkLock.RUnlock()
		check(t, err)
		release := func() { _ = syscall.Close(socket) }
		if runtime.GOOS == "linux" {
			t.Cleanup(release)
		} else {
			defer release()
		}
		check(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
		check(t, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
		bound, err := syscall.Getsockname(socket)
		check(t, err)
		addresses = append(addresses, fmt.Sprint("127.0.0.1:", bound.(*syscall.SockaddrInet4).Port))
	}
	return addresses
}

// startCluster starts two of every service. The compilers have no CA, only credentials.
func startCluster(t *testing.T, nodes []string) *cluster {
	c := newCluster(t)
	c.found()
	c.startServices("a", "ca,reporter,bucket,dispatcher")
	c.startServices("b", "ca,reporter,bucket,dispatcher")
	c.operate(0, "ca", "credentials", "compilers", "--role", "service", "--out", c.path("compilers.pem"))
	c.startCompiler()
	c.startCompiler()
	c.enrol(nodes)
	return c
}

func newCluster(t *testing.T) *cluster {
	addresses := freeAddresses(t, 6)
	return &cluster{
		t: t, top: t.TempDir(), clients: addresses[:3], peers: addresses[3:],
		buses: map[string]*process{}, servers: map[string]*process{}, compilers: map[int]*process{}, agents: map[string]*process{},
	}
}

// found writes the settings, gives the machines a and b a CA, and starts the bus.
func (c *cluster) found() {
	t := c.t
	servers := strings.Join(c.clients, ",")
	c.deploy("v1")
	c.write("classifier", fmt.Sprintf(clusterClassifier, c.top))
	c.write("bunraku.conf", fmt.Sprintf(`[main]
confdir = %[1]s/conf
[server]
nats = %[2]s
codedir = %[1]s/code
external_nodes = %[1]s/classifier
deploy_settle = 10ms
%[3]s
[agent]
runinterval = never
external_dir = %[1]s/conf
`, c.top, servers, c.serverSettings))

	run(t, 0, "ca", "init", "--datadir", c.path("a"))
	check(t, os.CopyFS(c.path("b", "ca"), os.DirFS(c.path("a", "ca"))))
	check(t, os.Chmod(c.path("b", "ca"), 0o700))
	c.startBuses(c.path("a"))
}

// enrol starts the nodes' agents, and connects the auditor.
func (c *cluster) enrol(nodes []string) {
	for _, node := range nodes {
		check(c.t, os.MkdirAll(c.path(node), 0o755))
		join, _ := c.operate(0, "ca", "token", "create", "--certname", node, "--extension", "pp_role=web")
		_, arguments, _ := strings.Cut(join, "bunraku agent ")
		c.startAgent(node, strings.Fields(arguments)...)
	}
	c.connect("auditor", strings.Join(c.clients, ","))
}

// connect makes credentials with the role watch, and reaches JetStream with them and the stock client.
func (c *cluster) connect(name, servers string) {
	pem := c.path(name + ".pem")
	c.operate(0, "ca", "credentials", name, "--role", "watch", "--out", pem)
	conn, err := nats.Connect(servers, nats.ClientCert(pem, pem), nats.RootCAs(pem), nats.TLSHandshakeFirst(), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	check(c.t, err)
	c.t.Cleanup(conn.Close)
	c.js, err = jetstream.NewWithAPIPrefix(conn, "bunraku.jetstream."+name)
	check(c.t, err)
}

// startBuses starts three stock servers for the CA in a data folder.
func (c *cluster) startBuses(dataDir string) {
	for i := range 3 {
		dir := c.path(fmt.Sprint("n", i))
		check(c.t, os.CopyFS(dir, os.DirFS(moduleRoot+"/deploy/nats")))
		run(c.t, 0, "ca", "bus-files", "--datadir", dataDir, "--host", "127.0.0.1", "--out", dir)
		c.startBus(fmt.Sprint("n", i))
	}
}

func routesVariable(addresses []string) string {
	return `ROUTES=["tls://` + strings.Join(addresses, `", "tls://`) + `"]`
}

func (c *cluster) startBus(name string) {
	path, err := natsServer()
	check(c.t, err)
	i := int(name[1] - '0')
	cmd := exec.CommandContext(c.t.Context(), path, "-c", "cluster.conf")
	ready := "Server is ready"
	if c.builtInBus {
		cmd, ready = commandUntil(c.t.Context(), c.t, "bus", "cluster.conf"), "INF ready"
	}
	cmd.Dir, cmd.Env = c.path(name), []string{
		"BUS_NAME=" + name, "BUS_LISTEN=" + c.clients[i], "ROUTE_LISTEN=" + c.peers[i],
		routesVariable(c.peers),
	}
	if c.reroute != nil {
		c.reroute(i, cmd)
	}
	bus := launch(c.t, cmd)
	bus.await(bus.stderr, ready)
	c.buses[name] = bus
}

// startServices starts some of a machine's services, in one process.
func (c *cluster) startServices(machine, only string) {
	server := serve(c.t, "server", "--config", c.path("bunraku.conf"), "--datadir", c.path(machine), "--only", only)
	server.await(server.stderr, "INF ready")
	c.servers[machine+" "+only] = server
}

func (c *cluster) startCompiler() {
	compiler := serve(c.t, "server", "--config", c.path("bunraku.conf"), "--datadir", c.t.TempDir(), "--only", "compiler", "--credentials", c.path("compilers.pem"))
	compiler.await(compiler.stderr, "INF ready")
	c.compilers[compiler.cmd.Process.Pid] = compiler
}

func (c *cluster) startAgent(node string, arguments ...string) {
	c.agents[node] = serve(c.t, append([]string{"agent", "--config", c.path("bunraku.conf"), "--vardir", c.path(node, "var")}, arguments...)...)
}

func (c *cluster) operate(wantStatus int, args ...string) (stdout, stderr string) {
	c.t.Helper()
	return run(c.t, wantStatus, append(args, "--credentials", c.path("a", "admin.pem"))...)
}

// job is the last line of `run --json`.
type job struct {
	ID          string `json:"job_id"`
	State       string
	RequestedBy string `json:"requested_by"`
	Nodes       map[string][]string
}

func (c *cluster) follow(wantStatus int, args ...string) job {
	c.t.Helper()
	out, _ := c.operate(wantStatus, append([]string{"run", "--json", "--wait", "0"}, args...)...)
	var last struct{ Data job }
	lines := slices.Collect(strings.Lines(out))
	check(c.t, json.Unmarshal([]byte(lines[len(lines)-1]), &last))
	return last.Data
}

func (c *cluster) request(args ...string) (id string) {
	c.t.Helper()
	out, _ := c.operate(0, append([]string{"run", "--detach"}, args...)...)
	return strings.TrimSpace(out)
}

func (c *cluster) show(id string) job {
	c.t.Helper()
	reply, err := c.js.Conn().RequestWithContext(deadline(c.t), "bunraku.admin.job.show.auditor", fmt.Appendf(nil, `{"job_id":%q}`, id))
	check(c.t, err)
	var shown struct{ Data job }
	check(c.t, json.Unmarshal(reply.Data, &shown))
	return shown.Data
}

// hold makes a gate. The function that it returns waits until something has come to the
// gate, and returns the way to let that go on.
func (c *cluster) hold(node, gate string) func() io.Closer {
	path := c.path(node, gate)
	check(c.t, syscall.Mkfifo(path, 0o600))
	return func() io.Closer {
		opened := make(chan *os.File, 1)
		go func() {
			writer, _ := os.OpenFile(path, os.O_WRONLY, 0)
			opened <- writer
		}()
		select {
		case writer := <-opened:
			check(c.t, os.Remove(path))
			c.t.Cleanup(func() { _ = writer.Close() })
			return writer
		case <-deadline(c.t).Done():
			c.t.Fatalf("nothing came to %s", path)
			return nil
		}
	}
}

// record reads the record from its start, until it has so many reports that belong to jobs.
func (c *cluster) record(reports int) (all []event) {
	c.t.Helper()
	ctx := deadline(c.t)
	consumer, err := c.js.OrderedConsumer(ctx, "BUNRAKU_EVENTS", jetstream.OrderedConsumerConfig{})
	check(c.t, err)
	messages, err := consumer.Messages()
	check(c.t, err)
	defer func() {
		messages.Stop()
		// An operator may have only so many, and one that is left would take minutes to expire.
		_ = c.js.DeleteConsumer(ctx, "BUNRAKU_EVENTS", consumer.CachedInfo().Name)
	}()
	for pending := uint64(1); reports > 0 || pending > 0; {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			c.t.Fatalf("with %d reports missing: %v", reports, err)
		}
		meta, err := msg.Metadata()
		check(c.t, err)
		e := decode(c.t, msg.Data())
		e.Stored = meta.Timestamp
		all, pending = append(all, e), meta.NumPending
		if e.name() == "report.stored" && e.JobID != "" {
			reports--
		}
	}
	return all
}

// awaitRecord returns the record once it has a leader and so many other sound replicas.
// A question that meets an election is never answered, so each has a short deadline.
func (c *cluster) awaitRecord(followers int) jetstream.Stream {
	c.t.Helper()
	for ctx := deadline(c.t); ; {
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		stream, err := c.js.Stream(attempt, "BUNRAKU_EVENTS")
		cancel()
		if err == nil {
			group := stream.CachedInfo().Cluster
			sound := slices.DeleteFunc(slices.Clone(group.Replicas), func(r *jetstream.PeerInfo) bool { return !r.Current || r.Offline })
			if group.Leader != "" && len(sound) >= followers {
				return stream
			}
			described, _ := json.Marshal(group)
			err = errors.New(string(described))
		}
		select {
		case <-ctx.Done():
			c.t.Fatalf("the record has not healed: %v", err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// recordLeader waits until the record has three sound replicas, and returns the name of the one that leads.
func (c *cluster) recordLeader() string { return c.awaitRecord(2).CachedInfo().Cluster.Leader }

// wantReplicated wants three replicas, and no compression, with which a crash can ruin one.
func wantReplicated(t *testing.T, stream jetstream.Stream) {
	t.Helper()
	if cfg := stream.CachedInfo().Config; cfg.Replicas != 3 || cfg.Compression != jetstream.NoCompression {
		t.Fatalf("%s has %d replicas, and the compression %v", cfg.Name, cfg.Replicas, cfg.Compression)
	}
}

func (c *cluster) wantVersions(nodes []string, want string) {
	c.t.Helper()
	var got []string
	for _, node := range nodes {
		version, ok := strings.CutSuffix(read(c.t, c.path(node, "version")), " for classified web\n")
		got = append(got, version)
		if !ok || read(c.t, c.path(node, "payload")) != strings.Repeat(version, 400_000) {
			c.t.Errorf("%s has the version %q, or another's payload", node, version)
		}
	}
	if strings.Join(got, " ") != want {
		c.t.Errorf("the nodes are at %v, want %s", got, want)
	}
}
