//go:build unix

package agent_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/bustest"
)

func TestAnUnchangedCatalogComesFromASoundCacheOnly(t *testing.T) {
	s := startServer(t)
	s.serve(s.file("a", "content", "kept"), s.file("motd", "source", motd))
	whole := s.reply
	whole.Digest = "digest"
	offers := make(chan string, 10)
	intercept(s, func(request bus.CatalogRequest) error {
		if s.reply = whole; request.Cached == whole.Digest {
			s.reply = bus.CatalogReply{Digest: whole.Digest, Unchanged: &bus.CatalogStamp{Version: "later"}}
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
