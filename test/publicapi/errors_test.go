package publicapi_test

import (
	"errors"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
)

func TestErrorsInCodeCarryTheirPlace(t *testing.T) {
	site := applytest.New(t)
	site.Put("syntax.pp=\nnotify { }}", "fails.pp=\nfail('no')")
	open := func(manifest string) *lang.Environment {
		env, err := lang.OpenEnvironment(lang.Options{Manifest: site.Path(manifest)})
		site.Must(err)
		t.Cleanup(env.Close)
		return env
	}
	node := lang.Node{Name: "node1"}

	errs := map[string]error{}
	_, errs["validating"] = lang.Validate(site.Path("syntax.pp"), lang.Options{})
	_, errs["parsing"] = open("syntax.pp").Compile(t.Context(), node)
	_, errs["compiling"] = open("fails.pp").Compile(t.Context(), node)
	_, errs["looking up"] = open("fails.pp").Lookup(t.Context(), node, lang.Query{Keys: []string{"a"}, Compile: true})
	_, errs["declaring"] = site.Run(t.Context(), "\nfile { '~/a': mode => 'wrong' }")
	_, errs["ordering"] = site.Run(t.Context(), "\nnotify { 'a': require => Notify['a'] }")
	for doing, err := range errs {
		if located, ok := errors.AsType[*diag.Error](err); !ok || located.Line != 2 {
			t.Errorf("%s gave %v, want a *diag.Error on line 2", doing, err)
		}
	}
}
