package value

import (
	"encoding/base64"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

// RichScalar returns the rich data form of a value that one string stands for.
func RichScalar(v Value, text string) *Hash {
	return NewHash(2).Put("__ptype", String(v.TypeName())).Put("__pvalue", String(text))
}

// Binary is a sequence of bytes. Its text is Base64.
type Binary string

// TypeName implements [Value].
func (Binary) TypeName() string { return "Binary" }

func (b Binary) String() string { return base64.StdEncoding.EncodeToString([]byte(b)) }

// RichData implements [Rich].
func (b Binary) RichData() *Hash { return RichScalar(b, b.String()) }

// Regexp is a regular expression, in Ruby's dialect.
type Regexp struct {
	*rubyregexp.Regexp
}

// NewRegexp compiles source.
func NewRegexp(source string) (Regexp, error) {
	compiled, err := rubyregexp.Compile(source, 0)
	return Regexp{compiled}, err
}

// TypeName implements [Value].
func (Regexp) TypeName() string { return "Regexp" }

// String gives the expression as a literal, between slashes.
func (r Regexp) String() string {
	var text strings.Builder
	text.WriteByte('/')
	escaped := false
	for _, c := range []byte(r.Source()) {
		if c == '/' && !escaped {
			text.WriteByte('\\')
		}
		escaped = c == '\\' && !escaped
		text.WriteByte(c)
	}
	text.WriteByte('/')
	return text.String()
}

// RichData implements [Rich].
func (r Regexp) RichData() *Hash { return RichScalar(r, r.Source()) }

// Deferred is a function call that the agent makes, when it applies the catalog.
type Deferred struct {
	Function  string
	Arguments Array
}

// TypeName implements [Value].
func (Deferred) TypeName() string { return "Deferred" }

func (d Deferred) String() string {
	text := "Deferred({'name' => " + quote(d.Function)
	if len(d.Arguments) > 0 {
		text += ", 'arguments' => " + literal(d.Arguments)
	}
	return text + "})"
}

// Attribute implements [Attributed].
func (d Deferred) Attribute(name string) (Value, bool) {
	switch name {
	case "name":
		return String(d.Function), true
	case "arguments":
		return d.Arguments, true
	}
	return Undef{}, false
}

// RichData implements [Rich].
func (d Deferred) RichData() *Hash {
	data := NewHash(3).Put("__ptype", String("Deferred")).Put("name", String(d.Function))
	if len(d.Arguments) > 0 {
		data.Put("arguments", d.Arguments)
	}
	return data
}

// literal writes v as it would stand in code.
func literal(v Value) string {
	var parts []string
	switch v := v.(type) {
	case Undef:
		return "undef"
	case String:
		return quote(string(v))
	case Array:
		for _, element := range v {
			parts = append(parts, literal(element))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case *Hash:
		for key, element := range v.All() {
			parts = append(parts, literal(key)+" => "+literal(element))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return v.String()
}

func quote(text string) string {
	text = strings.ReplaceAll(text, "'", `\'`)
	if strings.HasSuffix(text, `\`) {
		text += `\`
	}
	return "'" + text + "'"
}
