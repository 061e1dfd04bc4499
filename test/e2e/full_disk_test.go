//go:build linux

package e2e

import (
	"context"
	"crypto/rand"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// diskFleet is a fleet of one node, whose bus is on disks that a test can fill.
type diskFleet struct {
	*cluster
	server *process
	health string
}

// newDiskFleet returns nil if the test has been done in a mount namespace of its own.
func newDiskFleet(t *testing.T) *diskFleet {
	t.Parallel()
	ran, noMounts := ranInNamespace(t)
	if ran {
		return nil
	}
	if noMounts != nil {
		t.Skip(noMounts)
	}
	return &diskFleet{cluster: newCluster(t)}
}

func (f *diskFleet) mount(mebibytes int, parts ...string) string {
	if err := mountDisk(f.t, f.path(parts...), mebibytes); err != nil {
		f.t.Skip(err)
	}
	return f.path(parts...)
}

func (f *diskFleet) launchServer(args ...string) {
	f.server = serve(f.t, serverArgs(f.path("a"), append(args, "--metrics-listen", "127.0.0.1:0", "--console-listen", "127.0.0.1:0")...)...)
	f.health = "http://" + strings.Fields(f.server.await(f.server.stderr, "address="))[0] + "/healthz"
}

// join enrols the node once the server is ready, and runs it.
func (f *diskFleet) join() {
	f.write("a/environments/production/manifests/site.pp", "notify { 'hello': }")
	join := strings.Fields(f.server.await(f.server.stdout, "bunraku agent "))
	f.agents["web"] = serve(f.t, append([]string{
		"agent", "--config", os.DevNull, "--confdir", f.path("web"), "--external-dir", f.t.TempDir(), "--vardir", f.path("web", "var"),
		"--certname", "web", "--runinterval", "never",
	}, join...)...)
	f.follow(0, "web")
}

func (c *cluster) until(what string, isDone func() bool) {
	c.t.Helper()
	for ctx := deadline(c.t); !isDone(); {
		select {
		case <-ctx.Done():
			c.t.Fatalf("it did not happen that %s", what)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func (f *diskFleet) awaitHealth(want int, texts ...string) {
	f.t.Helper()
	f.until("/healthz said "+http.StatusText(want), func() bool {
		status, body := fetch(f.t, f.health)
		return status == want && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(body, text) })
	})
}

// awaitAlert waits until `bunraku alerts` with some flags prints a text. The command may fail while the bus comes back.
func (f *diskFleet) awaitAlert(text string, flags ...string) {
	f.t.Helper()
	f.until("an alert said "+text, func() bool {
		out, _ := command(f.t, append([]string{"alerts", "--json", "--credentials", f.path("a", "admin.pem")}, flags...)...).Output()
		return strings.Contains(string(out), text)
	})
}

// wantRecovered wants the fleet to work, with its past, and to have told of the failure.
func (f *diskFleet) wantRecovered() {
	f.t.Helper()
	f.awaitHealth(http.StatusOK)
	f.awaitAlert("the bus can write again", "--cleared", "1h")
	before := f.history()
	f.follow(0, "web")
	if after := f.history(); len(before) == 0 || len(after) <= len(before) {
		f.t.Errorf("the reports were %q, and after another run are %q", before, after)
	}
	f.until("all alerts were cleared", func() bool { return len(f.alerts()) == 0 })
	f.awaitHealth(http.StatusOK)
	// A write that the full disk refused is no loss.
	f.operate(0, "stores")
}

// ledger is a stream of the test's own, and every write to it that the bus has acknowledged.
type ledger struct {
	t            *testing.T
	js           jetstream.JetStream
	acknowledged map[uint64]string
}

// connectAsService makes credentials with the role service, and reaches JetStream with them.
func (c *cluster) connectAsService(name string, servers []string) jetstream.JetStream {
	pem := c.path(name + ".pem")
	c.operate(0, "ca", "credentials", name, "--role", "service", "--out", pem)
	conn, err := nats.Connect(strings.Join(servers, ","), nats.ClientCert(pem, pem), nats.RootCAs(pem), nats.TLSHandshakeFirst(),
		nats.MaxReconnects(-1), nats.ReconnectWait(200*time.Millisecond), nats.IgnoreAuthErrorAbort(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	check(c.t, err)
	c.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	check(c.t, err)
	return js
}

func (f *diskFleet) openLedger(replicas int) *ledger {
	js := f.connectAsService("ledger", f.clients[:replicas])
	_, err := js.CreateStream(deadline(f.t), jetstream.StreamConfig{Name: "LEDGER", Subjects: []string{"ledger"}, Replicas: replicas})
	check(f.t, err)
	return &ledger{t: f.t, js: js, acknowledged: map[uint64]string{}}
}

// write reports whether a write was acknowledged. Its size is odd, so that the disk runs out in the middle of one.
func (l *ledger) write() bool {
	ctx, cancel := context.WithTimeout(l.t.Context(), 2*time.Second)
	defer cancel()
	text := strings.Repeat(rand.Text(), 555)
	ack, err := l.js.Publish(ctx, "ledger", []byte(text))
	if err != nil {
		return false
	}
	if _, isTaken := l.acknowledged[ack.Sequence]; isTaken {
		l.t.Errorf("two writes were acknowledged as number %d", ack.Sequence)
	}
	l.acknowledged[ack.Sequence] = text
	return true
}

func (l *ledger) writeUntilRefused() {
	for l.write() {
	}
}

func (f *diskFleet) wantWhole(l *ledger) {
	f.until("the ledger took a write", l.write)
	stream, err := l.js.Stream(deadline(f.t), "LEDGER")
	check(f.t, err)
	if len(l.acknowledged) < 2 {
		f.t.Error("nothing was written before the disk was full")
	}
	for sequence, text := range l.acknowledged {
		if msg, err := stream.GetMsg(deadline(f.t), sequence); err != nil || string(msg.Data) != text {
			f.t.Errorf("the acknowledged write %d is lost: %v", sequence, err)
		}
	}
}

func TestAServerRecoversFromAFullDisk(t *testing.T) {
	f := newDiskFleet(t)
	if f == nil {
		return
	}
	small := f.mount(16, "small")
	if _, stderr := run(t, 1, serverArgs(small, "--listen", "127.0.0.1:0")...); !strings.Contains(stderr, "holds 16 MiB, and the bus needs one of 80 MiB or more") {
		t.Errorf("on too small a disk, it said %q", stderr)
	}

	disk := f.mount(128, "a")
	free := fillDisk(t, disk, 1<<20)
	f.launchServer("--listen", f.clients[0])
	f.awaitHealth(http.StatusServiceUnavailable, "it needs 16 MiB free")
	free()
	f.join()
	ledger := f.openLedger(1)

	free = fillDisk(t, disk, 2<<20)
	f.awaitAlert("disk-low")
	ledger.writeUntilRefused()
	f.awaitHealth(http.StatusServiceUnavailable, "no space left on device", "a trial write")
	f.awaitAlert("store-unwritable")
	f.server.await(f.server.stderr, "the bus cannot restart yet")
	free()
	f.wantRecovered()
	f.wantWhole(ledger)
}

func TestAClusterRecoversFromFullDisks(t *testing.T) {
	f := newDiskFleet(t)
	if f == nil {
		return
	}
	f.builtInBus = true
	disks := []string{f.mount(256, "n0", "store"), f.mount(256, "n1", "store"), f.mount(256, "n2", "store")}
	run(t, 0, "ca", "init", "--datadir", f.path("a"))
	f.startBuses(f.path("a"))
	f.launchServer("--nats", strings.Join(f.clients, ","))
	f.join()
	ledger := f.openLedger(3)

	// While one server is full the others carry on, and can store the alert.
	frees := []func(){fillDisk(t, disks[0], 0)}
	f.until("the ledger took a write", ledger.write)
	f.awaitAlert("the NATS server n0 cannot write")
	f.awaitHealth(http.StatusOK)

	frees = append(frees, fillDisk(t, disks[1], 1<<20), fillDisk(t, disks[2], 1<<20))
	ledger.writeUntilRefused()
	f.awaitHealth(http.StatusServiceUnavailable, "n0 cannot write")
	for _, free := range frees {
		free()
	}
	f.wantRecovered()
	f.wantWhole(ledger)
}

func TestAStockServerWithAFullDiskShowsAsSuch(t *testing.T) {
	f := newDiskFleet(t)
	if f == nil {
		return
	}
	disk := f.mount(256, "n0", "store")
	run(t, 0, "ca", "init", "--datadir", f.path("a"))
	check(t, os.CopyFS(f.path("n0"), os.DirFS(moduleRoot+"/deploy/nats")))
	run(t, 0, "ca", "bus-files", "--datadir", f.path("a"), "--host", "127.0.0.1", "--out", f.path("n0"))
	path, err := natsServer()
	check(t, err)
	startBus := func() *process {
		cmd := exec.CommandContext(t.Context(), path, "-c", "single.conf")
		// With so little memory, there is no room for the usual amount of progress.
		cmd.Dir, cmd.Env = f.path("n0"), []string{"BUS_LISTEN=" + f.clients[0], "GOMEMLIMIT=100MiB"}
		return launch(t, cmd)
	}
	stock := startBus()
	f.launchServer("--nats", f.clients[0])
	// nats-server takes three quarters of the disk, and the record a quarter of that.
	if size := f.server.await(f.server.stderr, "in at most "); !strings.HasPrefix(size, "48 MiB") {
		t.Errorf("the record's limit is %s", size)
	}
	f.join()
	ledger := f.openLedger(1)

	free := fillDisk(t, disk, 1<<20)
	ledger.writeUntilRefused()
	free()
	f.awaitHealth(http.StatusServiceUnavailable, "no space left on device", "must then be restarted")
	stock.interrupt()
	startBus()
	f.wantRecovered()
	f.wantWhole(ledger)
}
