//go:build unix

package compiler

import (
	"testing"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func TestADryCompileLeavesNoTrace(t *testing.T) {
	s := startSite(t, map[string]string{
		"envs/production/manifests/site.pp": `notify { 'old': }`,
		"envs/next/manifests/site.pp": `notify { "${facts.keys} ${trusted['certname']}": } @@host { 'web': ip => '192.0.2.1' }
			file { '/a': source => 'puppet:///modules/m/a' } user { 'u': password => 'x' }`,
		"envs/next/modules/m/files/a": "text",
	}, nil)
	_, err := api.CompileCatalog.Call(s.Ctx, s.web, request("", `{"role":"web"}`))
	bustest.Check(t, err)
	facts, err := s.compiler.inventory.Facts(s.Ctx, "web")
	bustest.Check(t, err)
	written := func() (messages uint64) {
		for stream := range s.compiler.bus.JetStream.ListStreams(s.Ctx).Info() {
			messages += stream.State.LastSeq
		}
		return messages
	}
	before := written()

	own, err := s.compiler.compileDry(s.Ctx, newStoredNode("web", facts), "")
	bustest.Check(t, err)
	next, err := s.compiler.compileDry(s.Ctx, newStoredNode("web", facts), "next")
	bustest.Check(t, err)
	if after := written(); after != before {
		t.Errorf("%d messages were stored", after-before)
	}
	encoded, _ := next.catalog.MarshalJSON()
	if got, want := outcome(t, api.CatalogReply{Catalog: encoded}), outcome(t, s.ask(request("next", `{"role":"web"}`))); got != want {
		t.Errorf("got %s, and a real compile %s", got, want)
	}
	if own.environment != "production" || next.sources["modules/m/a"].Content.SHA256 != blob.Digest([]byte("text")) || !next.isSecret("User", "password") {
		t.Errorf("got %+v and %+v", own, next)
	}
}
