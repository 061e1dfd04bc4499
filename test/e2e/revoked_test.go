//go:build unix

package e2e

import (
	"strings"
	"testing"
)

func TestRevokingANodeWithdrawsItsExportsUnlessTheyAreKept(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "web1", "web2", "web3")
	s.write("code/environments/production/manifests/site.pp", `@@notify { "key of ${trusted['certname']}": }`)
	s.follow(0, "web*")
	said, _ := s.operate(0, "ca", "revoke", "web1")
	wantText(t, said, "Withdrew the exports of web1: 1")
	s.operate(0, "ca", "clean", "web2")
	s.operate(0, "ca", "clean", "web3", "--keep-exports")
	listed, _ := s.operate(0, "exports")
	if strings.Count(listed, "key of") != 1 || !strings.Contains(listed, "key of web3") {
		t.Errorf("the exports are:\n%s", listed)
	}
}

func TestARunOnTheCachedCatalogShowsAsSuch(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "web1")
	s.stopAgent("web1")
	s.server.interrupt()
	_, said := run(t, 1, "agent", "--config", s.path("bunraku.conf"), "--vardir", s.path("web1", "var"), "--onetime")
	wantText(t, said, "The node is on its cached catalog")
	s.startServer()
	s.startAgent("web1")
	s.awaitEvent("bunraku.alert.raised.v1")
	alerts, _ := s.operate(0, "alerts")
	reports, _ := s.operate(0, "reports")
	wantText(t, alerts+reports, "run-cached", "unchanged (cached)")
}
