//go:build unix

package compiler

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/services/bucket"
	"github.com/bunraku-project/bunraku/services/dispatcher"
)

func TestADeployIsOneJobOnceEveryCompilerHasIt(t *testing.T) {
	const manifest = `node web { notify { one: } } node default {}`
	s := startSite(t, map[string]string{
		"envs/production/manifests/site.pp": manifest, "envs/production/" + r10kRecord: `{"at":1}`,
		"copy/production/manifests/site.pp": manifest, "copy/production/" + r10kRecord: `{"at":2}`,
	}, func(_ string, c *Config, _ *bucket.Config) { c.DeployRuns = true })
	cfg := s.compiler.cfg
	cfg.Conn, cfg.EnvironmentPath = s.Connect("other"), []string{s.path("copy")}
	other, err := Start(s.Ctx, cfg)
	bustest.Check(t, err)
	t.Cleanup(other.Stop)
	runs, err := dispatcher.Start(s.Ctx, dispatcher.Config{Conn: s.Connect("dispatcher"), Log: s.Log})
	bustest.Check(t, err)
	t.Cleanup(runs.Stop)

	records, err := store.OpenTable[deployRecord](s.Ctx, other.bus.JetStream, store.NewBucket("BUNRAKU_DEPLOYS", "", 0))
	bustest.Check(t, err)
	written := make(chan deployRecord, 100)
	_, err = records.Follow(s.Ctx, other.bus, func(row store.Row[deployRecord]) { written <- row.Value })
	bustest.Check(t, err)
	await := func(holds func(deployRecord) bool) deployRecord {
		t.Helper()
		for {
			select {
			case r := <-written:
				if holds(r) {
					return r
				}
			case <-s.Ctx.Done():
				t.Fatal("the record never came to that")
			}
		}
	}
	if r := await(func(r deployRecord) bool { return len(r.Copies) == 2 }); r.Due || r.Request+r.JobID != "" {
		t.Fatalf("two copies of the same code count as a deploy: %+v", r)
	}
	s.compile("")
	_, err = api.CompileCatalog.Call(s.Ctx, s.Node("db"), request("", "{}"))
	bustest.Check(t, err)
	deploy := func(folder, title string) {
		s.shell("echo '" + strings.Replace(manifest, "one", title, 1) + "' > next; mv next " + folder + "/production/manifests/site.pp")
	}
	sub := s.Subscribe()
	nextJob := func() (job events.JobAccepted, before []events.Event) {
		seen := s.Until(sub, events.TypeJobAccepted)
		bustest.Check(t, seen[len(seen)-1].DataAs(&job))
		if strings.Join(job.Nodes, " ") != "web" || job.Comparison.Same != 1 || job.RequestedBy != api.RequesterDeploys {
			t.Errorf("got %+v, %+v", job, job.Comparison)
		}
		return job, seen
	}

	deploy("envs", "two")
	if r := await(func(r deployRecord) bool { return r.Due || r.Request+r.JobID != "" }); !r.Due {
		t.Fatalf("runs were requested while a compiler had the old code: %+v", r)
	}
	deploy("copy", "two")
	first, _ := nextJob()

	_, err = api.PauseFleet.Call(s.Ctx, other.bus.Caller(), api.PauseRequest{})
	bustest.Check(t, err)
	await(func(r deployRecord) bool { return r.JobID == first.JobID })
	deploy("envs", "three")
	deploy("copy", "three")
	if r := await(func(r deployRecord) bool { return !r.Due || r.decide(time.Now()) }); !r.Due {
		t.Fatalf("runs were requested during a pause: %+v", r)
	}
	_, err = api.ResumeFleet.Call(s.Ctx, other.bus.Caller(), rpc.Empty{})
	bustest.Check(t, err)
	_, before := nextJob()
	if !slices.ContainsFunc(before, func(e events.Event) bool { return e.Type == events.TypeFleetResumed }) {
		t.Errorf("a second job came before the pause had ended")
	}
	if job, err := events.NewClient(cfg.Conn).Job(s.Ctx, first.JobID); err != nil || job.State != events.JobCancelled {
		t.Errorf("the job of the deploy before: %+v, %v", job, err)
	}
}

func TestADeployDoesNotWaitForEverForACompiler(t *testing.T) {
	var r deployRecord
	now := time.Now()
	r.note("gone", "old", false, now)
	r.note("restarted", "new", false, now)
	if r.decide(now) || !r.decide(now.Add(agreementWait)) || len(r.Copies) != 1 || r.decide(now.Add(2*agreementWait)) {
		t.Errorf("got %+v", r)
	}
}
