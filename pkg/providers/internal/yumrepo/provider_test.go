//go:build unix

package yumrepo_test

import (
	"os"
	"slices"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/yumrepo"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
)

func TestRepositories(t *testing.T) {
	s := applytest.New(t)
	s.Options.Types = append(slices.DeleteFunc(s.Options.Types, func(t resource.Type) bool { return t.Schema.Name == "yumrepo" }),
		resource.Type{Schema: yumrepo.Schema, NewProvider: func(host *resource.Host) resource.Provider { return yumrepo.NewProviderIn(host, s.Dir) }})
	s.Put("yum.conf=[main]\ngpgcheck=1\n", "yum.repos.d/stray.repo=[stray]\nenabled=1\n",
		"yum.repos.d/os.repo=# vendor\n[base]\nname = Base\nbaseurl=http://a\n  http://b\nmirrorlist=http://m\nother=kept\n\n# next\n[extra]\nenabled=0\n")
	s.Converge(`
		yumrepo { base: descr => 'Base', baseurl => "http://a\n  http://b", mirrorlist => absent, enabled => true }
		yumrepo { extra: enabled => 0; new: descr => 'New', gpgcheck => 1, password => hunter2 }
		resources { yumrepo: purge => true }`, `
		Yumrepo[base] mirrorlist enabled
		Yumrepo[new] ensure
		Yumrepo[stray] ensure`)
	s.Expect("os.repo", s.Read("yum.repos.d/os.repo"),
		"# vendor\n[base]\nname = Base\nbaseurl=http://a\n  http://b\nother=kept\nenabled=True\n\n# next\n[extra]\nenabled=0\n")
	s.Expect("new.repo", s.Read("yum.repos.d/new.repo"), "[new]\nname=New\ngpgcheck=1\npassword=hunter2\n")
	if _, err := os.Stat(s.Path("yum.repos.d/stray.repo")); err == nil {
		t.Error("the file of the purged repository is still there")
	}
}
