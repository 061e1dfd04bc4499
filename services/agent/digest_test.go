//go:build unix

package agent_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func TestAnUnchangedCatalogComesFromASoundCacheOnly(t *testing.T) {
	s := startServer(t)
	s.serve(s.file("a", "content", "kept"), s.file("motd", "source", motd))
	whole := s.reply
	whole.Digest = "digest"
	offers := make(chan string, 10)
	intercept(s, func(request api.CatalogRequest) error {
		s.reply = whole
		if request.Cached == whole.Digest {
			s.reply = api.CatalogReply{Digest: whole.Digest, Unchanged: &api.CatalogStamp{Version: "later"}}
		}
		offers <- request.Cached
		return nil
	})
	cached := filepath.Join(s.cfg.VarDir, "agent", "cache", "catalog")
	replace := func(old, with string) func() {
		return func() {
			data, err := os.ReadFile(cached)
			bustest.Check(t, err)
			bustest.Check(t, os.WriteFile(cached, bytes.Replace(data, []byte(old), []byte(with), 1), 0o600))
		}
	}
	for _, step := range []struct {
		name    string
		prepare func()
		offer   string
	}{
		{"at first", func() {}, ""},
		{"with a cache", func() {}, "digest"},
		{"with a cache that was kept", func() {}, "digest"},
		{"with a damaged catalog", replace(`"kept"`, `"kelp"`), ""},
		{"with damaged sources", replace("site/motd", "site/mote"), ""},
		{"with a mended cache", func() {}, "digest"},
		{"with none", func() { bustest.Check(t, os.Remove(cached)) }, ""},
	} {
		step.prepare()
		result := s.once()
		if offer := next(s, offers); offer != step.offer || result.Cached || s.holds("a")+s.holds("motd") != "kepthello" {
			t.Fatalf("%s: offered %q, and got %+v", step.name, offer, result)
		}
		if isLater := result.Applied.CatalogVersion == "later"; isLater != (step.offer != "") {
			t.Errorf("%s: the version is %q", step.name, result.Applied.CatalogVersion)
		}
		bustest.Check(t, os.Remove(s.path("a")))
		bustest.Check(t, os.Remove(s.path("motd")))
	}
}

func TestPluginsAreListedAgainOnlyWhenTheNodeLacksThem(t *testing.T) {
	s := startServer(t)
	s.serve(s.file("a", "content", "kept"))
	var offers []string
	intercept(s, func(request api.PluginsRequest) error {
		offers = append(offers, request.Cached)
		return nil
	})
	synced, kept := filepath.Join(s.cfg.VarDir, "plugins"), filepath.Join(s.cfg.VarDir, "agent", "cache", "plugins")
	for _, step := range []struct {
		name, plugin   string
		remove, offers []string
	}{
		{"at first", "one", nil, []string{""}},
		{"with a cache", "one", nil, []string{"one"}},
		{"with one copy lost", "one", []string{synced}, []string{"one"}},
		{"with both lost", "one", []string{synced, kept}, []string{"one", ""}},
		{"after a deploy", "two", nil, []string{"one"}},
		{"and after that", "two", nil, []string{"two"}},
	} {
		s.change(func() { offers, s.plugin = nil, step.plugin })
		for _, dir := range step.remove {
			bustest.Check(t, os.RemoveAll(dir))
		}
		result := s.once()
		held, err := os.ReadFile(filepath.Join(synced, pluginPath))
		s.change(func() {
			if result.Error != nil || result.Cached || string(held) != step.plugin || !slices.Equal(offers, step.offers) {
				t.Errorf("%s: offered %q, holds %q (%v), and got %+v", step.name, offers, held, err, result)
			}
		})
	}
}
