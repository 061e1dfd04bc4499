//go:build unix

package compiler

import (
	"fmt"
	"testing"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

const deliveredSite = `notify { "up ${facts['uptime']}": message => { 'key' => [Sensitive('one')] } }
file { '/a': source => 'puppet:///modules/m/a' }`

func startDelivering(t *testing.T, manifest string) *site {
	return startSite(t, map[string]string{
		"envs/production/manifests/site.pp": manifest, "envs/production/modules/m/files/a": "text",
		"envs/production/modules/m/facts.d/a.txt": "a=b", "envs/trial/manifests/site.pp": "",
	}, nil)
}

func (s *site) ask(r api.CatalogRequest) api.CatalogReply {
	s.t.Helper()
	reply, err := api.CompileCatalog.Call(s.Ctx, s.web, r)
	bustest.Check(s.t, err)
	return reply
}

func (s *site) wantVerdict(after string, want api.Verdict) {
	s.t.Helper()
	got, err := api.CompareCatalogs.Call(s.Ctx, s.compiler.bus.Caller(), []string{"web"})
	bustest.Check(s.t, err)
	if len(got) != 1 || got[0] != want {
		s.t.Errorf("after %s: got %v, want %s", after, got, want)
	}
}

func TestWhatCountsAsAChange(t *testing.T) {
	s := startDelivering(t, deliveredSite)
	const rewrite = `sed '%s' manifests/site.pp > next; mv next manifests/site.pp`
	last := s.ask(request("", `{"uptime":1}`))
	for _, step := range []struct {
		script   string
		want     api.Verdict
		isResent bool
	}{
		{"true", api.VerdictSame, false},
		{"touch -t 200101010000 modules/m/files/a modules/m/facts.d/a.txt", api.VerdictSame, false},
		{"echo unused > modules/m/files/b", api.VerdictSame, false},
		{"(echo; cat manifests/site.pp) > next; mv next manifests/site.pp", api.VerdictSame, true},
		{fmt.Sprintf(rewrite, "s/one/two/"), api.VerdictDiffers, true},
		{fmt.Sprintf(rewrite, `s/Sensitive(.two.)/"two"/`), api.VerdictDiffers, true},
		{"echo more >> modules/m/files/a", api.VerdictDiffers, true},
		{"chmod +x modules/m/files/a", api.VerdictDiffers, true},
		{"echo c=d >> modules/m/facts.d/a.txt", api.VerdictDiffers, true},
		{fmt.Sprintf(rewrite, "s/source/checksum => mtime, source/"), api.VerdictDiffers, true},
		{"touch -t 200201010000 modules/m/files/a", api.VerdictDiffers, true},
	} {
		s.shell("cd envs/production; " + step.script)
		s.wantVerdict(step.script, step.want)
		again := request("", `{"uptime":1}`)
		again.Cached = last.Digest
		last = s.ask(again)
		if isWhole := last.Catalog != nil && last.Sources != nil; isWhole != step.isResent || isWhole == (last.Unchanged != nil && last.Unchanged.UUID != "") {
			t.Errorf("after %s: got %+v", step.script, last)
		}
		s.wantVerdict("the run after "+step.script, api.VerdictSame)
	}
}

func TestOnlyAWholeRunIsADelivery(t *testing.T) {
	s := startDelivering(t, deliveredSite)
	uptime := 0
	run := func(change func(*api.CatalogRequest)) (api.Run, api.CatalogReply) {
		uptime++
		r := request("", fmt.Sprintf(`{"uptime":%d}`, uptime))
		r.CanConfirm = true
		change(&r)
		return r.Run, s.ask(r)
	}
	confirm := func(run api.Run) {
		_, err := api.ConfirmCatalog.Call(s.Ctx, s.web, run)
		bustest.Check(t, err)
	}
	whole := func(*api.CatalogRequest) {}
	s.wantVerdict("no run", api.VerdictUnknown)
	first, _ := run(whole)
	second, reply := run(whole)
	confirm(first)
	s.wantVerdict("a run that has not confirmed", api.VerdictUnknown)
	confirm(second)
	s.wantVerdict("its word", api.VerdictSame)
	uptime--
	if _, again := run(whole); !reply.Confirm || again.Confirm {
		t.Errorf("asked to confirm a new catalog: %t, and the same again: %t", reply.Confirm, again.Confirm)
	}

	run(func(r *api.CatalogRequest) { r.Noop = true })
	run(func(r *api.CatalogRequest) { r.Noop, r.Environment = true, "trial" })
	run(func(r *api.CatalogRequest) { r.Plugins = "others" })
	s.wantVerdict("runs with other facts that applied nothing", api.VerdictSame)
	s.shell(`echo 'fail()' > envs/production/manifests/z.pp`)
	run(whole)
	s.wantVerdict("a mistake", api.VerdictFails)
	s.shell(`echo 'notify { new: }' > envs/production/manifests/z.pp`)
	partial, _ := run(func(r *api.CatalogRequest) { r.Partial = true })
	confirm(partial)
	s.wantVerdict("a run with tags", api.VerdictDiffers)
	s.shell(`rm envs/production/manifests/z.pp`)
	s.wantVerdict("undoing what it applied a part of", api.VerdictUnknown)

	run(func(r *api.CatalogRequest) { r.CanConfirm, r.Environment = false, "trial" })
	s.wantVerdict("a run of an agent that confirms nothing, in its own environment", api.VerdictSame)
	bustest.Check(t, s.compiler.inventory.Forget(s.Ctx, "web"))
	s.wantVerdict("a purge", api.VerdictUnknown)
}

func TestDigestsDependOnTheFleetsKey(t *testing.T) {
	var digests [2]string
	for i := range digests {
		s := startDelivering(t, `notify { a: message => Sensitive('guess') }`)
		s.compile("")
		stored, _, err := s.compiler.inventory.Delivered(s.Ctx, "web")
		bustest.Check(t, err)
		digests[i] = stored.Digest
	}
	if digests[0] == digests[1] {
		t.Errorf("two fleets store the digest %s for one catalog", digests[0])
	}
}
