package inventory

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestOnlyTheNamedFactsAreDecoded(t *testing.T) {
	b, inv, _ := open(t)
	facts := ` { "os" : {"family": "Debian"} , "a.b": {"c": 1}, "x": {"os": 2}, "\u0063pus": 4, "gone": {"__unknown_fact": "gone", "cause": "none"} } `
	bustest.Check(t, inv.PutFacts(b.Ctx, "web", []byte(facts)))
	for names, want := range map[string]string{
		"os.family": "{os => {family => Debian}, cpus => 4}",
		"a.b.c x":   "{a.b => {c => 1}, x => {os => 2}, cpus => 4}",
		"cpus":      "{cpus => 4}",
	} {
		if got, err := inv.Facts(b.Ctx, "web", strings.Fields(names)...); err != nil || got.String() != want {
			t.Errorf("%s: got %v, %v", names, got, err)
		}
	}
	if got, err := inv.Facts(b.Ctx, "web", "gone"); err != nil || value.CheckKnown(got) == nil {
		t.Errorf("an unknown fact gave %v, %v", got, err)
	}
	for _, malformed := range []string{``, `[]`, `{"os": 1`, `{"x": [}, "os": 1}`} {
		bustest.Check(t, inv.PutFacts(b.Ctx, "web", []byte(malformed)))
		if got, err := inv.Facts(b.Ctx, "web", "os"); err == nil {
			t.Errorf("%q gave %v", malformed, got)
		}
	}
}

func TestOnlyTheWantedResourcesAreDecoded(t *testing.T) {
	b, inv, _ := open(t)
	c := &catalog.Catalog{Name: "web"}
	// The parameter looks like another resource.
	parameters := value.NewHash(1).Put("like", value.NewHash(2).Put("type", value.String("User")).Put("title", value.String("root")))
	for _, ref := range []catalog.Ref{catalog.NewRef("file", `/a "é" <\>`), catalog.NewRef("file", "/b"), catalog.NewRef("class", "a::b"), catalog.NewRef("class", "main")} {
		c.Resources = append(c.Resources, &catalog.Resource{Ref: ref, Parameters: parameters})
	}
	bustest.Check(t, inv.PutCatalog(b.Ctx, c, "", isPassword))
	for wanted, want := range map[catalog.Ref]string{
		{Type: "File"}:                      `File[/a "é" <\>] File[/b]`,
		{Type: "File", Title: `/a "é" <\>`}: `File[/a "é" <\>]`,
		{Type: "Class"}:                     "Class[A::B] Class[main]",
		{Type: "Class", Title: "A::B"}:      "Class[A::B]",
		{Type: "User", Title: "root"}:       "",
	} {
		found, err := inv.Resources(b.Ctx, "web", wanted)
		bustest.Check(t, err)
		var refs []string
		for _, r := range found {
			refs = append(refs, r.String())
			if fmt.Sprint(r.Parameters) != fmt.Sprint(parameters) {
				t.Errorf("%s has %v", r.Ref, r.Parameters)
			}
		}
		if got := strings.Join(refs, " "); got != want {
			t.Errorf("%s: got %q, want %q", wanted, got, want)
		}
	}
	if _, err := inv.Resources(b.Ctx, "db", catalog.Ref{Type: "File"}); !errors.Is(err, ErrNotFound) {
		t.Errorf("a node with no catalog gave %v", err)
	}
}
