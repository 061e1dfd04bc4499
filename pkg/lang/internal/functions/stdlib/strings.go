package stdlib

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
	"unicode"

	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const stringOrArray = "Variant[String, Array] $text"

func stringFunctions(r release) []function.Function {
	const affixes = "String $text, Variant[String[1], Array[String[1], 1]] $candidates"
	return slices.Concat([]function.Function{
		legacy("swapcase", stringOrArray+ignored, "Swaps upper and lower case.", eachString(swapCase)),
		legacy("squeeze", "Variant[String, Array[String]] $text, String $characters?", "Shortens each run of one character, or of one from a set such as 'a-z', to a single one.", squeeze),
		legacy("dos2unix", "String $text", "Turns CRLF line endings into LF.",
			eachString(func(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") })),
		legacy("unix2dos", "String $text", "Makes every line ending CRLF.", eachString(toCRLF)),
		legacy("base64", "Enum[encode, decode] $action, String $text, Enum['default', strict, urlsafe] $method?"+ignored, "Encodes or decodes Base64.", convertBase64),
	},
		r.since(6, 3,
			function.Define("stdlib::start_with", affixes, "Tells whether a string starts with any of some others.", hasAffix(strings.HasPrefix)),
			function.Define("stdlib::end_with", affixes, "Tells whether a string ends with any of some others.", hasAffix(strings.HasSuffix))),
		r.before(9, 0, deprecated(function.Define("sprintf_hash", "String $format, Hash[String, Any] $values", "Formats the values of a hash, which the format names.",
			func(c *function.Call) (value.Value, error) {
				text, err := rubytext.Sprintf(c.Text(0), c.Args[1])
				return value.String(text), err
			}), "sprintf()", true)),
	)
}

// eachString changes a string, or the strings of an array while it leaves other elements alone.
func eachString(change func(string) string) run {
	return func(c *function.Call) (value.Value, error) {
		changed := append(value.Array{}, listOf(c.Args[0])...)
		for i, element := range changed {
			if text, ok := element.(value.String); ok {
				changed[i] = value.String(change(string(text)))
			}
		}
		if is[value.Array](c.Args[0]) {
			return changed, nil
		}
		return changed[0], nil
	}
}

func hasAffix(has func(text, affix string) bool) run {
	return func(c *function.Call) (value.Value, error) {
		return value.Boolean(slices.ContainsFunc(listOf(c.Args[1]), func(v value.Value) bool { return has(c.Text(0), v.String()) })), nil
	}
}

func swapCase(text string) string {
	var out strings.Builder
	for _, character := range text {
		if unicode.IsLower(character) {
			out.WriteString(rubytext.Upcase(string(character)))
		} else {
			out.WriteString(rubytext.Downcase(string(character)))
		}
	}
	return out.String()
}

func toCRLF(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if content, ended := strings.CutSuffix(line, "\n"); ended {
			line = strings.TrimRight(content, "\r") + "\r\n"
		}
		out.WriteString(line)
	}
	return out.String()
}

// characterSet reads a set as Ruby's String#count does: "a-c" is a range, and a leading "^" negates.
func characterSet(c *function.Call, spec string) (has func(rune) bool, err error) {
	negated := len(spec) > 1 && spec[0] == '^'
	rest := []rune(spec)
	if negated {
		rest = rest[1:]
	}
	var ranges [][2]rune
	for ; len(rest) > 0; rest = rest[1:] {
		if len(rest) > 1 && rest[0] == '\\' && strings.ContainsRune(`\-^`, rest[1]) {
			rest = rest[1:]
		}
		low := rest[0]
		if len(rest) > 2 && rest[1] == '-' {
			rest = rest[2:]
		}
		if low > rest[0] {
			return nil, failf(c, "was given the range %c-%c, which runs backwards", low, rest[0])
		}
		ranges = append(ranges, [2]rune{low, rest[0]})
	}
	return func(character rune) bool {
		return negated != slices.ContainsFunc(ranges, func(r [2]rune) bool { return r[0] <= character && character <= r[1] })
	}, nil
}

func squeeze(c *function.Call) (value.Value, error) {
	has, err := characterSet(c, c.Text(1))
	if err != nil {
		return nil, err
	}
	return eachString(func(text string) string {
		return string(slices.CompactFunc([]rune(text), func(a, b rune) bool { return a == b && (len(c.Args) == 1 || has(a)) }))
	})(c)
}

func convertBase64(c *function.Call) (value.Value, error) {
	const lineBytes = 45
	text, method := c.Text(1), cmp.Or(c.Text(2), "default")
	switch c.Text(0) + " " + method {
	case "encode default":
		var lines []byte
		for line := range slices.Chunk([]byte(text), lineBytes) {
			lines = append(base64.StdEncoding.AppendEncode(lines, line), '\n')
		}
		return value.String(lines), nil
	case "encode strict":
		return value.String(base64.StdEncoding.EncodeToString([]byte(text))), nil
	case "encode urlsafe":
		return value.String(base64.URLEncoding.EncodeToString([]byte(text))), nil
	case "decode default":
		decoded, err := base64.RawStdEncoding.DecodeString(base64Digits(text))
		return value.String(decoded), err
	case "decode urlsafe":
		if text = strings.NewReplacer("-", "+", "_", "/").Replace(text); !strings.HasSuffix(text, "=") {
			text += strings.Repeat("=", -len(text)&3)
		}
	}
	decoded, err := base64.StdEncoding.Strict().DecodeString(text)
	if err != nil || strings.ContainsAny(text, "\r\n") {
		return nil, failf(c, "was given text that is not %s Base64", method)
	}
	return value.String(decoded), nil
}

// base64Digits returns what a lenient decoder reads: the digits up to the padding, less a lone last one.
func base64Digits(text string) string {
	var digits []byte
	for _, b := range []byte(text) {
		if b == '=' && len(digits)%4 >= 2 {
			break
		}
		if isAlphanumeric(b) || b == '+' || b == '/' {
			digits = append(digits, b)
		}
	}
	if len(digits)%4 == 1 {
		digits = digits[:len(digits)-1]
	}
	return string(digits)
}
