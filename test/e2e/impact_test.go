//go:build unix

package e2e

import (
	"strings"
	"testing"
)

func TestImpactComparesOnTheServerOrFromFolders(t *testing.T) {
	s := startSingle(t, "web")
	s.write("code/environments/next/manifests/site.pp", `notify { "${trusted['certname']} in ${environment}": }`)
	named, _ := s.operate(2, "impact", "--from", "production", "--to", "next", "w*")
	if !strings.HasPrefix(named, "1 node would change: web\n") || !strings.Contains(named, "+ Notify[web in production]\n") {
		t.Errorf("got\n%s", named)
	}
	folders, _ := s.operate(2, "impact", "--codedir", s.path("code"), "--confdir", s.path("conf"), "--from", "production", "--to", "next", "w*")
	if folders != named {
		t.Errorf("compiled here, it gave\n%s", folders)
	}
	s.wantVersion("web", "v1")
}
