package convert

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/uri"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const numberLetters = "dxXobBeEfgGaA"

// is reports whether the format's letter is one of those given.
func (f format) is(letters string) bool { return strings.IndexByte(letters, f.letter) >= 0 }

func (f format) letterError(v value.Value, letters string) error {
	return fmt.Errorf("the format letter '%c' does not apply to a value of type %s; use one of '%s'", f.letter, v.TypeName(), letters)
}

// fit applies the width and the precision to text.
func (f format) fit(text string) (string, error) {
	if f.width == "" && f.precision == "" {
		return text, nil
	}
	return rubytext.Sprintf(f.withLetter('s'), value.String(text))
}

// fitQuoted is fit, with text passed through quote under the # flag.
func (f format) fitQuoted(text string, quote func(string) string) (string, error) {
	if f.has("#") {
		text = quote(text)
	}
	return f.fit(text)
}

func inQuotes(text string) string { return `"` + text + `"` }

// choose returns the choice at the position that the format's letter has in letters.
func choose[T any](f format, letters string, choices ...T) T {
	return choices[strings.IndexByte(letters, f.letter)]
}

// lettersFor returns the format letters that suit v, or "" if sprintf decides.
func lettersFor(v value.Value) string {
	switch v.(type) {
	case value.Default:
		return "dDsp"
	case value.Undef:
		return "nuvVsp" + numberLetters
	case value.Boolean:
		return "tTyYsp" + numberLetters
	case value.Integer:
		return "csp" + numberLetters
	case value.Float:
		return "sp" + numberLetters
	case value.String:
		return "cCudtsp"
	case value.Binary:
		return "bButTsp"
	case value.Regexp, value.Type, *uri.URI:
		return "sp"
	case value.Deferred, *types.Instance:
		return "spq"
	}
	return ""
}

func (f format) scalar(v value.Value) (string, error) {
	if letters := lettersFor(v); letters != "" && !f.is(letters) {
		return "", f.letterError(v, letters)
	}
	switch v := v.(type) {
	case value.Default:
		return f.fitQuoted(choose(f, "Ddsp", "Default", "default", "default", "default"), inQuotes)
	case value.Undef:
		return f.undef()
	case value.Boolean:
		return f.boolean(v)
	case value.Integer, value.Float:
		return f.number(v)
	case value.String:
		return f.string(string(v))
	case value.Binary:
		return f.binary(v)
	case value.Deferred, *types.Instance:
		return v.String(), nil
	case value.Regexp:
		if f.is("s") {
			return f.fitQuoted(v.Source(), types.Quote)
		}
	case value.Type:
		if f.is("s") {
			return f.fitQuoted(v.String(), inQuotes)
		}
	case *uri.URI:
		if f.is("s") {
			return f.fitQuoted(v.String(), types.Quote)
		}
		return types.Literal(v), nil
	}
	return rubytext.Sprintf(f.withLetter(f.letter), v)
}

func (f format) undef() (string, error) {
	switch {
	case f.is(numberLetters):
		return f.fit("NaN")
	case f.has("#"):
		return f.fit(choose(f, "nuvVsp", "null", "undefined", "n/a", "N/A", `""`, `"undef"`))
	}
	return f.fit(choose(f, "nuvVsp", "nil", "undef", "n/a", "N/A", "", "undef"))
}

func (f format) boolean(b value.Boolean) (string, error) {
	text := b.String()
	answer := "no"
	number := value.Integer(0)
	if b {
		answer, number = "yes", 1
	}
	if f.is(numberLetters) {
		return f.number(number)
	}
	if f.is("yY") {
		text = answer
	}
	if f.is("TY") {
		text = rubytext.Capitalize(text)
	}
	if f.has("#") && !f.is("sp") {
		text = text[:1]
	}
	return f.fit(text)
}

func (f format) number(n value.Value) (string, error) {
	switch {
	case f.is("s"):
		return f.fitQuoted(n.String(), inQuotes)
	case f.is("c"):
		character, err := rubytext.Sprintf("%c", n)
		if err != nil {
			return "", err
		}
		return f.fitQuoted(character, inQuotes)
	}
	return rubytext.Sprintf(f.withLetter(f.letter), n)
}

func (f format) string(text string) (string, error) {
	switch {
	case f.is("s"):
		return f.fit(text)
	case f.is("p") && f.has("#"):
		return f.fit(types.DoubleQuote(text))
	case f.is("p"):
		return f.fit(types.Quote(text))
	}
	change := choose(f, "cCudt", rubytext.Capitalize, capitalizeSegments, rubytext.Upcase, rubytext.Downcase, rubytext.Strip)
	return f.fitQuoted(change(text), types.Quote)
}

func capitalizeSegments(name string) string {
	segments := strings.Split(name, "::")
	for i, segment := range segments {
		segments[i] = rubytext.Capitalize(segment)
	}
	for len(segments) > 0 && segments[len(segments)-1] == "" {
		segments = segments[:len(segments)-1]
	}
	return strings.Join(segments, "::")
}

func (f format) binary(b value.Binary) (string, error) {
	const bytesPerLine = 45
	var text string
	switch f.letter {
	case 'p':
		text, err := f.fit(b.String())
		return "Binary(" + inQuotes(text) + ")", err
	case 's':
		text = string(b)
		if !utf8.ValidString(text) && !f.has("#") {
			return "", errors.New("the Binary is not UTF-8 text, so the format '%s' does not apply")
		}
	case 'b':
		var lines strings.Builder
		for line := range slices.Chunk([]byte(b), bytesPerLine) {
			lines.WriteString(value.Binary(line).String() + "\n")
		}
		text = lines.String()
	default:
		urlSafe := base64.URLEncoding.EncodeToString([]byte(b))
		text = choose(f, "ButT", b.String(), urlSafe, "Binary", "BINARY")
	}
	return f.fitQuoted(text, quoteBytes)
}

// quoteBytes is Ruby's inspect for a string that has no encoding.
func quoteBytes(text string) string {
	var quoted []byte
	for _, c := range []byte(text) {
		// The two strings list, in the same order, the escaped characters and the letters that stand for them.
		if short := strings.IndexByte("\"\\\n\r\t\f\v\b\a\x1b", c); short >= 0 {
			quoted = append(quoted, '\\', `"\nrtfvbae`[short])
		} else if c < ' ' || c > '~' {
			quoted = fmt.Appendf(quoted, `\x%02X`, c)
		} else {
			quoted = append(quoted, c)
		}
	}
	return inQuotes(string(quoted))
}
