package diag

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
)

func TestQuotedCodeHidesSensitiveLiterals(t *testing.T) {
	for code, want := range map[string]string{
		`f('a', Sensitive('pé\'w'), 'b') HERE`:                   `f('a', Sensitive('*****'), 'b') HERE`,
		`Sensitive[String](join(["x)", $y2, 42])) 'z' HERE`:      `Sensitive[String](join(["**", $y2, **])) 'z' HERE`,
		"Sensitive.new(\n  'pw' HERE\n)":                         `  '**' HERE`,
		`f('a', "pw".convert_to(Sensitive), 'b') HERE`:           `f('a', "**".convert_to(Sensitive), 'b') HERE`,
		`convert_to('pw', Sensitive) HERE`:                       `convert_to('**', Sensitive) HERE`,
		`user { 'u': password => 'pw', uid => '1' } HERE`:        `user { 'u': password => '**', uid => '1' } HERE`,
		"Sensitive('never closed HERE":                           `Sensitive('*****************`,
		"$a = Sensitive(@(\"END\"/L))\n  pw HERE\n  | END\n":     `*********`,
		"$a = Sensitive(@(END))\n  pw\n  | END\nf('plain') HERE": `f('plain') HERE`,
	} {
		source := &Source{Name: "site.pp", Text: code}
		if got := source.At(strings.Index(code, "HERE")).Location().Text; got != want {
			t.Errorf("%q is quoted as %q", code, got)
		}
	}
}

func TestMaskKeepsPlaceAndCause(t *testing.T) {
	located := ErrorAt(Location{File: "site.pp", Line: 3}, "got hunter2: %w", fs.ErrNotExist)
	located.Chain = []Frame{{Name: "Db[hunter2]"}}
	mask := strings.NewReplacer("hunter2", "X").Replace
	masked := Mask(errors.Join(fmt.Errorf("first: %w", located), errors.New("hunter2 again")), mask)
	if got := Render(masked); got != "first: site.pp:3: got X: file does not exist\n  in Db[X]\nX again\n" {
		t.Errorf("got %q", got)
	}
	if !errors.Is(masked, fs.ErrNotExist) || !strings.Contains(located.Message, "hunter2") {
		t.Error("the cause is lost, or the original was changed")
	}
}

func TestRenderKeepsTheWordsBetweenTwoCauses(t *testing.T) {
	formatted := fmt.Errorf("reading: %w, and then %w", errors.New("one"), errors.New("two"))
	if got := Render(errors.Join(formatted, errors.New("three"))); got != "reading: one, and then two\nthree\n" {
		t.Errorf("got %q", got)
	}
}
