package settings

import (
	"errors"
	"os"
	"strings"
	"unicode"

	"github.com/bunraku-project/bunraku/internal/text/rawtext"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

const mainSection = "main"

// entry is one "key = value". Its location leaves out the line's text, since the text may hold a token.
type entry struct {
	section, key, value string
	where               diag.Location
}

// file is an INI file. A heading is an entry with no key.
type file []entry

// readFile parses an INI file, leaving the values as they are written.
func readFile(path string) (file, error) {
	lines, err := readLines(path)
	if err != nil {
		return nil, err
	}
	return parseLines(path, lines)
}

func readLines(path string) ([]string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := rawtext.Decode(data)
	if err != nil {
		return nil, diag.ErrorAt(diag.Location{File: path}, "%w", err)
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	return strings.Split(text, "\n"), nil
}

func parseLines(path string, lines []string) (file, error) {
	var entries file
	var problems []error
	section := mainSection
	for i, line := range lines {
		where := diag.Location{File: path, Line: i + 1}
		line = strings.TrimSpace(line)
		key, value, assigns := strings.Cut(line, "=")
		key = strings.TrimSpace(key)
		switch heading := withoutComment(line); {
		case line == "" || line[0] == '#' || line[0] == ';':
		case strings.HasPrefix(heading, "[") && strings.HasSuffix(heading, "]"):
			section = strings.TrimSpace(heading[1 : len(heading)-1])
			entries = append(entries, entry{section: section, where: where})
		case assigns && key != "" && !strings.ContainsFunc(key, unicode.IsSpace):
			entries = append(entries, entry{section: section, key: key, value: strings.TrimSpace(value), where: where})
		default:
			problems = append(problems, diag.ErrorAt(where, "expected 'name = value', '[section]' or a comment that starts with #"))
		}
	}
	return entries, errors.Join(problems...)
}

// find returns a key's entries in the first of the sections that has any.
func (f file) find(key string, sections ...string) []entry {
	for _, section := range sections {
		var found []entry
		for _, e := range f {
			if e.section == section && e.key == key {
				found = append(found, e)
			}
		}
		if found != nil {
			return found
		}
	}
	return nil
}

// withoutComment drops a # or ; that follows a space, and the rest of the line.
func withoutComment(text string) string {
	for i := 1; i < len(text); i++ {
		isCommentSign := text[i] == '#' || text[i] == ';'
		followsSpace := text[i-1] == ' ' || text[i-1] == '\t'
		if isCommentSign && followsSpace {
			return strings.TrimSpace(text[:i])
		}
	}
	return text
}

// unquote returns a value without its quotes and its comment.
func unquote(text string) (string, error) {
	if strings.HasPrefix(text, "#") {
		return "", nil
	}
	isQuoted := strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'")
	if !isQuoted {
		return withoutComment(text), nil
	}
	quote := text[:1]
	inside, rest, closed := strings.Cut(text[1:], quote)
	// Only a comment may follow the closing quote.
	afterQuote := withoutComment(" " + strings.TrimSpace(rest))
	if !closed || (rest != "" && afterQuote != "") {
		return "", errors.New("quotes must go around the whole value")
	}
	return inside, nil
}

// interpolate replaces each $name and ${name}.
func interpolate(text string, lookup func(name string) (string, error)) (string, error) {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		inner, braced := strings.CutPrefix(after, "{")
		rest := strings.TrimLeftFunc(inner, func(c rune) bool { return c == '_' || unicode.IsLetter(c) || unicode.IsDigit(c) })
		name := inner[:len(inner)-len(rest)]
		closed := true
		if braced {
			rest, closed = strings.CutPrefix(rest, "}")
		}
		if name == "" || !closed {
			out.WriteByte('$')
			text = after
			continue
		}
		value, err := lookup(name)
		if err != nil {
			return "", err
		}
		out.WriteString(value)
		text = rest
	}
}
