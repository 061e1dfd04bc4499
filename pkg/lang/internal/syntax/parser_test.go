package syntax

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/bunraku-project/bunraku/pkg/diag"
)

func parseAs(name, text string) error {
	source := &diag.Source{Name: name, Text: text}
	if strings.HasSuffix(name, ".epp") {
		_, err := ParseTemplate(source, Options{})
		return err
	}
	_, err := Parse(source, Options{})
	return err
}

func TestMistakesAreLocated(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/mistakes.txtar")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range archive.Files {
		t.Run(file.Name, func(t *testing.T) {
			said := map[int]string{}
			for _, err := range diag.Split(parseAs(file.Name, string(file.Data))) {
				if located, ok := errors.AsType[*diag.Error](err); ok {
					said[located.Line] += located.Message + "\n"
				}
			}
			for i, line := range strings.Split(string(file.Data), "\n") {
				_, want, wanted := strings.Cut(line, "# error: ")
				if got := said[i+1]; wanted != (got != "") || !strings.Contains(got, want) {
					t.Errorf("line %d: got %q, want %q", i+1, got, want)
				}
			}
		})
	}
}

func TestEncodingsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"\xff\xfe$\x00a\x00":      "a.pp:1: this file is in UTF-16",
		"$a = 1\n$b = 'caf\xe9'":  "a.pp:2:10: the byte 0xE9 is not valid UTF-8",
		"notice(“a”)":             "a.pp:1:8: the character '“' has no meaning here",
		"\uFEFF$a = 1\r\n$b = \t": "a.pp:2:7: expected a value or a statement, found the end of the file",
	} {
		if err := parseAs("a.pp", text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestDeepNestingIsRefused(t *testing.T) {
	for _, unit := range []string{"[", "(", "{a=>", "!", `"${`, "1+", "a.b.", "if a {", "$a=", "a->", "f() || {"} {
		if err := parseAs("a.pp", strings.Repeat(unit, 100_000)); err == nil || !strings.Contains(err.Error(), "nest more than") {
			t.Errorf("%s: got %.200v", unit, err)
		}
	}
}

const (
	sampleManifest = `class a::b(Optional[String[1]] $s = "x${y['k']}\u{e9}", $t = @("E":json/L)) inherits c {
  {"a": ${1 + 0x1F}}
  |- E
  case $s { /a\/b/, default: { File <| tag == a |> { mode +> 1 } -> @@d { [x]: * => {a => -1.5e-3}; } } }
  $l.each |$k, *$v| >> Any { unless $k { include e } else { $m = $k ? { 1 => 'q\'' } } } /* c */ # d
}
node /x/, 'y', z.example {} type T = {a => Integer} function f() {}`
	sampleTemplate = "<%- | $a = 1 | -%>\n<%# c -%>a <%% <% if $a { -%>\n<%= $a %><%= { $a } -%> %%><% } %>"
)

// checkParse holds for any text: the parser ends, does not panic, and locates each error.
func checkParse(t *testing.T, name, text string) {
	t.Helper()
	if err := parseAs(name, text); err != nil {
		for _, part := range diag.Split(err) {
			if located, ok := errors.AsType[*diag.Error](part); !ok || located.Line == 0 {
				t.Fatalf("%q gives an error with no place: %v", text, part)
			}
		}
		diag.Render(err)
	}
}

func TestDamagedCodeGivesLocatedErrors(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, sample := range map[string]string{"a.pp": sampleManifest, "a.epp": sampleTemplate} {
		if err := parseAs(name, sample); err != nil {
			t.Fatal(err)
		}
		for range 5000 {
			cut := func() (int, int) {
				from := random.IntN(len(sample))
				return from, min(from+random.IntN(12), len(sample))
			}
			from, to := cut()
			graftFrom, graftTo := cut()
			checkParse(t, name, sample[:from]+sample[graftFrom:graftTo]+sample[to:])
			checkParse(t, name, sample[:from])
		}
	}
}

func FuzzManifest(f *testing.F) {
	f.Add(sampleManifest)
	f.Fuzz(func(t *testing.T, text string) { checkParse(t, "a.pp", text) })
}

func FuzzTemplate(f *testing.F) {
	f.Add(sampleTemplate)
	f.Fuzz(func(t *testing.T, text string) { checkParse(t, "a.epp", text) })
}
