package augeas

import (
	"errors"
	"fmt"
	"strings"
)

// scanner reads the arguments of one line of changes or onlyif. It keeps the first error, and goes on.
type scanner struct {
	rest string
	// context goes before a relative path.
	context string
	err     error
}

func (w *scanner) fail(format string, args ...any) {
	if w.err == nil {
		w.err = fmt.Errorf(format, args...)
	}
}

// take returns the next length bytes, and skips the space after them.
func (w *scanner) take(length int) string {
	word := w.rest[:length]
	w.rest = strings.TrimLeft(w.rest[length:], " \t")
	return word
}

// takeRun reads for as long as the characters are among those in set.
func (w *scanner) takeRun(set string) string {
	after := strings.TrimLeft(w.rest, set)
	return w.take(len(w.rest) - len(after))
}

// bare reads up to the next space.
func (w *scanner) bare() string {
	if w.rest == "" {
		w.fail("an argument is missing")
	}
	return w.take(strings.IndexAny(w.rest+" ", " \t"))
}

// text reads a word or a quoted string, in which a backslash escapes only that quote.
func (w *scanner) text() string {
	if w.rest == "" || w.rest[0] != '"' && w.rest[0] != '\'' {
		return w.bare()
	}
	mark := w.rest[:1]
	end := 1
	for ; end < len(w.rest) && w.rest[end] != mark[0]; end++ {
		if w.rest[end] == '\\' && end+1 < len(w.rest) {
			end++
		}
	}
	text := strings.ReplaceAll(w.rest[1:end], `\`+mark, mark)
	w.take(min(end+1, len(w.rest)))
	return text
}

// path reads up to a space that stands outside brackets and quotes.
func (w *scanner) path() string {
	end := 0
	depth := 0
	// mark is the quote that is open, or 0.
	mark := byte(0)
	for ; end < len(w.rest); end++ {
		isSpace := w.rest[end] == ' ' || w.rest[end] == '\t'
		if isSpace && depth <= 0 && mark == 0 {
			break
		}
		switch c := w.rest[end]; {
		case c == '\\' && end+1 < len(w.rest):
			end++
		case c == mark:
			mark = 0
		case mark != 0:
		case c == '"' || c == '\'':
			mark = c
		case c == '[':
			depth++
		case c == ']':
			depth--
		}
	}
	if end == 0 || depth != 0 || mark != 0 {
		w.fail("a path is missing, or its brackets or quotes do not match")
		return ""
	}
	path := w.take(end)
	if path[0] == '"' || path[0] == '\'' {
		path = path[1 : len(path)-1]
	}
	path = strings.TrimSuffix(path, "/")
	if strings.HasPrefix(path, "/") || strings.HasPrefix(path, "$") {
		return path
	}
	return w.context + path
}

// quote makes one argument for augtool, which no text can break out of.
func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
}

// translate turns one of Puppet's changes into a command of augtool.
func translate(change, context string) (string, error) {
	w := &scanner{rest: strings.TrimSpace(change), context: context}
	name := w.bare()
	var arguments []string
	switch name {
	case "rm", "remove", "clear", "touch":
		arguments = []string{w.path()}
	case "set", "clearm", "rename":
		arguments = []string{w.path(), w.text()}
	case "setm":
		arguments = []string{w.path(), w.text(), w.text()}
	case "mv", "move":
		arguments = []string{w.path(), w.path()}
	case "ins", "insert":
		arguments = []string{w.text(), w.text(), w.path()}
	case "defvar":
		arguments = []string{w.text(), w.path()}
	case "defnode":
		arguments = []string{w.text(), w.path(), w.text()}
	default:
		return "", errors.New("it does not start with set, setm, rm, clear, clearm, touch, ins, mv, rename, defvar or defnode")
	}
	line := []string{strings.Replace(name, "remove", "rm", 1)}
	for _, argument := range arguments {
		line = append(line, quote(argument))
	}
	return strings.Join(line, " "), w.err
}
