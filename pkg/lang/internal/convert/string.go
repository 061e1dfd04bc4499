package convert

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const maxTextBytes = 256 << 20

var errTooLong = fmt.Errorf("the string would be larger than the limit of %d MiB", maxTextBytes>>20)

// String is String.new(v, spec). Spec is one format, a hash of formats by type, or else undef or default.
func String(v, spec value.Value) (string, error) {
	if text, ok := spec.(value.String); ok {
		of := types.Any
		switch v.(type) {
		case value.Array, *types.Iterator:
			of = types.Array
		case *value.Hash:
			of = types.Hash
		}
		specs := value.NewHash(1)
		specs.Set(of, text)
		spec = specs
	}
	fs := defaultFormats
	if specs, ok := spec.(*value.Hash); ok {
		given, err := parseFormats(specs)
		if err != nil {
			return "", err
		}
		fs = fs.overriddenBy(given)
	}
	return fs.write(v, indentation{})
}

// indentation is where a value stands in the layout that the # flag asks for.
type indentation struct {
	level int
	// active is set if this collection, or one around it, has the # flag.
	active bool
	// breaks is set if a collection here starts on a new line.
	breaks bool
}

func (in indentation) margin() string { return strings.Repeat("  ", in.level) }

// start returns the text that precedes the opening delimiter of a collection.
func (in indentation) start() string {
	if in.breaks && in.active {
		return "\n" + in.margin()
	}
	return ""
}

func (fs formats) write(v value.Value, in indentation) (string, error) {
	if it, ok := v.(*types.Iterator); ok {
		var err error
		if v, err = it.Collect(); err != nil {
			return "", err
		}
	}
	f := fs.find(v)
	in.active = in.active || f.has("#")
	switch v := v.(type) {
	case value.Array:
		return fs.array(v, f, in)
	case *value.Hash:
		return fs.hash(v, f, in)
	}
	if in.active && f.is("p") && isObject(v) {
		return asCode(v, in), nil
	}
	return f.scalar(v)
}

// element writes one element of a collection whose format is f.
func (fs formats) element(v value.Value, f format, in indentation) (string, error) {
	switch {
	case isCollection(v) || isObject(v):
		return fs.write(v, in)
	case f.elements == nil:
		return elementFormats.write(v, in)
	}
	return f.elements.write(v, in)
}

func isCollection(v value.Value) bool { return types.Array.IsInstance(v) || types.Hash.IsInstance(v) }

func textOr(v value.Value, usual string) string {
	if v == nil {
		return usual
	}
	return v.String()
}

func (fs formats) array(array value.Array, f format, in indentation) (string, error) {
	if !f.is("asp") {
		return "", f.letterError(array, "asp")
	}
	inner := indentation{level: in.level + 1, active: f.has("#"), breaks: true}
	texts := make([]string, len(array))
	tooWide := false
	// runWidth is the width of the elements since the last nested collection. size is the length of all the text so far.
	runWidth := 0
	size := 0
	for i, element := range array {
		var err error
		if texts[i], err = fs.element(element, f, inner); err != nil {
			return "", err
		}
		size += len(texts[i]) + len(textOr(f.separator, ""))
		if size > maxTextBytes {
			return "", errTooLong
		}
		runWidth += utf8.RuneCountInString(texts[i])
		if isCollection(element) {
			runWidth = 0
		}
		if inner.active && f.width != "" && runWidth > f.lineWidth() {
			tooWide = true
		}
	}
	opening, closing := f.delimiters("[")
	var out strings.Builder
	// pending is the text that goes before the next element: first the opening delimiter, and then a separator.
	pending := in.start() + opening
	for i, text := range texts {
		plain := !isCollection(array[i])
		followsCollection := i > 0 && inner.active && isCollection(array[i-1])
		switch {
		case i == 0 && plain && tooWide:
			pending += " "
		case i > 0 && plain && (tooWide || followsCollection):
			pending = withoutTrailingSpace(pending) + "\n" + inner.margin()
		case strings.HasPrefix(text, "\n"):
			pending = withoutTrailingSpace(pending)
		}
		out.WriteString(pending + text)
		pending = textOr(f.separator, ", ")
	}
	if len(array) == 0 {
		out.WriteString(pending)
	}
	return out.String() + closing, nil
}

// withoutTrailingSpace trims the end of a separator, unless it ends with a line break.
func withoutTrailingSpace(text string) string {
	if strings.HasSuffix(text, "\n") {
		return text
	}
	return rubytext.Rstrip(text)
}

func (fs formats) hash(hash *value.Hash, f format, in indentation) (string, error) {
	if f.is("a") {
		return fs.write(hash.Pairs(), in)
	}
	if !f.is("hsp") {
		return "", f.letterError(hash, "hasp")
	}
	inner := indentation{level: in.level + 1}
	opening, closing := f.delimiters("{")
	separator := textOr(f.separator, ", ")
	margin := ""
	if f.has("#") {
		separator = withoutTrailingSpace(separator) + "\n"
		margin = inner.margin()
		opening += "\n"
		closing = "\n" + in.margin() + closing
	}
	entries := make([]string, 0, hash.Len())
	size := 0
	for key, element := range hash.All() {
		keyText, err := fs.element(key, f, inner)
		if err != nil {
			return "", err
		}
		text, err := fs.element(element, f, inner)
		if err != nil {
			return "", err
		}
		entry := margin + keyText + textOr(f.keySeparator, " => ") + text
		size += len(entry) + len(separator)
		if size > maxTextBytes {
			return "", errTooLong
		}
		entries = append(entries, entry)
	}
	return in.start() + opening + strings.Join(entries, separator) + closing, nil
}
