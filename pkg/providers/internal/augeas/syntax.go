package augeas

import (
	"errors"
	"fmt"
	"strings"
)

// words reads the arguments of one line of changes or onlyif.
type words struct {
	rest string
	// context goes before a relative path.
	context string
	err     error
}

func (w *words) fail(format string, args ...any) {
	if w.err == nil {
		w.err = fmt.Errorf(format, args...)
	}
}

func (w *words) take(length int) string {
	word := w.rest[:length]
	w.rest = strings.TrimLeft(w.rest[length:], " \t")
	return word
}

// bare reads up to the next space.
func (w *words) bare() string {
	if w.rest == "" {
		w.fail("an argument is missing")
	}
	return w.take(strings.IndexAny(w.rest+" ", " \t"))
}

// text reads a word or a quoted string, in which a backslash escapes only that quote.
func (w *words) text() string {
	if w.rest == "" || w.rest[0] != '"' && w.rest[0] != '\'' {
		return w.bare()
	}
	mark, end := w.rest[:1], 1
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
func (w *words) path() string {
	end, depth, mark := 0, 0, byte(0)
	for ; end < len(w.rest) && (depth > 0 || mark != 0 || w.rest[end] != ' ' && w.rest[end] != '\t'); end++ {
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
	if path = strings.TrimSuffix(path, "/"); strings.HasPrefix(path, "/") || strings.HasPrefix(path, "$") {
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
	w := &words{rest: strings.TrimSpace(change), context: context}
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
