package convert

import (
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// codeWidth is the line width within which asCode keeps an array on one line.
const codeWidth = 100

// isObject reports whether v is an object. Types do not count, although they are instances of Object too.
func isObject(v value.Value) bool { return types.Object.IsInstance(v) && v.TypeName() != "Type" }

// asCode writes v as the code that makes it, over several lines, as '%#p' writes an object.
func asCode(v value.Value, in indentation) string {
	inner := indentation{level: in.level + 1}
	var lines []string
	enclose := func(opening, closing string) string {
		return opening + strings.Join(lines, ",") + "\n" + in.margin() + closing
	}
	switch v := v.(type) {
	case value.Array:
		if isShort(v, codeWidth-len(in.margin())) {
			break
		}
		for _, element := range v {
			lines = append(lines, "\n"+inner.margin()+asCode(element, inner))
		}
		return enclose("[", "]")
	case *value.Hash:
		for key, element := range v.All() {
			lines = append(lines, "\n"+inner.margin()+asCode(key, inner)+" => "+asCode(element, inner))
		}
		return enclose("{", "}")
	case value.Rich:
		if isObject(v) {
			attributes := v.RichData()
			attributes.Delete(value.String("__ptype"))
			return v.TypeName() + "(" + asCode(attributes, in) + ")"
		}
	}
	return types.Literal(v)
}

// isShort reports whether an array holds only plain values that together take less than width.
func isShort(array value.Array, width int) bool {
	for _, element := range array {
		text := types.Literal(element)
		isPlain := types.ScalarData.IsInstance(element) || value.IsUndef(element)
		isEmptyCollection := text == "[]" || text == "{}"
		if !isPlain && !isEmptyCollection {
			return false
		}
		width -= len(text)
	}
	return width > 0
}
