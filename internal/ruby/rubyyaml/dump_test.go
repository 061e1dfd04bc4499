package rubyyaml

import (
	"os"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestDumpEqualsRubys(t *testing.T) {
	data, err := os.ReadFile("testdata/dumps.json")
	if err != nil {
		t.Fatal(err)
	}
	cases, err := value.ParseJSON(data)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range cases.(value.Array) {
		v, given, want := c.(value.Array)[0], c.(value.Array)[1].(*value.Hash), c.(value.Array)[2].String()
		option := func(name string) int { v, _ := given.Lookup(name); n, _ := v.(value.Integer); return int(n) }
		got, err := DumpOptions{Indentation: option("indentation"), LineWidth: option("line_width")}.Dump(v)
		if got != want || err != nil {
			t.Errorf("with %s:\n got %q, %v\nwant %q", given, got, err, want)
		}
		if back, err := Load(&diag.Source{Text: want}, Options{}); err != nil || !value.Identical(back, v) {
			t.Errorf("%q loads as %v, %v", want, back, err)
		}
	}
}

func TestDumpAnchorsWhatStandsTwice(t *testing.T) {
	list := value.Strings("x")
	got, err := Dump(value.NewHash(2).Put("a", list).Put("b", list))
	if want := "---\na: &1\n- x\nb: *1\n"; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
