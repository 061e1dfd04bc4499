package stdlib

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/rubyregexp"
	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func escapeFunctions(r release) []function.Function {
	return slices.Concat([]function.Function{
		legacy("regexpescape", stringOrArray+ignored, "Escapes what is special in a regular expression.", eachString(rubyregexp.Escape)),
		legacy("uriescape", stringOrArray+ignored, "Percent-encodes the characters that no part of a URI may hold.", eachString(escapeURI)),
		legacy("shell_join", "Array $words", "Joins words into a command line for a POSIX shell.",
			func(c *function.Call) (value.Value, error) {
				var words []string
				for _, word := range arg[value.Array](c, 0) {
					words = append(words, escapeShell(rubytext.ToS(word)))
				}
				return value.String(strings.Join(words, " ")), nil
			}),
		legacy("shell_split", "Any $line", "Splits a command line into words, as a POSIX shell does.", splitShell),
	},
		r.namespaced(escaper("shell_escape", "Escapes a word for a POSIX shell.", escapeShell)),
		r.namespaced(r.since(8, 2,
			escaper("batch_escape", "Quotes a word for a Windows batch file.", func(text string) string {
				return `"` + strings.NewReplacer(`"`, `""`, `$`, `\$`, `\`, `\\`).Replace(text) + `"`
			}),
			escaper("powershell_escape", "Escapes a word for PowerShell.", func(text string) string {
				return strings.NewReplacer(" ", "` ", "'", "`'", "`", "``", "|", "`|", "\n", "`\n", "$", "`$", `"`, "\\`\"").Replace(text)
			}))...),
		r.since(8, 2, function.Define("stdlib::xml_encode", "String $text, Enum[text, 'attr'] $place?", "Escapes text for XML, or quotes it as the value of an attribute.", encodeXML)),
	)
}

func escaper(name, doc string, escape func(string) string) function.Function {
	return function.Define(name, "Any $word", doc, func(c *function.Call) (value.Value, error) {
		return value.String(escape(rubytext.ToS(c.Args[0]))), nil
	})
}

func escapeURI(text string) string {
	var out []byte
	for _, b := range []byte(text) {
		if isAlphanumeric(b) || strings.IndexByte("!$&'()*+,-./:;=?@[]_~", b) >= 0 {
			out = append(out, b)
		} else {
			out = fmt.Appendf(out, "%%%02X", b)
		}
	}
	return string(out)
}

func escapeShell(word string) string {
	var out strings.Builder
	for _, character := range word {
		switch {
		case character == '\n':
			out.WriteString("'\n'")
		case character < utf8.RuneSelf && isAlphanumeric(byte(character)), strings.ContainsRune("+,-./:@_", character):
			out.WriteRune(character)
		default:
			out.WriteString(`\` + string(character))
		}
	}
	return cmp.Or(out.String(), "''")
}

func splitShell(c *function.Call) (value.Value, error) {
	line, words := rubytext.ToS(c.Args[0]), value.Array{}
	var word []byte
	var quote byte
	inWord := false
	for i := 0; i < len(line); i++ {
		switch b := line[i]; {
		case quote == 0 && strings.IndexByte(rubytext.Space, b) >= 0:
			if inWord {
				words = append(words, value.String(word))
			}
			word, inWord = word[:0], false
			continue
		case quote == 0 && (b == '"' || b == '\''):
			quote = b
		case quote != 0 && b == quote:
			quote = 0
		case b == '\\' && i+1 < len(line) && (quote == 0 || quote == '"' && strings.IndexByte("\n\"$\\`", line[i+1]) >= 0):
			// Outside quotes, Ruby keeps the backslash before a newline.
			if i++; quote == 0 && line[i] == '\n' {
				word = append(word, b)
			}
			word = append(word, line[i])
		default:
			word = append(word, b)
		}
		inWord = true
	}
	if quote != 0 {
		return nil, failf(c, "was given a line in which a %c is not closed", quote)
	}
	if inWord {
		words = append(words, value.String(word))
	}
	return words, nil
}

func encodeXML(c *function.Call) (value.Value, error) {
	text := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(c.Text(0))
	if c.Text(1) == "attr" {
		text = `"` + strings.NewReplacer(`"`, "&quot;", "'", "&apos;").Replace(text) + `"`
	}
	return value.String(text), nil
}
