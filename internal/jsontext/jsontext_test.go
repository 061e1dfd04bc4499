package jsontext

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestAnyTextReadsBack(t *testing.T) {
	pieces := []string{"a", "some plain text", "!#[]", " ", "\"", "\\", "\n", "\x00", "\x1f", "\x7f", "é", "€", "\xff", "\xe2\x82"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var text, got string
		for range random.IntN(24) {
			text += pieces[random.IntN(len(pieces))]
		}
		encoded := AppendString(nil, "[", text)
		if err := json.Unmarshal(encoded, &got); err != nil || !utf8.Valid(encoded) || got != "["+strings.ToValidUTF8(text, "\uFFFD") {
			t.Fatalf("%q became %s: %v", text, encoded, err)
		}
	}
}
