//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// debianPython is the interpreter that sees Debian's Python packages.
const debianPython = "/usr/bin/python3"

// queriedSite names the file by its path in one place and by its title in another, as code may.
const queriedSite = `
define exporter($port, $token) {}
class role::web($port = 443) { @@exporter { $trusted['certname']: port => $port, token => lookup('token') } }
class role::db($password) {
  file { 'conf': path => 'DIR/db.conf', content => "password=${password}" }
  notify { 'ready': require => File['DIR/db.conf'] }
}
node /^web/ { include role::web }
node /^db/ { class { 'role::db': password => lookup('token') } }`

const queriedSecret = "correct-horse-battery"

// queriedFleet is a fleet whose query API runs in a process of its own, with credentials for a client.
type queriedFleet struct {
	*single
	port, credentials, authority string
}

func startQueriedFleet(t *testing.T) *queriedFleet {
	nodes := []string{"db1.test", "web1.test", "web2.test"}
	s := startSingle(t, nodes...)
	writeEyaml(s, [][2]string{{"token", queriedSecret}})
	s.write("code/environments/production/manifests/site.pp", strings.ReplaceAll(queriedSite, "DIR", s.top))
	// Each agent gets a folder of facts of its own.
	for i, node := range nodes {
		tier := "back"
		if strings.HasPrefix(node, "web") {
			tier = "front"
		}
		s.write(node+"/facts/place.json", fmt.Sprintf(`{"tier": %q, "place": {"rack": %d}, "disks_free": %[2]d}`, tier, i))
		s.stopAgent(node)
		s.startAgent(node, "--certname", node, "--external-dir", s.path(node, "facts"))
	}
	s.operate(0, append([]string{"run", "--wait", "0"}, nodes...)...)

	f := &queriedFleet{single: s, credentials: s.path("client.pem"), authority: s.path("client-ca.pem")}
	s.operate(0, "ca", "credentials", "client", "--role", "query", "--out", f.credentials)
	s.operate(0, "ca", "credentials", "api", "--role", "service", "--out", s.path("api.pem"))
	address := freeAddresses(t, 1)[0]
	_, f.port, _ = net.SplitHostPort(address)
	s.write("api.conf", "")
	api := serve(t, "server", "--config", s.path("api.conf"), "--datadir", s.path("api"), "--only", "puppetdb", "--puppetdb", address,
		"--puppetdb-names", "127.0.0.1", "--nats", s.clients[0], "--credentials", s.path("api.pem"))
	api.await(api.stderr, "INF ready")
	return f
}

// client returns a command that has none of the proxies or authorities that the environment may name.
func (f *queriedFleet) client(t *testing.T, program string, args ...string) *exec.Cmd {
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not installed", program)
	}
	cmd := exec.CommandContext(deadline(t), program, args...)
	cmd.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + f.top, "USER=root", "SUDO_USER=test"}
	return cmd
}

func TestPuppetDBsClientsFindTheRightNodes(t *testing.T) {
	t.Parallel()
	f := startQueriedFleet(t)
	t.Run("cumin", f.testCumin)
	t.Run("pypuppetdb", f.testPypuppetdb)
	t.Run("prometheus", f.testPrometheus)
	t.Run("curl", f.testNoSecretIsServed)
}

func (f *queriedFleet) testCumin(t *testing.T) {
	f.write("cumin/config.yaml", fmt.Sprintf(`
transport: clustershell
log_file: %s
default_backend: puppetdb
puppetdb:
  host: 127.0.0.1
  port: %s
  ssl_client_cert: %s
  ssl_verify: %s
`, f.path("cumin", "log"), f.port, f.credentials, f.authority))
	for query, want := range map[string]string{
		"*":                               "db1.test,web[1-2].test",
		"web* and not web2.test":          "web1.test",
		"F:tier = front":                  "web[1-2].test",
		"F:disks_free > 1 or F:tier ~ ^b": "db1.test,web2.test",
		"O:db":                            "db1.test",
		"C:role::web%port = 443":          "web[1-2].test",
		"R:Exporter = web2.test":          "web2.test",
	} {
		// With no command to run, Cumin only lists the hosts.
		cumin := f.client(t, "cumin", "--no-colors", "--config", f.path("cumin", "config.yaml"), query)
		var messages strings.Builder
		cumin.Stderr = &messages
		if out, err := cumin.Output(); err != nil || strings.TrimSpace(string(out)) != want {
			t.Errorf("cumin %q: %v\n%s%s\nwant %s", query, err, &messages, out, want)
		}
	}
}

func (f *queriedFleet) testPypuppetdb(t *testing.T) {
	if f.client(t, debianPython, "-c", "import pypuppetdb").Run() != nil {
		t.Skip("python3-pypuppetdb is not installed")
	}
	out, err := f.client(t, debianPython, "testdata/ask-pypuppetdb", f.port, f.credentials, f.authority).CombinedOutput()
	const want = `version 7.12.1 running
nodes db1.test=changed web1.test=unchanged web2.test=unchanged
page web1.test of 3
facts web1.test web2.test
fact back True
inventory web2.test
factsets db1.test web1.test web2.test
resources web1.test web2.test
environments production
edges File[conf] - required-by - Notify[ready]
report changed File=success Notify=success
`
	if err != nil || string(out) != want {
		t.Errorf("%v\n%s\nwant\n%s", err, out, want)
	}
}

func (f *queriedFleet) testPrometheus(t *testing.T) {
	// The targets are dropped once they are found, so that Prometheus neither looks their names up nor scrapes them.
	f.write("prometheus.yml", fmt.Sprintf(`
scrape_configs:
  - job_name: exporters
    puppetdb_sd_configs:
      - url: https://127.0.0.1:%s
        query: resources { type = "Exporter" and exported = true }
        port: 9100
        include_parameters: true
        tls_config: {cert_file: %s, key_file: %[2]s, ca_file: %s}
    relabel_configs:
      - action: drop
`, f.port, f.credentials, f.authority))
	address := freeAddresses(t, 1)[0]
	prometheus := launch(t, f.client(t, "prometheus", "--config.file", f.path("prometheus.yml"), "--web.listen-address", address, "--storage.tsdb.path", f.path("tsdb")))
	prometheus.await(prometheus.stderr, "Server is ready")
	var found []string
	for late := deadline(t).Done(); len(found) == 0; found = droppedTargets(t, address) {
		select {
		case <-late:
			t.Fatal("Prometheus has found no target")
		case <-time.After(100 * time.Millisecond):
		}
	}
	if want := []string{"web1.test:9100 web1.test token=", "web2.test:9100 web2.test token="}; !slices.Equal(found, want) {
		t.Errorf("found %q, want %q", found, want)
	}
}

// droppedTargets asks a Prometheus for each target's address, its resource's title, and the parameter that is a secret.
func droppedTargets(t *testing.T, address string) (targets []string) {
	response, err := http.Get("http://" + address + "/api/v1/targets")
	check(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	var reply struct {
		Data struct {
			DroppedTargets []struct{ DiscoveredLabels map[string]string }
		}
	}
	check(t, json.Unmarshal(body, &reply))
	for _, target := range reply.Data.DroppedTargets {
		labels := target.DiscoveredLabels
		targets = append(targets, labels["__address__"]+" "+labels["__meta_puppetdb_title"]+" token="+labels["__meta_puppetdb_parameter_token"])
	}
	slices.Sort(targets)
	return targets
}

func (f *queriedFleet) testNoSecretIsServed(t *testing.T) {
	if written, err := os.ReadFile(f.path("db.conf")); err != nil || !strings.Contains(string(written), queriedSecret) {
		t.Fatalf("the node did not get the secret: %q, %v", written, err)
	}
	for _, entity := range []string{"nodes", "factsets", "resources", "catalogs", "edges", "reports", "events"} {
		url := "https://127.0.0.1:" + f.port + "/pdb/query/v4/" + entity
		out, err := f.client(t, "curl", "-sS", "--fail", "--cert", f.credentials, "--cacert", f.authority, url).CombinedOutput()
		if err != nil || !strings.Contains(string(out), "db1.test") || strings.Contains(string(out), queriedSecret) {
			t.Errorf("%s: %v\n%.5000s", entity, err, out)
		}
	}
}
