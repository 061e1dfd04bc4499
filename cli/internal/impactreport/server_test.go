//go:build unix

package impactreport

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/terminal"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/services/compiler"
)

func TestBothWaysGiveOneResultAndLeaveNoTrace(t *testing.T) {
	b, dir := bustest.Start(t), t.TempDir()
	const common = `class app($port) { notify { $environment: message => $port.keys } } @@host { $trusted['certname']: ip => $facts['ip'] } `
	for name, text := range map[string]string{
		"classify":                     "#!/bin/sh\n[ $1 = lost ] && exit 1\necho '{classes: {app: {port: {80: http}}}, parameters: {role: web}}'",
		"production/manifests/site.pp": common,
		"next/modules/m/files/a":       "text\n",
		"next/manifests/site.pp": strings.Replace(common, "$port.keys", "$port.keys + 1", 1) + `Host <<| |>> @@user { $trusted['certname']: }
			file { '/a': source => 'puppet:///modules/m/a' }
			notify { 'n': message => [$role, puppetdb_query('nodes[certname] { certname ~ "web" }').length] }`,
	} {
		bustest.Check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		bustest.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755))
	}
	cfg := compiler.Config{
		Conn: b.Connect("compiler"), Log: b.Log, NoCertificates: true, NoExportRuns: true, Workers: 1, EnvironmentPath: []string{dir},
		Environment: lang.Options{Schemas: providers.Schemas()}, Classifier: []string{filepath.Join(dir, "classify")},
	}
	service, err := compiler.Start(b.Ctx, cfg)
	bustest.Check(t, err)
	t.Cleanup(service.Stop)
	for _, node := range []string{"web1", "web2", "lost"} {
		_, err := api.CompileCatalog.Call(b.Ctx, b.Node(node), api.CatalogRequest{Run: api.Run{RunID: uuid.NewString()}, Facts: []byte(`{"ip":"192.0.2.1"}`)})
		bustest.Check(t, err)
	}

	conn := b.Connect("ops")
	js, err := jetstream.New(conn)
	bustest.Check(t, err)
	stored := func() (messages uint64) {
		for stream := range js.ListStreams(b.Ctx).Info() {
			messages += stream.State.LastSeq
		}
		return messages
	}
	before := stored()
	published, err := conn.SubscribeSync("bunraku.>")
	bustest.Check(t, err)

	caller := rpc.OperatorCaller(conn, "ops")
	code, err := compiler.NewPreview(compiler.Config{Environment: cfg.Environment}, compiler.Code{Dir: filepath.Join(dir, "production")}, compiler.Code{Dir: filepath.Join(dir, "next")}, "production")
	bustest.Check(t, err)
	defer code.Close()
	want := `1 node could not be tried: lost
! error: the node classifier failed for lost: DIR/classify ended with status 1

1 node would change: web1
+ Host[web1]
+     ip => "192.0.2.1"
+ File[/a]
+     source => "puppet:///modules/m/a"
+ Notify[n]
+     message => ["web",2]
+     message => [80,1]
+ Host[web2]
`
	var texts []string
	for _, compare := range []Comparer{OnServer(caller, api.PreviewRequest{From: "production", To: "next", As: "production"}), WithServer(caller, code)} {
		report, err := Run(b.Ctx, []string{"lost", "new", "web1", "web2"}, compare, 3, func(int) {})
		bustest.Check(t, err)
		var out bytes.Buffer
		bustest.Check(t, Document{"production", "next", report}.Text(terminal.Screen{Out: &out}))
		texts = append(texts, strings.ReplaceAll(out.String(), dir, "DIR"))
	}
	for line := range strings.Lines(want + "1 node had no stored facts: new\n+ User[web1]\n") {
		if !strings.Contains(texts[0], line) {
			t.Fatalf("no line %q in\n%s", line, texts[0])
		}
	}
	if texts[0] != texts[1] || strings.Contains(texts[0], "Notify[next]") {
		t.Errorf("the server gives\n%s\nand this process\n%s", texts[0], texts[1])
	}

	if after := stored(); after != before || before == 0 {
		t.Errorf("there were %d stored messages, and are %d", before, after)
	}
	bustest.Check(t, conn.Flush())
	count, _, err := published.Pending()
	bustest.Check(t, err)
	for range count {
		if msg, _ := published.NextMsg(0); !strings.HasPrefix(msg.Subject, "bunraku.admin.preview.") {
			t.Errorf("%s was published", msg.Subject)
		}
	}

	_, err = OnServer(caller, api.PreviewRequest{From: "production", To: "../next"})(b.Ctx, "web1")
	if !rpc.IsRefusal(err) {
		t.Errorf("a path for a name gave %v", err)
	}
}
