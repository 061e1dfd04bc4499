//go:build unix

package e2e

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
)

// stranger is a plain NATS client of a running `bunraku dev`.
type stranger struct {
	t                *testing.T
	ctx              context.Context
	url              string
	conn             *nats.Conn
	progress, record *nats.Subscription
}

// join waits for dev's own first run to end, and then connects to its bus.
func join(t *testing.T, dev *process) *stranger {
	t.Helper()
	s := &stranger{t: t, ctx: deadline(t), url: dev.await(dev.stderr, "NATS_URL=")}
	dev.await(dev.stdout, "bunraku.report.stored.v1")
	var err error
	s.conn, err = nats.Connect(s.url)
	check(t, err)
	t.Cleanup(s.conn.Close)
	s.progress, err = s.conn.SubscribeSync("bunraku.progress.node1")
	check(t, err)
	s.record, err = s.conn.SubscribeSync("bunraku.event.*.*.node1")
	check(t, err)
	return s
}

// until returns the events of a subscription, up to and including the next of a name.
func (s *stranger) until(sub *nats.Subscription, name string) (seen []event) {
	s.t.Helper()
	for {
		msg, err := sub.NextMsgWithContext(s.ctx)
		if err != nil {
			s.t.Fatalf("waiting for %s: %v, after %+v", name, err, seen)
		}
		if seen = append(seen, decode(s.t, msg.Data)); seen[len(seen)-1].name() == name {
			return seen
		}
	}
}

func (s *stranger) request(body string) event {
	s.t.Helper()
	reply, err := s.conn.RequestWithContext(s.ctx, "bunraku.request.run", []byte(body))
	check(s.t, err)
	return decode(s.t, reply.Data)
}

func summarise(events []event, root string) (lines []string) {
	for _, e := range events {
		lines = append(lines, strings.TrimSpace(e.name()+" "+strings.ReplaceAll(e.Subject, root, "")))
	}
	return lines
}

// The exec runs while the FIFO "gate" exists, and lasts until the test writes to it.
const gatedSite = `
$root = $facts['dev_root']
filebucket { 'main': path => false }
-> file { "${root}/motd": content => "managed\n", backup => 'main' }
-> file { "${root}/banner": source => 'puppet:///modules/site/banner' }
-> exec { 'slow':
  command  => 'cat gate && rm gate',
  onlyif   => 'test -p gate',
  cwd      => $root,
  path     => ['/usr/bin', '/bin'],
  provider => shell,
}
-> file { "${root}/last": ensure => file }
`

func startGated(t *testing.T) (dev *process, root string) {
	code := environment(t, map[string]string{"manifests/site.pp": gatedSite, "modules/site/files/banner": "welcome\n"})
	state := t.TempDir()
	return start(t, "dev", code, "--apply", "--json", "--state-dir", state), filepath.Join(state, "nodes", "node1", "root")
}

func TestAPlainClientWatchesAHandEditBeingReverted(t *testing.T) {
	dev, root := startGated(t)
	client := join(t, dev)
	motd, gate := filepath.Join(root, "motd"), filepath.Join(root, "gate")
	const edit = "edited by hand\n"
	check(t, os.WriteFile(motd, []byte(edit), 0o644))
	check(t, syscall.Mkfifo(gate, 0o600))

	// The events of the first resources arrive while the exec cannot yet have ended.
	check(t, client.conn.Publish("bunraku.request.run", []byte(`{"nodes":["node1"]}`)))
	var live []event
	for len(live) == 0 || live[len(live)-1].Subject != "Exec[slow]" {
		live = append(live, client.until(client.progress, "resource.started")...)
	}
	check(t, os.WriteFile(gate, []byte("go on\n"), 0))
	early := len(live)
	live = append(live, client.until(client.progress, "run.finished")...)
	outcomes := func(events []event) []string {
		return slices.DeleteFunc(summarise(events, root), func(line string) bool {
			return strings.HasPrefix(line, "resource.started") || strings.HasPrefix(line, "resource.output")
		})
	}
	if got, want := outcomes(live[:early]), []string{"drift.detected", "run.started", "resource.unchanged Filebucket[main]", "resource.changed File[/motd]", "resource.unchanged File[/banner]"}; !slices.Equal(got, want) {
		t.Errorf("while the exec ran: %q, want %q", got, want)
	}
	if got, want := outcomes(live[early:]), []string{"resource.changed Exec[slow]", "resource.unchanged File[/last]", "run.finished"}; !slices.Equal(got, want) {
		t.Errorf("after it: %q, want %q", got, want)
	}
	for i, e := range live {
		if e.Sequence != fmt.Sprintf("%010d", i+1) || e.RunID != live[0].RunID {
			t.Errorf("event %d is number %s of run %s", i+1, e.Sequence, e.RunID)
		}
	}

	// The edit is reverted, backed up and reported.
	if got := read(t, motd); got != "managed\n" {
		t.Errorf("the file holds %q", got)
	}
	record := client.until(client.record, "report.stored")
	backedUp := slices.ContainsFunc(record, func(e event) bool {
		return e.name() == "file.stored" && e.Data.Path == motd && e.Data.SHA256 == fmt.Sprintf("%x", sha256.Sum256([]byte(edit)))
	})
	change := live[slices.IndexFunc(live, func(e event) bool { return e.name() == "resource.changed" })]
	if recorded := slices.ContainsFunc(record, func(e event) bool { return e.ID == change.ID }); !backedUp || !recorded {
		t.Errorf("backed up: %t, change recorded under its live ID: %t, in %q", backedUp, recorded, summarise(record, root))
	}
	report := record[len(record)-1]
	if file := report.Data.Resources[1]; report.RunID != live[0].RunID || report.Data.Counts.Changed != 2 || file.Title != motd || file.Outcome != "changed" {
		t.Errorf("the report is %+v", report)
	}

	// A second run, asked for with a CloudEvent, changes nothing.
	job := client.request(`{"specversion":"1.0","id":"1","source":"/test","type":"bunraku.run.requested.v1","data":{"nodes":["node1"]}}`)
	record = client.until(client.record, "report.stored")
	if got, want := slices.Sorted(slices.Values(summarise(record, root))), []string{"catalog.compiled", "report.stored", "run.finished", "run.requested", "run.started"}; !slices.Equal(got, want) {
		t.Errorf("the second run recorded %q, want %q", got, want)
	}
	if report = record[len(record)-1]; report.JobID != job.Data.JobID || report.Data.Status != "unchanged" || report.Data.Counts.Total != 5 {
		t.Errorf("job %s was reported as %+v", job.Data.JobID, report)
	}
	if status := dev.interrupt(); status != 0 {
		t.Errorf("dev exited with %d", status)
	}
}

func TestMalformedMessagesAreLoggedAndDropped(t *testing.T) {
	dev, _ := startGated(t)
	client := join(t, dev)
	for _, subject := range []string{
		"bunraku.request.run", "bunraku.progress.other", "bunraku.event.report.stored.other",
		"bunraku.rpc.catalog.plugins.node1", "bunraku.rpc.catalog.compile.node1", "bunraku.rpc.run.next.node1", "bunraku.rpc.event.ingest.node1",
		"bunraku.rpc.report.ingest.node1", "bunraku.rpc.content.read.node1", "bunraku.rpc.backup.store.node1",
		"bunraku.rpc.backup.put.node1", "bunraku.admin.content.grant.someone",
	} {
		check(t, client.conn.Publish(subject, []byte("{\x1b[2J")))
		if rest := dev.await(dev.stderr, subject); strings.Contains(rest, "\x1b") {
			t.Errorf("the log holds an escape: %q", rest)
		}
	}
	if refusal := client.request(`{"nodes":["node1"],"dry":true}`); refusal.name() != "job.refused" || !strings.Contains(refusal.Data.Reason, `"dry"`) {
		t.Errorf("an unknown field got %+v", refusal)
	}
	job := client.request(`{"nodes":["node1"]}`)
	record := client.until(client.record, "report.stored")
	if report := record[len(record)-1]; report.JobID != job.Data.JobID || report.Data.Status != "unchanged" {
		t.Errorf("the next run was reported as %+v", report)
	}
}

func TestWatchFollowsARunThatIsInterrupted(t *testing.T) {
	dev, root := startGated(t)
	client := join(t, dev)
	watch := start(t, "watch", "--nats", client.url, "node1")
	watch.await(watch.stderr, "Watching")
	check(t, syscall.Mkfifo(filepath.Join(root, "gate"), 0o600))
	client.request(`{"nodes":["node1"]}`)
	watch.await(watch.stdout, "node1  started       5 resources")
	watch.await(watch.stdout, "node1  applying      Exec[slow]")

	if status := dev.interrupt(); status != 0 {
		t.Errorf("dev exited with %d", status)
	}
	if report := dev.await(dev.stdout, "bunraku.report.stored.v1"); !strings.Contains(report, `"status":"failed"`) {
		t.Errorf("the interrupted run was reported as %s", report)
	}
	watch.await(watch.stdout, "node1  run failed")
	if status := watch.interrupt(); status != 0 {
		t.Errorf("watch exited with %d", status)
	}
}
