package gateway

import (
	"bufio"
	"crypto/md5"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/fleet/runevents"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/internal/testkit/golden"
)

func TestCatalogs(t *testing.T) {
	s := startSite(t, map[string]string{"manifests/site.pp": `
		if $facts['broken'] { fail('on purpose') }
		notify { "${trusted['certname']} ${facts['odd']}": message => Deferred('join', [[Sensitive('a')]]) }
		file { '/secret': content => Sensitive('b') }`})
	web := s.enrol("web")
	got := web.catalog(200, `"web 100% + x"`, `{"odd":"100% + x","trusted":{"certname":"db"}}`)
	for _, want := range []string{`"__ptype":"Deferred"`, `"__ptype":"Sensitive"`, `"sensitive_parameters":["content"]`} {
		if !strings.Contains(got, want) {
			t.Errorf("there is no %s in %s", want, got)
		}
	}
	web.catalog(406, "rich_data", "{}", "Accept", typeJSON)
	web.catalog(500, "on purpose", `{"broken":true}`)
	web.catalog(400, "malformed", "[]")
	web.catalog(415, "compressed", "{}", "Content-Encoding", "gzip")
	web.want(415, "only as JSON", "POST", "/puppet/v3/catalog/web", "facts_format=yaml&facts=x")

	must(api.PauseFleet.Call(s.Ctx, s.admin, api.PauseRequest{Reason: "bad deploy"}))
	web.catalog(503, "bad deploy", "{}")
	web.catalog(200, "", `{"clientnoop":true}`)
}

func TestANodeIsSentOnFromAnEnvironmentThatIsGone(t *testing.T) {
	s := startSite(t, map[string]string{"manifests/site.pp": "notify { 'a': }", "../staging/manifests/site.pp": "notify { 'b': }"})
	web := s.enrol("web")
	ask := func(status int, text, environment, fields string) {
		t.Helper()
		form := strings.Replace(catalogForm("web", "{}"), "environment=production", "environment="+environment, 1)
		web.want(status, text, "POST", "/puppet/v3/catalog/web", form+fields)
	}
	const configured = "&check_environment=true&configured_environment="
	ask(200, `{"environment":"production","name":"web"}`, "gone", configured+"gone")
	ask(200, `{"environment":"staging","name":"web"}`, "gone", configured+"staging")
	ask(200, `"title":"b"`, "staging", configured+"production")
	// A client that does not check the environment would apply the empty catalog.
	ask(500, "no environment 'gone'", "gone", "")
	ask(500, "", "..", configured+"production")
}

func TestAReportCountsTheResourcesThatItLeavesOut(t *testing.T) {
	s := startSite(t, emptySite())
	s.enrol("web").want(200, "", "PUT", "/puppet/v3/report/web", `{"host": "web", "time": "2026-03-01T11:00:00Z", "status": "unchanged",
		"resource_statuses": {}, "metrics": {"resources": {"values": [["total", "Total", 10]]},
		"time": {"values": [["schedule", "Schedule", 0.1], ["filebucket", "Filebucket", 0.1]]}}}`)
	watcher := events.NewClient(s.Connect(api.RoleWatch, "watcher"))
	var stored events.Report
	bustest.Check(t, watcher.Read(s.Ctx, events.Filter{Types: []events.Type{events.TypeReportStored}}, time.Unix(1, 0), func(e events.Event) error {
		return e.DataAs(&stored)
	}))
	if stored.Counts != (events.Counts{Total: 3, Unchanged: 3}) {
		t.Errorf("the counts are %+v", stored.Counts)
	}
	if total := runevents.Applied(stored).Counts().Total; total != 3 {
		t.Errorf("report processors get a total of %d", total)
	}
}

func TestLargeBodiesAreRefusedUnread(t *testing.T) {
	s := startSite(t, emptySite())
	config := s.enrol("web").transport.TLSClientConfig
	for _, start := range []string{"POST /puppet/v3/catalog/web", "PUT /puppet/v3/report/web", "PUT /puppet/v3/file_bucket_file/sha256/" + blob.Digest(nil) + "/a"} {
		conn := must(tls.Dial("tcp", s.gateways[0].Address().String(), config))
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n", start, rpc.MaxTransfer+1)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		bustest.Check(t, err)
		_, _ = conn.Close(), response.Body.Close()
		if response.StatusCode != http.StatusRequestEntityTooLarge {
			t.Errorf("%s: %s", start, response.Status)
		}
	}
}

func TestFiles(t *testing.T) {
	large := strings.Repeat("0123456789", blob.ChunkSize/4)
	s := startSite(t, map[string]string{
		"manifests/site.pp": `
			node web { file { '/tree': source => 'puppet:///modules/m/tree'; '/out': source => ['puppet:///modules/m/none', 'puppet:///modules/m/out'] } }
			node db { file { '/key': source => 'puppet:///modules/m/key' } }`,
		"modules/m/files/key": "for db", "modules/m/files/out": "-> ../../../manifests/site.pp",
		"modules/m/files/tree/empty": "", "modules/m/files/tree/link": "-> sub", "modules/m/files/tree/sub/large": large,
		"modules/m/lib/facter/both.rb": "m", "modules/n/lib/facter/both.rb": "n", "modules/n/lib/facter/own.rb": "own",
		"modules/n/facts.d/a.txt": "a=b", "modules/n/locales/ja/n.po": "po", "modules/n/metadata.json": "{}",
	})
	web, db := s.enrol("web"), s.enrol("db")
	web.get(400, "no catalog", "file_content/modules/m/tree/empty")
	web.catalog(200, "", "{}")
	db.catalog(200, "", "{}")

	for path, want := range map[string]string{
		"modules/m/tree?recurse=false":                          ".:d",
		"modules/m/tree?recurse=true":                           ".:d empty:f link:l sub:d sub/large:f",
		"modules/m/tree/?recurse=true&links=follow":             ".:d empty:f link:d link/large:f sub:d sub/large:f",
		"modules/m/tree?recurse=true&recurselimit=1":            ".:d empty:f link:l sub:d",
		"modules/m/tree?recurse=true&ignore=s*&ignore=[!a-d]m*": ".:d link:l",
		"plugins?recurse=true":                                  ".:d facter:d facter/both.rb:f facter/own.rb:f",
		"pluginfacts?recurse=true":                              ".:d a.txt:f",
		"locales?recurse=true":                                  ".:d ja:d ja/n.po:f",
	} {
		if got := web.search(path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
	for path, want := range map[string]string{"modules/m/tree/sub/large": large, "modules/m/tree/empty": "", "plugins/facter/both.rb": "m", "locales/ja/n.po": "po"} {
		if got := web.get(200, "", "file_content/"+path); got != want {
			t.Errorf("%s has %.20q", path, got)
		}
	}
	const metadataOfLarge = "file_metadata/modules/m/tree/sub/large?checksum_type="
	web.get(200, "{sha256}"+blob.Digest([]byte(large)), metadataOfLarge+"sha256")
	web.get(200, fmt.Sprintf("{md5}%x", md5.Sum([]byte(large))), metadataOfLarge+"md5")
	web.get(200, "{sha256lite}"+blob.Digest([]byte(large[:512])), metadataOfLarge+"sha256lite")
	web.get(200, fmt.Sprintf(`"mode":%d`, 0o644), metadataOfLarge+"none")
	web.get(200, fmt.Sprintf(`"owner":%d`, os.Getuid()), metadataOfLarge+"none&source_permissions=use")
	web.get(200, `{"type":"sha256","value":"{sha256}`+blob.Digest([]byte(large)), metadataOfLarge+"etag")
	web.get(400, "not a type of checksum", metadataOfLarge+"crc")
	web.get(400, "max_files", "file_metadatas/modules/m/tree?recurse=true&max_files=3")
	web.get(400, "is a folder", "file_content/modules/m/tree")
	web.get(400, "does not name", "file_content/private/key")

	db.get(200, "for db", "file_content/modules/m/key")
	for _, endpoint := range []string{"file_content/", "file_metadata/", "file_metadatas/"} {
		for _, path := range []string{"modules/m/key", "modules/m", "modules/m/tree/../key", "modules/m/tree/%2e%2e/key", "plugins/../modules/m/key", "modules/m/unknown"} {
			web.get(400, "does not name", endpoint+path)
		}
		// Only these may send an agent on to its next source.
		for _, path := range []string{"modules/m/none", "modules/m/none/below", "modules/m/tree/none", "plugins/metadata.json"} {
			web.get(404, "does not exist", endpoint+path)
		}
	}
	web.get(200, `"type":"link"`, "file_metadata/modules/m/out")
	web.get(400, "escapes", "file_content/modules/m/out")

	// An empty list, or a 404, would have the agent purge its plugins.
	web.want(500, "cannot be listed", "GET", "/puppet/v3/file_metadatas/plugins?environment=gone&recurse=true", "")
	web.want(404, "cannot be listed", "GET", "/puppet/v3/file_metadatas/plugins?environment=gone&recurse=false", "")
}

func TestANodeReadsOnlyItsOwnPartOfAMount(t *testing.T) {
	s := startSite(t, map[string]string{
		"fileserver.conf":      "[private]\npath $DIR/private/%H\n",
		"manifests/site.pp":    `file { '/keys': source => 'puppet://gateway.example.com/private/keys', recurse => true }`,
		"private/web/keys/tls": "for web", "private/db/keys/tls": "for db", "private/web/keys/stolen": "-> ../../db/keys/tls",
	})
	web, db, bare := s.enrol("web"), s.enrol("db"), s.enrol("bare")
	for _, node := range []*client{web, db, bare} {
		node.catalog(200, "", "{}")
	}
	web.get(200, "for web", "file_content/private/keys/tls")
	db.get(200, "for db", "file_content/private/keys/tls")
	bare.get(404, "does not exist", "file_metadata/private/keys")
	web.get(400, "escapes", "file_content/private/keys/stolen")
	web.get(400, "does not name", "file_content/private/../db/keys/tls")
	if got := db.search("private/keys?recurse=true"); got != ".:d tls:f" {
		t.Errorf("the listing is %s", got)
	}
}

func TestANameThatIsNotUTF8FailsItsWholeTree(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux takes such names")
	}
	s := startSite(t, map[string]string{
		"manifests/site.pp":            `file { '/tree': source => 'puppet:///modules/m/tree'; '/link': source => 'puppet:///modules/m/link' }`,
		"modules/m/files/tree/caf\xe9": "one", "modules/m/files/tree/plain": "two", "modules/m/files/link": "-> tree/caf\xe9",
	})
	web := s.enrol("web")
	web.catalog(200, "", "{}")
	web.get(400, `tree/caf\\xe9 has a name`, "file_metadatas/modules/m/tree?recurse=true")
	web.get(400, "not UTF-8", "file_metadata/modules/m/link")
	web.get(200, `"plain"`, "file_metadatas/modules/m/tree?recurse=true&ignore=caf*")
	web.get(200, "one", "file_content/modules/m/link")
}

func TestBackups(t *testing.T) {
	s := startSite(t, emptySite())
	web, db := s.enrol("web"), s.enrol("db")
	at := func(content string) string {
		return "/puppet/v3/file_bucket_file/sha256/" + blob.Digest([]byte(content))
	}
	web.want(404, "", "HEAD", at("one")+"//etc/motd", "")
	web.want(400, "digest", "PUT", at("one")+"//etc/motd", "other")
	web.want(404, "", "GET", at("other"), "")
	web.want(200, "", "PUT", at("one")+"//etc/motd", "one")
	web.want(200, "", "HEAD", at("one")+"//etc/motd", "")
	web.want(404, "", "HEAD", at("one")+"//etc", "")
	web.want(200, "", "PUT", fmt.Sprintf("/puppet/v3/file_bucket_file/md5/%x/etc/motd", md5.Sum([]byte("two"))), "two")
	web.want(404, "", "HEAD", at("one")+"//etc/motd", "")
	web.want(200, "one", "GET", at("one"), "")
	web.want(200, "two", "GET", at("two")+"//etc/motd", "")
	web.want(400, "digest", "GET", "/puppet/v3/file_bucket_file/sha256/", "")
	db.want(404, "", "GET", at("one"), "")
	db.want(404, "", "HEAD", at("two")+"//etc/motd", "")
}

// report returns a report in the form of Puppet 7.23's agent.
func report(node string) string {
	return strings.Replace(string(must(os.ReadFile("testdata/report.json"))), `"host": "web"`, `"host": "`+node+`"`, 1)
}

func TestReports(t *testing.T) {
	s := startSite(t, emptySite())
	web, watcher := s.enrol("web"), events.NewClient(s.Connect(api.RoleWatch, "watcher"))
	const path = "/puppet/v3/report/web"
	web.want(415, "only as JSON", "PUT", path, "--- !ruby/object:Puppet::Transaction::Report {}", "Content-Type", "application/x-yaml")
	for text, body := range map[string]string{
		"cannot be read":     "--- !ruby/object:Object {}",
		"format 13":          strings.Replace(report("web"), `"report_format": 12`, `"report_format": 13`, 1),
		"status of an event": strings.Replace(report("web"), `"status": "success"`, `"status": "odd"`, 1),
		"items":              `{"logs":[` + strings.Repeat("{},", 3_000_001) + `{}]}`,
	} {
		web.want(400, text, "PUT", path, body)
	}
	web.want(200, "", "PUT", path, report("web"))
	// A repeat that differs, so that the stream could not tell it for one.
	web.want(200, "", "PUT", path, strings.Replace(report("web"), `"logs": [`, `"logs": [{"level": "notice", "message": "shifts the rest"},`, 1))
	web.want(200, "", "PUT", path, `{"host": "web", "time": "2026-03-01T11:00:00Z", "status": "failed", "noop": true,
		"transaction_uuid": "9d3c2a7e-51b0-4c57-a0a4-0b6d7f2e1c02", "logs": [{"level": "err", "message": "no catalog", "source": "Puppet"}]}`)

	var lines strings.Builder
	bustest.Check(t, watcher.Read(s.Ctx, events.Filter{}, time.Unix(1, 0), func(e events.Event) error {
		if e.Type.FromAgent() {
			fmt.Fprintln(&lines, e.Time.Format("15:04:05"), e.Node, e.RunID[:8], e.Type.Name(), string(e.Data))
		} else if e.Type == events.TypeReportStored {
			stored := must(watcher.Report(s.Ctx, e))
			fmt.Fprintln(&lines, e.Node, e.RunID[:8], e.Type.Name(), len(stored.Resources), stored.Logs)
			forProcessors := runevents.Applied(stored)
			fmt.Fprintf(&lines, "  catalog %q %q\n", forProcessors.CatalogVersion, forProcessors.CatalogUUID)
			for _, status := range forProcessors.Resources {
				fmt.Fprintln(&lines, " ", status.Started.UTC().Format(time.TimeOnly), status.Ref(), status.Tags)
			}
		}
		return nil
	}))
	golden.Check(t, "testdata/report.events", lines.String())
	nodes := must(api.ListNodes.Call(s.Ctx, s.admin, events.RunRequest{}))
	if len(nodes) != 1 || nodes[0].Online || nodes[0].Version != "puppet 7.23.0" || nodes[0].LastRun.RunID[:8] != "7e0a3c52" || nodes[0].LastNoopRun.RunID[:8] != "9d3c2a7e" {
		t.Errorf("the nodes are %+v", nodes)
	}
}
