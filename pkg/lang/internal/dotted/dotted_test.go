package dotted

import (
	"testing"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
)

func TestSplit(t *testing.T) {
	for path, want := range map[string]string{
		"a":                   `["a"]`,
		`a.0. "x.y" .'1'. -2`: `["a", 0, "x.y", "1", -2]`,
		"a..b":                "[]",
		"a.":                  "[]",
		`a."b`:                "[]",
		`a"b"`:                "[]",
	} {
		if keys, err := Split(path); rubytext.Inspect(keys) != want || (err != nil) != (want == "[]") {
			t.Errorf("%s: got %s, %v", path, rubytext.Inspect(keys), err)
		}
	}
}
