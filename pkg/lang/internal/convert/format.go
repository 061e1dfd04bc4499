package convert

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// format is one "%<flags><width>.<precision><letter>" of String().
type format struct {
	flags string
	// width and precision are as they were written, so precision includes its dot.
	width, precision string
	letter           byte

	// These apply to collections, and are nil if they were not given.
	separator, keySeparator value.Value
	elements                formats
}

// formats is searched in order for the first type that a value is an instance of.
type formats []typedFormat

type typedFormat struct {
	of value.Type
	format
}

// openings and closings list, in the same order, the delimiters that a flag can choose for a collection.
const openings, closings = "[{(<|", "]})>|"

var (
	elementFormats = formats{{types.Any, format{letter: 'p'}}}
	defaultFormats = formats{
		{types.Object, format{letter: 'p'}},
		{types.Float, format{letter: 'f'}},
		{types.Numeric, format{letter: 'd'}},
		{types.Array, format{letter: 'a', elements: elementFormats}},
		{types.Hash, format{letter: 'h', elements: elementFormats}},
		{types.Binary, format{letter: 'B'}},
		{types.Any, format{letter: 's'}},
	}
)

func parseFormat(text string) (format, error) {
	var f format
	rest, valid := strings.CutPrefix(text, "%")
	// take removes from the start of rest all the characters that are among those given, and returns them.
	take := func(characters string) string {
		taken := rest[:len(rest)-len(strings.TrimLeft(rest, characters))]
		rest = rest[len(taken):]
		return taken
	}
	f.flags = take(" +#0-" + openings)
	f.width = take("0123456789")
	f.precision = take(".")
	if f.precision != "" {
		f.precision += take("0123456789")
		valid = valid && len(f.precision) > 1 && f.precision[1] != '.'
	}
	// At most one flag may choose the delimiters.
	valid = valid && strings.IndexAny(f.flags, openings) == strings.LastIndexAny(f.flags, openings)
	for _, flag := range f.flags {
		valid = valid && strings.Count(f.flags, string(flag)) == 1
	}
	if !valid || len(rest) != 1 {
		return f, fmt.Errorf("%s is not a format, which is %%<flags><width>.<precision><letter> with each flag at most once", types.Quote(text))
	}
	f.letter = rest[0]
	return f, nil
}

func (f format) has(flag string) bool { return strings.Contains(f.flags, flag) }

// withLetter returns the format as sprintf takes it, with another letter.
func (f format) withLetter(letter byte) string {
	return "%" + f.flags + f.width + f.precision + string(letter)
}

func (f format) lineWidth() int {
	// A format with no width gives 0.
	width, _ := strconv.Atoi(f.width)
	return width
}

// delimiters returns the brackets around a collection: those that a flag chooses, none for the space flag, or else the usual brackets.
func (f format) delimiters(usual string) (opening, closing string) {
	if at := strings.IndexAny(f.flags, openings); at >= 0 {
		usual = f.flags[at : at+1]
	} else if f.has(" ") {
		return "", ""
	}
	which := strings.Index(openings, usual)
	return usual, string(closings[which])
}

func parseFormats(specs *value.Hash) (formats, error) {
	parsed := make(formats, 0, specs.Len())
	for key, spec := range specs.All() {
		of, ok := key.(value.Type)
		if !ok {
			return nil, fmt.Errorf("the keys of a hash of formats must be types, not %s", types.Describe(key))
		}
		f, err := parseSpec(spec)
		if err != nil {
			return nil, err
		}
		parsed = append(parsed, typedFormat{of: of, format: f})
	}
	return parsed, nil
}

// parseSpec reads a format that is given either as a string or as a hash of options.
func parseSpec(spec value.Value) (format, error) {
	options, ok := spec.(*value.Hash)
	if !ok {
		return parseFormat(spec.String())
	}
	text, _ := options.Lookup("format")
	f, err := parseFormat(text.String())
	for key, option := range options.All() {
		nested, isHash := option.(*value.Hash)
		switch name := key.String(); {
		case err != nil, name == "format":
		case name == "separator":
			f.separator = option
		case name == "separator2":
			f.keySeparator = option
		case name == "string_formats" && isHash:
			f.elements, err = parseFormats(nested)
		default:
			err = fmt.Errorf("the format of a collection has format, separator, separator2 and a hash string_formats, but not %s",
				types.Literal(key))
		}
	}
	return f, err
}

// overriddenBy merges the given formats over fs, and puts narrower types first.
func (fs formats) overriddenBy(given formats) formats {
	if fs == nil {
		return given
	}
	given = slices.Clone(given)
	var kept formats
	for _, lower := range fs {
		hasSameType := func(f typedFormat) bool { return value.Identical(f.of, lower.of) }
		hasWiderType := func(f typedFormat) bool { return types.Assignable(f.of, lower.of) }
		if i := slices.IndexFunc(given, hasSameType); i >= 0 {
			given[i].elements = lower.elements.overriddenBy(given[i].elements)
		} else if !slices.ContainsFunc(given, hasWiderType) {
			kept = append(kept, lower)
		}
	}
	var merged formats
	for _, f := range slices.Concat(given, kept) {
		wider := slices.IndexFunc(merged, func(other typedFormat) bool { return types.Assignable(other.of, f.of) })
		if wider < 0 {
			wider = len(merged)
		}
		merged = slices.Insert(merged, wider, f)
	}
	return merged
}

func (fs formats) find(v value.Value) format {
	for _, f := range fs {
		if f.of.IsInstance(v) {
			return f.format
		}
	}
	return format{letter: 's'}
}
