//go:build unix

package e2e

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// story is examples/central-keys under `bunraku dev`: node1 collects, and the others export.
type story struct {
	*stranger
	keys, varDir string
	js           jetstream.JetStream
	// askedBy holds who asked for each job.
	askedBy map[string]string
}

// until returns the record's events, up to and including the next that fits.
func (s *story) until(fits func(event) bool) (seen []event) {
	s.t.Helper()
	for {
		msg, err := s.record.NextMsgWithContext(s.ctx)
		if err != nil {
			s.t.Fatalf("%v, after %q", err, summarise(seen, ""))
		}
		e := decode(s.t, msg.Data)
		seen = append(seen, e)
		if e.name() == "job.accepted" {
			s.askedBy[e.JobID] = e.Data.RequestedBy
		}
		if fits(e) {
			return seen
		}
	}
}

// run has some nodes run, and returns what was recorded until their job ended.
func (s *story) run(nodes ...string) []event {
	s.t.Helper()
	job := s.request(fmt.Sprintf(`{"nodes":["%s"]}`, strings.Join(nodes, `","`))).Data.JobID
	return s.until(func(e event) bool { return e.name() == "job.finished" && e.JobID == job })
}

// export asks some exporters to run, and nobody else. It returns once node1 has so many keys.
func (s *story) export(nodes []string, keys int) {
	s.t.Helper()
	s.request(fmt.Sprintf(`{"nodes":["%s"]}`, strings.Join(nodes, `","`)))
	var last event
	s.until(func(e event) bool {
		if e.name() == "report.stored" && e.Node == "node1" {
			last = e
		}
		return e.name() == "job.finished" && e.JobID == last.JobID && last.Data.Counts.Total == keys
	})
	if got := strings.Count(read(s.t, s.keys), "ssh-ed25519 "); got != keys || s.askedBy[last.JobID] != "exports" {
		s.t.Fatalf("a run asked for by %q left %d keys, want %d", s.askedBy[last.JobID], got, keys)
	}
}

func (s *story) checksumsVerify() bool {
	s.t.Helper()
	checksums, _ := run(s.t, 0, "drift", "checksums", "--vardir", s.varDir)
	if !strings.HasSuffix(checksums, "  "+s.keys+"\n") {
		s.t.Fatalf("the checksums are %q", checksums)
	}
	verify := exec.Command("sha256sum", "-c")
	verify.Stdin = strings.NewReader(checksums)
	return verify.Run() == nil
}

// buckets describes all that the node's bucket and the server's hold.
func (s *story) buckets() (held string) {
	s.t.Helper()
	check(s.t, filepath.WalkDir(filepath.Join(s.varDir, "clientbucket"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			held += fmt.Sprintln(path, len(read(s.t, path)))
		}
		return err
	}))
	for _, name := range []string{"KV_BUNRAKU_CONTENT", "KV_BUNRAKU_BACKUPS"} {
		stream, err := s.js.Stream(s.ctx, name)
		check(s.t, err)
		held += fmt.Sprintln(name, stream.CachedInfo().State.Bytes)
	}
	return held
}

func TestTheStoryOfTheCentralKeys(t *testing.T) {
	t.Parallel()
	if err := lacks("sha256sum"); err != nil {
		t.Skipf("the checksums are for sha256sum: %v", err)
	}
	// At first nobody exports, so that only exports can bring node1 its keys.
	example := read(t, moduleRoot+"/examples/central-keys/manifests/site.pp")
	collector, _, _ := strings.Cut(example, "node default")
	code, state := environment(t, map[string]string{"manifests/site.pp": collector + "node default { }"}), t.TempDir()
	dev := start(t, "dev", code, "--apply", "--nodes", "21", "--on-drift", "halt", "--state-dir", state)
	s := &story{
		stranger: &stranger{t: t, ctx: deadline(t), url: dev.await(dev.stderr, "NATS_URL=")}, askedBy: map[string]string{},
		keys: filepath.Join(state, "nodes/node1/root/authorized_keys"), varDir: filepath.Join(state, "nodes/node1/var"),
	}
	dev.await(dev.stdout, " succeeded")
	var err error
	s.conn, err = nats.Connect(s.url)
	check(t, err)
	t.Cleanup(s.conn.Close)
	s.js, err = jetstream.New(s.conn)
	check(t, err)
	s.record, err = s.conn.SubscribeSync("bunraku.event.>")
	check(t, err)
	var exporters []string
	for i := range 20 {
		exporters = append(exporters, fmt.Sprint("node", i+2))
	}

	t.Log("the central file fills by itself, in two waves, so that its bucket holds an older version")
	check(t, os.WriteFile(filepath.Join(code, "manifests/site.pp"), []byte(example), 0o644))
	s.export(exporters[10:], 10)
	s.export(exporters[:10], 20)

	t.Log("a hundred more runs rewrite nothing and back nothing up")
	complete, buckets := read(t, s.keys), s.buckets()
	written, err := os.Stat(s.keys)
	check(t, err)
	runs := slices.Concat(slices.Repeat(exporters, 4), slices.Repeat([]string{"node1"}, 20))
	rand.New(rand.NewPCG(7, 7)).Shuffle(len(runs), func(i, j int) { runs[i], runs[j] = runs[j], runs[i] })
	for i, node := range runs {
		got := slices.Sorted(slices.Values(summarise(s.run(node), "")))
		if want := "catalog.compiled job.accepted job.finished report.stored run.finished run.requested run.started"; strings.Join(slices.Compact(got), " ") != want {
			t.Fatalf("run %d, of %s, recorded %q", i, node, got)
		}
		if !s.checksumsVerify() {
			t.Fatalf("the checksums are wrong after run %d, of %s", i, node)
		}
	}
	now, err := os.Stat(s.keys)
	check(t, err)
	if !os.SameFile(written, now) || !now.ModTime().Equal(written.ModTime()) || s.buckets() != buckets {
		t.Errorf("the file was rewritten, or the buckets went from\n%sto\n%s", buckets, s.buckets())
	}

	t.Log("a hand edit halts the next run, and raises an alert")
	edited := strings.Replace(complete, "backup@node2\n", "intruder\n", 1)
	check(t, os.WriteFile(s.keys, []byte(edited), 0o600))
	s.request(`{"nodes":["node1"]}`)
	halted := s.until(func(e event) bool { return e.name() == "alert.raised" && e.Node == "node1" })
	names := summarise(halted, "")
	if !slices.Contains(names, "drift.detected") || !slices.Contains(names, "run.halted") || read(t, s.keys) != edited || s.checksumsVerify() {
		t.Fatalf("the run recorded %q, and left\n%s", names, read(t, s.keys))
	}

	t.Log("both the file and the edit can be recovered")
	run(t, 0, "drift", "revert", "--vardir", s.varDir)
	if kept, _ := run(t, 0, "bucket", "get", "--vardir", s.varDir, s.keys); kept != edited || read(t, s.keys) != complete {
		t.Errorf("the bucket has\n%s\nand the file\n%s", kept, read(t, s.keys))
	}
	if after := s.run("node1"); after[len(after)-1].Data.State != "succeeded" || !s.checksumsVerify() {
		t.Errorf("the run after that recorded %q, or left wrong checksums", summarise(after, ""))
	}
}
