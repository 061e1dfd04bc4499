package types

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Parse reads a type expression, such as "Array[Enum[a, b], 1]". It asks resolve,
// which may be nil, for each name that is not built in.
func Parse(text string, resolve func(name string) (value.Type, bool)) (value.Type, error) {
	p := parser{rest: text, resolve: resolve}
	v, err := p.value(0)
	p.skipSpace()
	if err == nil && p.rest != "" {
		err = p.unexpected()
	}
	t, ok := v.(value.Type)
	if err == nil && !ok {
		err = errors.New("it is a value")
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a valid type: %w", Quote(text), err)
	}
	return t, nil
}

// MustParse is Parse for the program's own constant expressions.
func MustParse(text string) value.Type {
	t, err := Parse(text, nil)
	if err != nil {
		panic(err)
	}
	return t
}

type parser struct {
	rest    string
	resolve func(name string) (value.Type, bool)
}

// skipSpace skips white space and comments.
func (p *parser) skipSpace() {
	for {
		p.rest = strings.TrimLeft(p.rest, " \t\r\n")
		if !strings.HasPrefix(p.rest, "#") {
			return
		}
		_, p.rest, _ = strings.Cut(p.rest, "\n")
	}
}

func (p *parser) accept(token string) (found bool) {
	p.skipSpace()
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

func (p *parser) unexpected() error {
	if p.rest == "" {
		return errors.New("it ends too early")
	}
	return fmt.Errorf("unexpected text at %s", Quote(p.rest))
}

func (p *parser) value(depth int) (value.Value, error) {
	switch {
	case depth > maxNesting:
		return nil, fmt.Errorf("it nests deeper than the limit of %d", maxNesting)
	case p.accept("["):
		return p.list("]", depth)
	case p.accept("{"):
		items, err := p.list("}", depth)
		hash := value.NewHash(len(items) / 2)
		for i := 0; i+1 < len(items); i += 2 {
			hash.Set(items[i], items[i+1])
		}
		return hash, err
	case p.accept("'"):
		return p.quoted('\'', `\'`, `\'`)
	case p.accept(`"`):
		return p.quoted('"', `\"'$ntrs`, "\\\"'$\n\t\r ")
	case p.accept("/"):
		source, err := p.quoted('/', "/", "/")
		if err != nil {
			return nil, err
		}
		return value.NewRegexp(string(source))
	}
	return p.word(depth)
}

// list reads values up to closing. In a hash the values alternate between keys and values.
func (p *parser) list(closing string, depth int) (value.Array, error) {
	items := value.Array{}
	for {
		afterKey := closing == "}" && len(items)%2 == 1
		separator := ","
		if afterKey {
			separator = "=>"
		}
		separated := len(items) == 0 || p.accept(separator)
		if !afterKey && p.accept(closing) {
			return items, nil
		}
		if !separated {
			return nil, p.unexpected()
		}
		item, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
}

// quoted reads up to the closing quote. After a backslash, a character of escapes stands for the one at the same position
// in meanings.
func (p *parser) quoted(quote byte, escapes, meanings string) (value.String, error) {
	var text []byte
	for i := 0; i < len(p.rest); i++ {
		c := p.rest[i]
		if c == quote {
			p.rest = p.rest[i+1:]
			return value.String(text), nil
		}
		if c == '\\' && i+1 < len(p.rest) {
			i++
			if at := strings.IndexByte(escapes, p.rest[i]); at >= 0 {
				c = meanings[at]
			} else {
				text = append(text, c)
				c = p.rest[i]
			}
		}
		text = append(text, c)
	}
	return "", fmt.Errorf("the closing %c is missing", quote)
}

func isWordCharacter(r rune) bool {
	isLetter := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
	isDigit := r >= '0' && r <= '9'
	return isLetter || isDigit || strings.ContainsRune(":_-+.", r)
}

// word reads a keyword, a type's name, a bare word or a number.
func (p *parser) word(depth int) (value.Value, error) {
	length := strings.IndexFunc(p.rest, func(r rune) bool { return !isWordCharacter(r) })
	if length < 0 {
		length = len(p.rest)
	}
	if length == 0 {
		return nil, p.unexpected()
	}
	word := p.rest[:length]
	p.rest = p.rest[length:]
	switch name := strings.TrimPrefix(word, "::"); {
	case word == "true", word == "false":
		return value.Boolean(word == "true"), nil
	case word == "default":
		return value.Default{}, nil
	case word == "undef":
		return value.Undef{}, nil
	case name != "" && name[0] >= 'A' && name[0] <= 'Z':
		return p.named(name, depth)
	case name != "" && (name[0] == '_' || name[0] >= 'a'):
		return value.String(word), nil
	}
	if n, err := strconv.ParseInt(word, 0, 64); err == nil {
		return value.Integer(n), nil
	}
	if f, err := strconv.ParseFloat(word, 64); err == nil {
		return value.Float(f), nil
	}
	return nil, fmt.Errorf("%s is not a number", word)
}

// named resolves a type's name, and reads its parameters if it has any.
func (p *parser) named(name string, depth int) (value.Value, error) {
	t, ok := Builtin(name)
	if !ok && p.resolve != nil {
		t, ok = p.resolve(name)
	}
	if !ok {
		return nil, fmt.Errorf("there is no type named %s", name)
	}
	if !p.accept("[") {
		return t, nil
	}
	args, err := p.list("]", depth)
	if err != nil {
		return nil, err
	}
	return Parameterize(t, args)
}
