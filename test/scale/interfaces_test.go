//go:build linux

package scale

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/identity/nodeidentity"
)

// BenchmarkInterfaces times the operators' commands and the HTTP interfaces of one server, whose stores are seeded with a
// small fleet and then with a large one. Give it -benchtime 1x.
//
// Seeding takes minutes. If BUNRAKU_BENCH_KEEP names a folder, the stores are kept there for the next time.
func BenchmarkInterfaces(b *testing.B) {
	for _, size := range []int{100, 10_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			s := startSeededServer(b, size)
			s.timeCommands()
			s.timeConsole()
			s.timeQueryAPI()
			s.timeGateway()
			s.timeNetboot()
			s.timeBackup()
			b.ReportMetric(s.fleet.server.peakMiB(), "peak-MiB")
		})
	}
}

// seededServer has size nodes. The node stockNode has a catalog of as many resources, and its netboot policy has a tenth as many rules.
type seededServer struct {
	stopwatch
	fleet                      *fleet
	size                       int
	gateway, queryAPI, netboot string
	// jobID is that of a job of all nodes, none of which has begun.
	jobID string
}

const (
	someNode  = "node77.example.com"
	stockNode = "stock.example.com"
)

func startSeededServer(b *testing.B, size int) seededServer {
	top := filepath.Join(cmp.Or(os.Getenv("BUNRAKU_BENCH_KEEP"), b.TempDir()), fmt.Sprint(size))
	code := writeSite(b, fmt.Sprintf(`
		file { '/tree': source => 'puppet:///modules/site/tree', recurse => true }
		Integer[1, %d].each |$n| {
			file { "/etc/${n}": content => "${n}", require => File['/tree'] }
			@@host { "host${n}": ip => '10.0.0.1' }
		}`, size))
	for i := range size {
		writeFile(b, code, fmt.Sprintf("modules/site/files/tree/%d/%d", i/50, i), fmt.Sprint(i))
	}
	s := seededServer{size: size, gateway: freeAddress(b), queryAPI: freeAddress(b), netboot: freeAddress(b)}
	s.fleet = startFleetIn(b, top, code, "--gateway", s.gateway, "--gateway-names", "127.0.0.1",
		"--puppetdb", s.queryAPI, "--puppetdb-names", "127.0.0.1", "--netboot", s.netboot, "--netboot-policy", writePolicy(b, size/10))
	s.stopwatch = s.fleet.stopwatch()
	fmt.Printf("\nthe server was ready after %.2f s of CPU\n", s.fleet.server.cpu().Seconds())
	began := time.Now()
	s.fleet.newSeeder(nodeNames("node", size)).seed()
	fmt.Printf("seeded %d nodes in %.0f s; the server holds %.0f MiB\n", size, time.Since(began).Seconds(), s.fleet.server.residentMiB())
	job, err := s.fleet.client.RequestRun(b.Context(), events.RunRequest{Nodes: []string{"node*"}, Noop: true})
	check(b, err)
	s.jobID = job.JobID
	return s
}

func freeAddress(b *testing.B) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(b, err)
	check(b, listener.Close())
	return listener.Addr().String()
}

func writeFile(b *testing.B, dir, name, text string) {
	path := filepath.Join(dir, name)
	check(b, os.MkdirAll(filepath.Dir(path), 0o755))
	check(b, os.WriteFile(path, []byte(text), 0o644))
}

func macOf(number int) string { return fmt.Sprintf("52:54:00:00:%02x:%02x", number>>8, number&0xff) }

func writePolicy(b *testing.B, rules int) (path string) {
	var policy strings.Builder
	fmt.Fprintf(&policy, `installers:
  debian:
    kernel: http://mirror.example.com/linux
    initrd: http://mirror.example.com/initrd.gz
    preseed: debian.cfg
    url: http://mirror.example.com/bunraku_amd64.deb
    sha256: %s
machines:
`, strings.Repeat("a", 64))
	for i := range rules {
		fmt.Fprintf(&policy, "  - {match: {mac: %q}, installer: debian, name: metal%d.example.com, role: db}\n", macOf(i), i)
	}
	dir := b.TempDir()
	writeFile(b, dir, "debian.cfg", "d-i debian-installer/locale string en_US\n")
	writeFile(b, dir, "policy.yaml", policy.String())
	return filepath.Join(dir, "policy.yaml")
}

func (s seededServer) timeCommands() {
	run := seededRunID(someNode, 3)
	s.commands(
		"nodes", "nodes "+someNode, "nodes node7?.example.com", "nodes --fact rack=7", "nodes --fact os.family=Debian", "nodes --fact os.family=Deb*",
		"nodes --class rack7", "nodes --class profile::part7",
		"run --detach --noop "+someNode, "run --detach --noop --fact rack=7", "run --detach --noop node*", "holds",
		"reports", "reports --status failed", "reports node7*", "reports --limit 10000", "reports show "+run, "reports quiet",
		"reports changes", "reports changes "+someNode, "reports failures --resource File[/etc/5*]", "reports changes --resource Service",
		"watch --since 1d "+someNode, "watch --since 1d --outcome failed",
		"alerts || true", "actions", "stores", "bucket list --node "+someNode, "bucket get /etc/1 --node "+someNode, "bucket prune --noop --server", "bucket list --server",
		"ca list --all", "ca token create", "ca token list", "ca credentials viewer --role watch --force", "console login",
		"bootstrap --print cloud-init --role web", "nodes purge gone.example.com",
	)
	s.commandsOnce("pause", "resume")
	const leaver = "leaver.example.com"
	conn, err := s.fleet.agents.Connect(s.b.Context(), leaver)
	check(s.b, err)
	defer conn.Close()
	s.commandsOnce("ca revoke "+leaver, "ca clean "+leaver)
	// This frees the name even if those rows were left out.
	s.output("nodes purge " + leaver)
	monitor := website{client: &http.Client{}, url: "http://" + s.fleet.monitor}
	s.repeat("/metrics", monitor.request("GET", "/metrics", ""))
	s.repeat("/healthz", monitor.request("GET", "/healthz", ""))
}

func (f *fleet) logInToConsole() website {
	login, err := api.NewLogin(f.b.Context(), f.caller, api.RoleAdmin)
	check(f.b, err)
	cookies, err := cookiejar.New(nil)
	check(f.b, err)
	console := website{client: &http.Client{Jar: cookies}, url: login.URL}
	_, _, err = console.request("POST", "/api/session", fmt.Sprintf(`{"token":%q}`, login.Token))()
	check(f.b, err)
	return console
}

func (s seededServer) timeConsole() {
	console := s.fleet.logInToConsole()
	node := "/api/nodes/" + someNode
	for _, path := range []string{
		"/", node, "/api/nodes", "/api/nodes?fact=rack=7", "/api/notices", "/api/chart?span=7d", node + "/facts", node + "/graph",
		node + "/reports/" + seededRunID(someNode, 3), "/api/runs", "/api/changes", "/api/alerts", "/api/backups", "/api/backups?node=" + someNode,
		"/api/jobs", "/api/holds", "/api/live", "/api/jobs/" + s.jobID + "/live",
	} {
		s.repeat("console "+path, console.request("GET", path, ""))
	}
	for _, target := range []string{someNode, "node*"} {
		s.repeat("console /api/plans "+target, console.request("POST", "/api/plans", fmt.Sprintf(`{"nodes":[%q]}`, target)))
	}
	// The stock node has the large catalog.
	if isWanted("console graph of a large catalog") {
		_, _, err := s.stockAgent().request("POST", "/catalog/"+stockNode, catalogForm())()
		check(s.b, err)
		s.repeat("console graph of a large catalog", console.request("GET", "/api/nodes/"+stockNode+"/graph", ""))
	}
}

func secureWebsite(address string, config *tls.Config) website {
	return website{client: &http.Client{Transport: &http.Transport{TLSClientConfig: config}}, url: "https://" + address}
}

func (s seededServer) timeQueryAPI() {
	authority := s.fleet.authority()
	held, err := authority.Credentials(api.RoleQuery, "reader", 0, nil)
	check(s.b, err)
	site := secureWebsite(s.queryAPI+"/pdb/query/v4", &tls.Config{RootCAs: credentials.Pool(authority.QueryServerCA()), Certificates: held.TLSConfig().Certificates})
	for _, path := range []string{"/nodes", "/nodes/" + someNode, "/nodes/" + someNode + "/facts", "/catalogs/" + someNode, "/facts/rack", "/fact-names", "/environments"} {
		s.repeat("query "+path, site.request("GET", path, ""))
	}
	for _, query := range []string{
		`inventory[certname] { facts.rack = 7 }`,
		`inventory[certname] { facts.os.family = "Debian" }`,
		`resources[certname] { type = "File" and title = "/rack/7" }`,
		`resources[certname] { type = "File" and title = "/etc/7" }`,
		`resources[certname] { type = "Class" and title = "Profile::Part7" }`,
		`nodes[certname] { latest_report_status = "failed" }`,
		`reports[certname, status] { order by receive_time desc limit 50 }`,
		`reports { certname = "` + someNode + `" }`,
		`reports[count()] { status = "failed" }`,
		`events[certname] { latest_report? = true and status = "failure" }`,
	} {
		s.repeat("query "+query, site.request("GET", "?query="+url.QueryEscape(query), ""))
	}
}

// stockAgent enrols stockNode, and returns the gateway as that node sees it.
func (s seededServer) stockAgent() website {
	agents := s.fleet.agents
	ssl := filepath.Join(s.fleet.dataDir, "..", "stock")
	id, err := nodeidentity.Ensure(s.b.Context(), nodeidentity.Config{SSLDir: ssl, Certname: stockNode, Servers: agents.Servers, CAFingerprint: agents.Pin})
	check(s.b, err)
	certificate, _, err := id.ForHTTPS()
	check(s.b, err)
	return secureWebsite(s.gateway+"/puppet/v3", &tls.Config{
		RootCAs:              credentials.Pool(s.fleet.authority().NodeCAs()...),
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil },
	})
}

func catalogForm() string {
	facts := url.QueryEscape(fmt.Sprintf(`{"name":%q,"values":{}}`, stockNode))
	return url.Values{"facts_format": {"application/json"}, "facts": {facts}, "environment": {"production"}}.Encode()
}

func (s seededServer) timeGateway() {
	if !isWanted("gateway") {
		return
	}
	gateway := s.stockAgent()
	s.repeat("gateway catalog", gateway.request("POST", "/catalog/"+stockNode, catalogForm()))
	for _, path := range []string{
		"/node/" + stockNode + "?", "/file_metadatas/plugins?recurse=true", "/file_metadata/modules/site/tree/0/7?", "/file_content/modules/site/tree/0/7?",
		"/file_metadatas/modules/site/tree?recurse=true", "/file_metadatas/modules/site/tree?checksum_type=md5&recurse=true",
	} {
		s.repeat("gateway "+path, gateway.request("GET", path+"&environment=production", ""))
	}
	var run string
	for _, outcome := range []string{"unchanged", "changed"} {
		report := stockReport(s.b, s.size, outcome)
		s.repeat("gateway report, all "+outcome, func() (int, time.Duration, error) {
			run = uuid.NewString()
			return gateway.request("PUT", "/report/"+stockNode, strings.Replace(report, "UUID", run, 1))()
		})
	}
	s.repeat("gateway, then watch --run", s.command("watch --run "+run+" || true"))
	s.repeat("gateway, then reports show", s.command("reports show "+run))
	s.repeat("gateway, then exports", s.command("exports"))
}

// stockReport returns a report in Puppet's JSON, with the word UUID in place of its ID.
func stockReport(b *testing.B, resources int, status string) string {
	statuses := map[string]any{}
	for i := range resources {
		title := fmt.Sprint("/etc/", i)
		ref := "File[" + title + "]"
		var changes []map[string]string
		if status == "changed" {
			changes = append(changes, map[string]string{"property": "mode", "status": "success", "previous_value": "0600", "desired_value": "0644", "message": "mode changed"})
		}
		statuses[ref] = map[string]any{
			"resource_type": "File", "title": title, "containment_path": []string{"Stage[main]", "Main", ref}, "tags": []string{"file"}, "time": time.Now(), "events": changes,
		}
	}
	text, err := json.Marshal(map[string]any{
		"host": stockNode, "time": time.Now(), "transaction_uuid": "UUID", "report_format": 12, "status": status,
		"transaction_completed": true, "environment": "production", "resource_statuses": statuses,
	})
	check(b, err)
	return string(text)
}

func (s seededServer) timeNetboot() {
	netboot := website{client: &http.Client{}, url: "http://" + s.netboot}
	rules := s.size / 10
	s.repeat("netboot, one machine", netboot.request("GET", "/boot?mac="+macOf(rules-1), ""))
	s.once("netboot, half of the machines in turn", inTurn(rules/2, func(i int) work { return netboot.request("GET", "/boot?mac="+macOf(i), "") }))
	s.repeat("netboot, then machine list", s.command("machine list"))
}

func (s seededServer) timeBackup() {
	s.once("server backup", s.command("server backup saved --config /dev/null --datadir "+s.fleet.dataDir+" --nats "+s.fleet.admin.Servers()[0]))
	s.once("server restore", s.command("server restore saved --config /dev/null --datadir restored"))
}
