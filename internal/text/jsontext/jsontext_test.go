package jsontext

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
	"unicode/utf8"
)

func TestAnyTextReadsBack(t *testing.T) {
	pieces := []string{"a", "some plain text", "!#[]", " ", "\"", "\\", "\n", "\x00", "\x1f", "\x7f", "é", "€", "\xff", "\xe2\x82", "\uFFFD", `\udce9`}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var text, got string
		for range random.IntN(24) {
			text += pieces[random.IntN(len(pieces))]
		}
		encoded := AppendString(nil, "[", text)
		if err := json.Unmarshal(encoded, &got); err != nil || !utf8.Valid(encoded) || utf8.ValidString(text) && got != "["+text || Unquote(encoded) != "["+text {
			t.Fatalf("%q became %s: %v", text, encoded, err)
		}
	}
}

func TestUnquoteReplacesNothing(t *testing.T) {
	const quoted = `"\ud83d\ude00 \ud83d\u0041 \/ caf` + "\xe9" + `"`
	if got := Unquote([]byte(quoted)); got != "😀 \xed\xa0\xbdA / caf\xe9" {
		t.Errorf("got %q", got)
	}
}
