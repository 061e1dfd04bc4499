package rawtext

import (
	"encoding/json"
	"testing"
	"unicode"
)

func TestMapKeepsStrayBytes(t *testing.T) {
	if got := Map(unicode.ToUpper, "é caf\xe9"); got != "É CAF\xe9" {
		t.Errorf("got %q", got)
	}
}

func TestSliceCountsAStrayByteAsOne(t *testing.T) {
	const text = "é\xe9x"
	if got := Slice(text, 1, 2) + Slice(text, 2, 3) + Slice(text, 3, 3) + Slice(text, 0, 0); got != "\xe9x" {
		t.Errorf("got %q", got)
	}
}

func TestMarshalShowsStrayBytesInACopy(t *testing.T) {
	type item struct {
		Name string
		Raw  []byte
	}
	items := []*item{{"caf\xe9 é", []byte{0xe9}}, nil}
	got, err := Marshal(map[string]any{"\xff": items}, json.Marshal)
	if err != nil || string(got) != `{"\\xff":[{"Name":"caf\\xe9 é","Raw":"6Q=="},null]}` || items[0].Name != "caf\xe9 é" {
		t.Errorf("got %s, %v", got, err)
	}
}
