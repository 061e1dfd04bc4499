package main

import (
	"testing"

	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
)

func TestBannerConvergesAndIsRepaired(t *testing.T) {
	site := applytest.New(t)
	site.Add(bannerType())
	site.Functions = append(site.Functions, underline())
	const code = `banner { '~/motd': text => acme::underline('Hello') }`

	site.Converge(code, "Banner[~/motd] text")
	site.Expect("the banner", site.Read("motd"), "Hello\n=====")

	site.Put("motd=edited by hand")
	site.Converge(code, "Banner[~/motd] text")
	site.Expect("the repaired banner", site.Read("motd"), "Hello\n=====")
}

func TestBannerNeedsAnAbsolutePath(t *testing.T) {
	site := applytest.New(t)
	site.Add(bannerType())
	site.Fails(`banner { 'motd': }`, "must be absolute")
}
