//go:build unix

package agent_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestAnOutageNeverBringsBackAnOlderCatalog(t *testing.T) {
	for name, keepOutOfCache := range map[string]func(s *server){
		"the catalog cannot be written": func(s *server) {
			bustest.Check(s.t, os.Mkdir(filepath.Join(s.cfg.VarDir, "agent", "cache", "catalog.new"), 0o700))
		},
		"a noop run changes what says noop => false":    func(s *server) { s.cfg.Noop = true },
		"the node's own environment is given as a flag": func(s *server) { s.cfg.KeepCache = true },
	} {
		t.Run(name, func(t *testing.T) {
			s := startServer(t)
			ordinary := s.cfg
			s.serve(s.file("a", "content", "old"))
			s.once()
			newer := s.file("a", "content", "new")
			newer.Parameters.Put("noop", value.Boolean(false))
			s.serve(newer)
			keepOutOfCache(s)
			s.once()

			s.cfg = ordinary
			back := s.away()
			if result := s.once(); result.Error == nil || s.holds("a") != "new" {
				t.Fatalf("in the outage: %+v, and %q", result, s.holds("a"))
			}
			back()
			s.once()
			s.away()
			if result := s.once(); !result.Cached || s.holds("a") != "new" {
				t.Errorf("in the next outage: %+v, and %q", result, s.holds("a"))
			}
		})
	}
}
