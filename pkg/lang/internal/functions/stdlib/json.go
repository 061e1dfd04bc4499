package stdlib

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	jsonOptions = "Struct[{indent => Optional[String], space => Optional[String], space_before => Optional[String], " +
		"object_nl => Optional[String], array_nl => Optional[String], allow_nan => Optional[Boolean], max_nesting => Optional[Integer[-1]]}]"
	defaultJSONNesting = 100
)

// jsonWriter lays JSON out as the generator of Ruby 3.1 does.
type jsonWriter struct {
	call                                                *function.Call
	indent, space, spaceBefore, objectBreak, arrayBreak string
	// maxNesting is no limit if it is below 1.
	maxNesting int
	out        []byte
}

func toJSON(c *function.Call) (value.Value, error) {
	w := jsonWriter{call: c, maxNesting: defaultJSONNesting}
	err := w.write(c.Args[0], 0)
	return value.String(w.out), err
}

func toPrettyJSON(c *function.Call) (value.Value, error) {
	data, options := c.Args[0], arg[*value.Hash](c, 2)
	if value.Truthy(c.Arg(1)) {
		data = withoutUndef(data)
	}
	option := func(name, usual string) string {
		if given, _ := options.Lookup(name); !value.IsUndef(given) {
			return given.String()
		}
		return usual
	}
	w := jsonWriter{
		call: c, indent: option("indent", "  "), space: option("space", " "), spaceBefore: option("space_before", ""),
		objectBreak: option("object_nl", "\n"), arrayBreak: option("array_nl", "\n"), maxNesting: defaultJSONNesting,
	}
	if given, found := options.Lookup("max_nesting"); found {
		limit, _ := given.(value.Integer)
		w.maxNesting = int(limit)
	}
	err := w.write(data, 0)
	return value.String(append(w.out, '\n')), err
}

func (w *jsonWriter) write(v value.Value, depth int) error {
	switch v := v.(type) {
	case value.Array:
		return w.collection("[]", w.arrayBreak, nil, v, depth)
	case *value.Hash:
		return w.collection("{}", w.objectBreak, v.Keys(), v.Values(), depth)
	case value.Regexp:
		return w.write(value.String(rubytext.ToS(v)), depth)
	case value.String:
		if !utf8.ValidString(string(v)) {
			return failf(w.call, "was given a string that is not UTF-8")
		}
	}
	w.out = value.AppendJSON(w.out, v)
	return nil
}

// collection writes an array, which has no keys, or a hash.
func (w *jsonWriter) collection(brackets, lineBreak string, keys, elements value.Array, depth int) error {
	if 0 < w.maxNesting && w.maxNesting <= depth {
		return failf(w.call, "was given data that nests more than %d deep", w.maxNesting)
	}
	if err := checkSize(w.call, depth+1, len(w.indent)); err != nil {
		return err
	}
	margin := lineBreak + strings.Repeat(w.indent, depth)
	w.out = append(w.out, brackets[0])
	if len(elements) == 0 && brackets == "[]" {
		// An empty array holds a blank line.
		w.out = append(w.out, lineBreak...)
	}
	for i, element := range elements {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		w.out = append(append(w.out, margin...), w.indent...)
		if len(keys) > 0 {
			w.out = value.AppendJSON(w.out, value.String(rubytext.ToS(keys[i])))
			w.out = append(w.out, w.spaceBefore+":"+w.space...)
		}
		if err := cmp.Or(w.write(element, depth+1), checkSize(w.call, 1, len(w.out))); err != nil {
			return err
		}
	}
	w.out = append(append(w.out, margin...), brackets[1])
	return nil
}
