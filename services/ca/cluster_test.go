package ca_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/retry"
	"github.com/bunraku-project/bunraku/internal/identity/nodeidentity"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/services/ca"
)

const memberConfig = `
include keys.conf
server_name: %[1]q
listen: "127.0.0.1:-1"
tls { cert_file: "%[2]s/bus.pem", key_file: "%[2]s/bus.key", ca_file: "%[2]s/ca.pem", verify: optional, handshake_first: true, timeout: 10 }
jetstream { store_dir: "%[2]s/store" }
cluster { name: bunraku, listen: %[1]q, routes: ["tls://%[3]s"], no_advertise: true
  tls { cert_file: "%[2]s/route.pem", key_file: "%[2]s/route.key", ca_file: "%[2]s/route-ca.pem", timeout: 10 } }
`

// startMember starts a server from the files that the authority writes, and returns its address for clients.
func startMember(t *testing.T, authority *pki.Authority, own net.Listener, routes []string) string {
	dir := t.TempDir()
	bustest.Check(t, authority.WriteBusFiles(dir, []string{"127.0.0.1"}))
	config := fmt.Sprintf(memberConfig, own.Addr(), filepath.ToSlash(dir), strings.Join(routes, `", "tls://`))
	config += string(must(os.ReadFile("../../deploy/nats/accounts.conf")))
	bustest.Check(t, os.WriteFile(filepath.Join(dir, "server.conf"), []byte(config), 0o600))
	options := must(server.ProcessConfigFile(filepath.Join(dir, "server.conf")))
	options.NoSigs = true
	s := must(server.NewServer(options))
	bustest.Check(t, own.Close())
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	return s.Addr().String()
}

func TestTwoInstancesOnACluster(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	log, dirs := bustest.Logger(t), []string{t.TempDir(), t.TempDir()}
	bustest.Check(t, ca.Init(dirs[0]))
	bustest.Check(t, os.CopyFS(dirs[1], os.DirFS(dirs[0])))
	authority := must(pki.Open(dirs[0]))
	var reserved []net.Listener
	var routes []string
	for i := range 3 {
		reserved = append(reserved, must(net.Listen("tcp", "127.0.0.1:0")))
		routes = append(routes, reserved[i].Addr().String())
	}
	service, root := must(authority.Credentials(api.RoleService, "compiler", 0, nil)), must(authority.Credentials(api.RoleAdmin, "root", 0, nil))

	// One server of three elects no leader, so the ca cannot load its store.
	servers := []string{startMember(t, authority, reserved[0], routes)}
	var first *ca.Service
	started := make(chan error)
	go func(servers []string) {
		var err error
		first, err = ca.Start(ctx, ca.Config{Dir: dirs[0], Servers: servers, Log: log, Autosign: "true"})
		started <- err
	}(servers)
	for failures := 1; ; failures++ {
		if _, err := dial(t, servers[0], "compiler", append(service.Options(), nats.Timeout(time.Second))); err == nil {
			break
		} else if !retry.Pause(ctx, failures) {
			t.Fatalf("a service was not admitted without JetStream: %v", err)
		}
	}
	if _, err := dial(t, servers[0], "root", root.Options()); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("before revocations were loaded, an operator connected with %v", err)
	}
	servers = append(servers, startMember(t, authority, reserved[1], routes), startMember(t, authority, reserved[2], routes))
	bustest.Check(t, <-started)
	second := must(ca.Start(ctx, ca.Config{Dir: dirs[1], Servers: servers[2:], Log: log, Autosign: "true"}))
	defer second.Stop()

	id := must(nodeidentity.Ensure(ctx, nodeidentity.Config{SSLDir: t.TempDir(), Certname: "web", Servers: servers, CAFingerprint: authority.Pin(), WaitForCert: time.Second}))
	var conns []client
	for _, address := range servers {
		conns = append(conns, must(dial(t, address, "web", id.Options())))
	}
	operator := must(dial(t, servers[1], "root", root.Options())).Conn
	checkWatchersAreFound(ctx, t, rpc.NodeCaller(conns[0].Conn, "web"), operator)
	admin := rpc.OperatorCaller(operator, "root")
	must(api.RevokeCertificates.Call(ctx, admin, api.Revocation{Name: "web"}))
	for i, c := range conns {
		select {
		case <-c.closed:
		case <-ctx.Done():
			t.Fatalf("the node is still connected to server %d", i)
		}
	}

	// The second instance learnt of root, whom only the first's folder knew, and of the revocation.
	first.Stop()
	var listed []api.CertificateSummary
	for failures, err := 0, errors.New("not asked"); err != nil && retry.Pause(ctx, failures); failures++ {
		listed, err = api.ListCertificates.Call(ctx, admin, rpc.Empty{})
	}
	var states []string
	for _, c := range listed {
		states = append(states, c.Name+" "+c.State)
	}
	if got := strings.Join(states, ", "); got != "compiler valid, root valid, web revoked" {
		t.Error(got)
	}
	if _, err := dial(t, servers[2], "web", id.Options()); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("the revoked node connected with %v", err)
	}
	if kept := must(must(pki.Open(dirs[1])).Holders(pki.KindNode)); len(kept) != 1 || kept[0].RevokedThrough == 0 {
		t.Errorf("the second folder holds %v", kept)
	}
}

// checkWatchersAreFound has an operator subscribe in each way, and waits until a node on another server learns of that.
func checkWatchersAreFound(ctx context.Context, t *testing.T, node rpc.Caller, operator *nats.Conn) {
	await := func(want api.Watchers) {
		for failures := 1; ; failures++ {
			got, err := api.FindWatchers.Call(ctx, node, rpc.Empty{})
			if err == nil && got == want {
				return
			}
			if !retry.Pause(ctx, failures) {
				t.Fatalf("the watchers are %+v, %v; want %+v", got, err, want)
			}
		}
	}
	await(api.Watchers{})
	must(events.NewClient(operator).Subscribe(ctx, events.Filter{}))
	await(api.Watchers{Any: true})
	must(operator.SubscribeSync(events.SubjectAllProgress))
	await(api.Watchers{Any: true, Unbatched: true})
}
