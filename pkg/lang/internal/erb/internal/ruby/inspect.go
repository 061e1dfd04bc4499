package ruby

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/rubyregexp"
	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func (in *interp) toS(v object) string {
	switch v := v.(type) {
	case *str:
		return v.text
	case nil:
		return ""
	case symbol:
		return string(v)
	case span:
		return in.toS(v.from) + v.dots() + in.toS(v.to)
	case *rubyregexp.Regexp:
		return in.embeddedRegexp(v)
	case *rubyregexp.Match:
		return in.toS(in.group(v, 0))
	case *instant:
		return v.text(false)
	case address:
		return rubytext.AddressText(v.ip)
	case part:
		if v == environmentPart {
			return in.scope.Environment().Name
		}
	case *exception:
		if !v.own {
			in.refuse("the text of an error that Ruby words (%v)", v.located())
		}
		return v.message
	case opaque:
		return rubytext.ToS(v.Value)
	}
	return in.inspect(v)
}

func (in *interp) inspect(v object) string { return in.inspectAt(v, 0) }

func (in *interp) inspectAt(v object, depth int) string {
	depth = in.descend(depth)
	each := func(item object) string { return in.inspectAt(item, depth) }
	switch v := v.(type) {
	case nil:
		return "nil"
	case bool:
		return strconv.FormatBool(v)
	case int:
		return strconv.Itoa(v)
	case *big.Int:
		in.spend(v.BitLen())
		return v.String()
	case float64:
		return floatText(v)
	case *str:
		if v.binary {
			return escapeBytes(v.text, false)
		}
		if strings.Contains(v.text, "\x7f") {
			// Ruby 3.1 spells this character otherwise than later versions.
			return strings.NewReplacer(`\\`, `\\`, `\x7F`, `\u007F`).Replace(rubytext.Quote(v.text))
		}
		return rubytext.Quote(v.text)
	case symbol:
		return inspectSymbol(string(v))
	case *array:
		return "[" + joinWith(in, v.items, ", ", each) + "]"
	case *hash:
		return "{" + joinWith(in, v.entries, ", ", func(e entry) string { return each(e.key) + "=>" + each(e.value) }) + "}"
	case set:
		return "#<Set: {" + joinWith(in, v.members.keys(), ", ", each) + "}>"
	case span:
		if (v.from == nil) != (v.to == nil) {
			return strings.TrimPrefix(each(v.from), "nil") + v.dots() + strings.TrimPrefix(each(v.to), "nil")
		}
		return each(v.from) + v.dots() + each(v.to)
	case *rubyregexp.Regexp:
		return inspectRegexp(v)
	case class:
		return string(v)
	case *instant:
		return v.text(true)
	case opaque:
		if is[value.Sensitive](v.Value) {
			return "#<Sensitive [value redacted]>"
		}
	}
	in.refuse("printing %s in this way", describe(v))
	return ""
}

func joinWith[T any](in *interp, items []T, separator string, text func(T) string) string {
	var out strings.Builder
	for i, item := range items {
		if i > 0 {
			in.write(&out, separator)
		}
		in.write(&out, text(item))
	}
	return out.String()
}

// join is Array#join.
func (in *interp) join(items []object, separator string) string {
	var text func(item object, depth int) string
	text = func(item object, depth int) string {
		if a, ok := item.(*array); ok {
			return joinWith(in, a.items, separator, func(item object) string { return text(item, in.descend(depth)) })
		}
		return in.toS(item)
	}
	return text(&array{items: items}, 0)
}

func floatText(f float64) string {
	switch {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	}
	return value.Float(f).String()
}

func inspectSymbol(name string) string {
	word := strings.TrimPrefix(strings.TrimPrefix(name, "@"), "@")
	if word == name {
		word = strings.TrimPrefix(name, "$")
	}
	if word == name && name != "" && strings.ContainsAny(name[len(name)-1:], "?!=") {
		word = name[:len(name)-1]
	}
	plain := word != "" && !unicode.IsDigit(rune(word[0])) && !strings.ContainsFunc(word, func(r rune) bool {
		return r != '_' && r < utf8.RuneSelf && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	const operators = " + - * / % ** == === != =~ !~ ! < <= > >= <=> << >> [] []= & | ^ ~ +@ -@ ` "
	if plain || !strings.Contains(name, " ") && strings.Contains(operators, " "+name+" ") {
		return ":" + name
	}
	return ":" + rubytext.Quote(name)
}

// escapeBytes quotes a string in ASCII, as dump does, and inspect for a binary one.
func escapeBytes(text string, unicodeEscapes bool) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		b := text[i]
		r, size := utf8.DecodeRuneInString(text[i:])
		switch named := strings.IndexByte("\n\t\r\x1b\a\b\f\v\"\\", b); {
		case named >= 0:
			out.WriteString(`\` + `ntreabfv"\`[named:named+1])
		case b == '#' && i+1 < len(text) && strings.IndexByte("{$@", text[i+1]) >= 0:
			out.WriteString(`\#`)
		case b >= ' ' && b <= '~':
			out.WriteByte(b)
		case size == 1 || !unicodeEscapes:
			fmt.Fprintf(&out, `\x%02X`, b)
		case r > 0xFFFF:
			fmt.Fprintf(&out, `\u{%X}`, r)
			i += size - 1
		default:
			fmt.Fprintf(&out, `\u%04X`, r)
			i += size - 1
		}
	}
	return `"` + out.String() + `"`
}

// format is sprintf.
func (in *interp) format(pattern string, args []object) object {
	operands := mapped(args, func(arg object) value.Value {
		if h, ok := arg.(*hash); ok && (strings.Contains(pattern, "<") || strings.Contains(pattern, "%{")) {
			named := value.NewHash(len(h.entries))
			for _, e := range h.entries {
				if name, ok := e.key.(symbol); ok {
					named.Put(string(name), in.operand(e.value))
				}
			}
			return named
		}
		return in.operand(arg)
	})
	text, err := rubytext.Sprintf(pattern, operands...)
	if err != nil {
		// It may be one of Ruby's errors, but which is not known.
		in.refuse("this use of format: %v", err)
	}
	return in.str(text)
}

// printed is an operand of sprintf that is good only for %s.
type printed string

func (printed) TypeName() string { return "Object" }
func (p printed) String() string { return string(p) }

func (in *interp) operand(v object) value.Value {
	switch v.(type) {
	case nil, bool, int, float64, *str:
		return in.toPuppet(v, false)
	}
	return printed(in.toS(v))
}
