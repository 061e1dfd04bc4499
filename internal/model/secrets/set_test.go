package secrets

import (
	"slices"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestMasking(t *testing.T) {
	const key = "BEGIN\nMIIEvQIBADANBgkqhkiG9w0B\nshort\n"
	set := NewSet("hunter2", "hunter2-longer", "it's $5&up", "pin", key, "0123456789abcdefghijklmnopqrstuvwxyz")
	for _, c := range []struct {
		text, masked string
		isQuoted     bool
	}{
		{"pw=hunter2; hunter2-longer", "pw=[redacted]; [redacted]", true},
		{"Basic aHVudGVyMg==", "Basic [redacted]==", true},
		{`got 'it\'s $5&up'`, "got '[redacted]'", true},
		{"db://u:it%27s+%245%26up@h", "db://u:[redacted]@h", true},
		{`mysql -pit\'s\ \$5\&up`, "mysql -p[redacted]", true},
		{"pin\n", "[redacted]", true},
		{"pinned to 'pin'", "pinned to [redacted]", false},
		{"  BEGIN\n  MIIEvQIBADANBgkqhkiG9w0B\n  short", "  [redacted]\n  [redacted]\n  [redacted]", true},
		{"BEGIN MIIEvQIBADANBgkqhkiG9w0B", "BEGIN [redacted]", false},
		{"got 0123456789abcdef...", "got [redacted]...", false},
		{"a short story", "a short story", false},
	} {
		if got := set.Mask(c.text); got != c.masked {
			t.Errorf("%q is masked as %q", c.text, got)
		}
		if got := set.QuotedIn(c.text); got != c.isQuoted {
			t.Errorf("%q counts as quoting a secret: %t", c.text, got)
		}
	}
}

func TestOnlyWhatACatalogHoldsIsListed(t *testing.T) {
	r := &catalog.Resource{
		Ref:        catalog.NewRef("exec", "login in-title"),
		Parameters: value.NewHash(1).Put("environment", value.Strings("PW=in-list")),
	}
	got := Held([]string{"unused", "in-title", "in-list", "in-list", "environment"}, r)
	if !slices.Equal(got, []string{"in-list", "in-title"}) {
		t.Errorf("got %q", got)
	}
}

func TestMaskedTitlesStayApart(t *testing.T) {
	c := &catalog.Catalog{Decrypted: []string{"First", "Second"}}
	for _, title := range []string{"First", "Second", "plain"} {
		c.Resources = append(c.Resources, &catalog.Resource{Ref: catalog.NewRef("exec", title)})
	}
	titles := NewTitles(c)
	got := []string{titles.Name("Exec[Second]"), titles.Name("Exec[First]"), titles.Name("Exec[plain]")}
	if !slices.Equal(got, []string{"Exec[[redacted] (2)]", "Exec[[redacted]]", "Exec[plain]"}) {
		t.Errorf("got %q", got)
	}
	if tags := titles.Tags([]string{"exec", "first"}); !slices.Equal(tags, []string{"exec"}) {
		t.Errorf("the tags are %q", tags)
	}
}
