//go:build unix

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func startServer(t *testing.T, dataDir string, args ...string) *process {
	t.Helper()
	return start(t, serverArgs(dataDir, args...)...)
}

func serverArgs(dataDir string, args ...string) []string {
	return append([]string{"server", "--config", os.DevNull, "--confdir", filepath.Join(dataDir, "conf"), "--datadir", dataDir, "--codedir", dataDir}, args...)
}

func (p *process) terminate() int {
	p.t.Helper()
	check(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	_ = p.cmd.Wait()
	return p.cmd.ProcessState.ExitCode()
}

func TestAFleetOnOneStockServer(t *testing.T) {
	t.Parallel()
	const node = "web01.example.com"
	home, busDir, address := t.TempDir(), t.TempDir(), freeAddresses(t, 1)[0]
	data := environment(t, map[string]string{
		"environments/production/manifests/site.pp": fmt.Sprintf(`file { '%s/name': content => $trusted['certname'] }`, home),
	})
	run(t, 0, "ca", "init", "--datadir", data)
	check(t, os.CopyFS(busDir, os.DirFS(moduleRoot+"/deploy/nats")))
	run(t, 0, "ca", "bus-files", "--datadir", data, "--host", "127.0.0.1", "--out", busDir)

	// The services come first, and wait.
	server := startServer(t, data, "--nats", address)
	server.await(server.stderr, "waiting for the bus")
	path, err := natsServer()
	check(t, err)
	cmd := exec.CommandContext(deadline(t), path, "-c", "single.conf")
	cmd.Dir, cmd.Env = busDir, []string{"BUS_LISTEN=" + address}
	launch(t, cmd)

	join := strings.Fields(server.await(server.stdout, "bunraku agent "))
	start(t, append([]string{
		"agent", "--config", os.DevNull, "--confdir", home, "--external-dir", t.TempDir(), "--vardir", filepath.Join(home, "var"),
		"--certname", node, "--runinterval", "never",
	}, join...)...)
	admin := "--credentials=" + filepath.Join(data, "admin.pem")
	run(t, 0, "run", node, "--wait", "0", admin)
	if got := read(t, filepath.Join(home, "name")); got != node {
		t.Fatalf("the run wrote %q", got)
	}

	t.Run("the stock nats tool requests a run", func(t *testing.T) {
		tool, err := exec.LookPath("nats")
		if err != nil {
			t.Skip("the nats tool is not on the PATH")
		}
		publish := func(role string) (string, error) {
			run(t, 0, "ca", "credentials", role+"-tool", "--role", role, "--out", filepath.Join(home, role+".pem"), admin)
			cmd := exec.CommandContext(deadline(t), tool, "--context", filepath.Join(home, role+".json"), "pub", "bunraku.request.run", `{"nodes":["web01.example.com"]}`)
			cmd.Env = []string{"HOME=" + t.TempDir()}
			output, err := cmd.CombinedOutput()
			return string(output), err
		}
		if output, _ := publish("watch"); !strings.Contains(output, "Permissions Violation") {
			t.Errorf("with the role watch, it printed %q", output)
		}

		check(t, os.Remove(filepath.Join(home, "name")))
		watch := start(t, "watch", "--json", node, "--credentials", filepath.Join(home, "watch.pem"))
		watch.await(watch.stderr, "Watching")
		if output, err := publish("run"); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		var requested event
		for requested.name() != "run.requested" {
			requested = decode(t, []byte(<-watch.stdout))
		}
		if out, _ := run(t, 0, "run", "--follow", requested.JobID, "--json", "--wait", "0", admin); !strings.Contains(out, `"requested_by":"(unattributed)"`) {
			t.Errorf("the job is shown as %s", out)
		}
		if got := read(t, filepath.Join(home, "name")); got != node {
			t.Errorf("the run wrote %q", got)
		}
	})
}

func TestAServerThatIsStoppedWhileItWaitsEndsCleanly(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	run(t, 0, "ca", "init", "--datadir", data)
	// One bus turns connections away, and the other takes them and says nothing.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = silent.Close() }()

	server := startServer(t, data, "--nats", freeAddresses(t, 1)[0])
	server.await(server.stderr, "waiting for the bus")
	if status := server.terminate(); status != 0 {
		t.Errorf("with no bus, it exited with %d", status)
	}
	server = startServer(t, data, "--nats", silent.Addr().String())
	conn, err := silent.Accept()
	check(t, err)
	defer func() { _ = conn.Close() }()
	if status := server.terminate(); status != 0 {
		t.Errorf("with a silent bus, it exited with %d", status)
	}
}

func TestAServerRefusesBadFlags(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{
		"--listen=127.0.0.1:-1":    "is not an address to listen on",
		"--listen=127.0.0.1:99999": "is not an address to listen on",
		"--record-max-age=0":       "must be 1d or more",
		"--record-max-size=1M":     "must be 4M or more",
		"--enrol-rate=0":           "must be more than 0",
		"--enrol-rate=-1":          "must be more than 0",
		"--only=compiler":          "admits nobody without the ca",
		"--only=compilers":         `there is no service "compilers"`,
	} {
		data := filepath.Join(t.TempDir(), "data")
		if _, stderr := run(t, 1, serverArgs(data, "--listen=127.0.0.1:0", flag)...); !strings.Contains(stderr, want) {
			t.Errorf("%s: it said %q", flag, stderr)
		}
		if _, err := os.Stat(data); err == nil {
			t.Errorf("%s: it made its folder", flag)
		}
	}
}

func TestAServerKeepsItsPortFolderAndTokenToItself(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = taken.Close() }()
	if _, stderr := run(t, 1, serverArgs(data, "--listen", taken.Addr().String())...); strings.Count(stderr, "address already in use") != 1 {
		t.Errorf("on a port in use, it said %q", stderr)
	}

	for _, wantTokens := range []int{1, 0} {
		server := startServer(t, data, "--listen", "127.0.0.1:0")
		server.await(server.stderr, "INF ready")
		if _, stderr := run(t, 1, serverArgs(data, "--listen", "127.0.0.1:0")...); !strings.Contains(stderr, "is in use by another") {
			t.Errorf("a second server said %q", stderr)
		}
		status, tokens := server.terminate(), 0
		for line := range server.stdout {
			tokens += strings.Count(line, "--token")
		}
		if status != 0 || tokens != wantTokens {
			t.Errorf("it printed %d tokens, not %d, and exited with %d", tokens, wantTokens, status)
		}
	}

	// The folder itself may be an operator's, and open to all.
	entries, err := os.ReadDir(data)
	check(t, err)
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("others can read %v: %v", info, err)
		}
	}
}

func TestAServerWorksUnderASmallMemoryLimit(t *testing.T) {
	t.Parallel()
	s := newInstallation(t, t.TempDir())
	cmd := command(t, "server", "--config", s.path("bunraku.conf"))
	cmd.Env = append(os.Environ(), "GOMEMLIMIT=48MiB")
	s.server = launch(t, cmd)
	s.server.await(s.server.stderr, "INF ready")
	s.fill()
}

func TestTheRecordsLimitsAreSettings(t *testing.T) {
	t.Parallel()
	s := newInstallation(t, t.TempDir())
	s.configure("listen = " + s.clients[0] + "\nrecord_max_age = 90d\nrecord_max_size = 20G")
	server := start(t, "server", "--config", s.path("bunraku.conf"), "--record-max-size", "64M")
	server.await(server.stderr, "the record keeps 90 days of events and reports, in at most 64 MiB")
}
