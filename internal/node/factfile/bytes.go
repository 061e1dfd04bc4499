package factfile

import (
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/internal/text/rawtext"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// standInBase, added to a byte that is not UTF-8, gives a character from the end of Unicode's private area.
const standInBase = 0x10fe00

func isStandIn(r rune) bool { return r >= standInBase+0x80 && r <= standInBase+0xff }

// parseWithStrayBytes reads YAML that is not UTF-8. The parser would refuse it, so one Latin-1 name would lose every fact of
// the file. Each stray byte is therefore replaced by a private-use character for the parser, and restored afterwards.
func parseWithStrayBytes(source *diag.Source) (value.Value, error) {
	if strings.ContainsFunc(source.Text, isStandIn) {
		return nil, diag.ErrorAt(diag.Location{File: source.Name}, "this is not UTF-8")
	}
	var text strings.Builder
	for i, r := range source.Text {
		if rawtext.IsStray(source.Text, i) {
			r = standInBase + rune(source.Text[i])
		}
		text.WriteRune(r)
	}
	document, err := ParseYAML(&diag.Source{Name: source.Name, Text: text.String()})
	if err != nil {
		return nil, err
	}
	return valuetree.Map(document, restoreBytes), nil
}

func restoreBytes(v value.Value) value.Value {
	text, isString := v.(value.String)
	// A string that is not UTF-8 at this point was written as !binary, and so has no stand-ins.
	if !isString || !utf8.ValidString(string(text)) {
		return v
	}
	var restored []byte
	for _, r := range text {
		if isStandIn(r) {
			restored = append(restored, byte(r-standInBase))
		} else {
			restored = utf8.AppendRune(restored, r)
		}
	}
	return value.String(restored)
}
