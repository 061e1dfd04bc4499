package psych

import (
	"errors"
	"math/big"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/bunraku-project/bunraku/internal/ruby/rubyyaml"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

const (
	// longestNumber bounds the digits of an integer, since reading them takes quadratic time.
	longestNumber = 10_000
	// longestWord is the length of "false", the longest word with a meaning.
	longestWord = 5
)

func (l *loader) scalar(node *yaml.Node) vm.Value {
	text := node.Value
	switch tag := tagOf(node); tag {
	case "":
		if node.Style != 0 {
			return vm.NewString(text)
		}
	case "!!str", "!str", "!ruby/string":
		return vm.NewString(text)
	case "!!binary", "!binary":
		return l.Send(vm.NewString(text), "unpack1", vm.NewString("m"))
	case "!!float", "!float":
		return l.Send(l.Class("Kernel"), "Float", l.plain(text))
	case "!ruby/regexp":
		return l.regexp(text)
	case "!ruby/sym", "!ruby/symbol":
		return l.symbol(text)
	default:
		if strings.HasPrefix(tag, "!ruby/") || strings.HasPrefix(tag, "!str:") {
			l.Refuse("the YAML tag %s", tag)
		}
	}
	return l.plain(text)
}

// plain returns the value of a scalar that has no quotes.
func (l *loader) plain(text string) vm.Value {
	// Numbers, dates and symbols all start with a character up to ":" in ASCII, so a longer text that starts with a higher
	// character is a string.
	if len(text) > longestWord && text[0] > ':' {
		return vm.NewString(text)
	}
	if len(text) <= longestWord && strings.Contains(text, "\n") {
		l.Refuse("a short scalar in YAML that has line breaks and no quotes")
	}
	checkUsual(l.Machine, text)
	resolved, err := rubyyaml.Resolve(text)
	switch resolved := resolved.(type) {
	case value.Undef:
		return nil
	case value.Boolean:
		return bool(resolved)
	case value.Integer:
		return int(resolved)
	case value.Float:
		return float64(resolved)
	case value.String:
		return vm.NewString(text)
	case rubyyaml.Symbol:
		return l.symbol(symbolName(text))
	}
	if errors.Is(err, rubyyaml.ErrDate) {
		return l.date(text)
	}
	if len(text) > longestNumber {
		l.Refuse("an integer of more than %d digits in YAML", longestNumber)
	}
	digits := strings.NewReplacer("_", "", ",", "").Replace(text)
	number, _ := new(big.Int).SetString(digits, 0)
	return vm.Integer(number)
}

// checkUsual refuses the few scalars that Psych reads by accident, or fails on.
func checkUsual(m *vm.Machine, text string) {
	// With more digits before its first colon, a number in base 60 may not be exact as a float.
	const longestHours = 10
	unsigned := strings.TrimLeft(text, "+-")
	if unsigned == "" || unsigned[0] < '.' || unsigned[0] > '9' {
		return
	}
	digitless := strings.TrimRight(unsigned, "_,")
	hours, rest, hasColon := strings.Cut(unsigned, ":")
	lower := strings.ToLower(unsigned)
	isBarePrefix := (digitless == "0x" || digitless == "0b") && digitless != unsigned
	isBareExponent := strings.HasPrefix(lower, ".e+") || strings.HasPrefix(lower, ".e-")
	isBase60 := hasColon && strings.Trim(hours, "0123456789_") == "" && strings.Trim(rest, "0123456789_:.") == ""
	if isBarePrefix || isBareExponent || isBase60 && len(hours) > longestHours {
		m.Refuse("a scalar in YAML that is nearly a number")
	}
}

// symbolName takes the colon off a symbol, and any quotes.
func symbolName(text string) string {
	name := text[1:]
	if name[0] != '"' && name[0] != '\'' {
		return name
	}
	end := strings.LastIndexByte(name, name[0])
	if end == 0 {
		return name
	}
	return strings.TrimPrefix(name[1:end], ":")
}

func (l *loader) symbol(name string) vm.Value {
	l.permit("Symbol")
	if len(l.symbols) > 0 && !slices.Contains(l.symbols, name) {
		l.Raise("Psych::DisallowedClass", "Tried to load unspecified class: Symbol")
	}
	return vm.Symbol(name)
}

func (l *loader) date(text string) vm.Value {
	if strings.Contains(text, ":") {
		l.permit("Time")
		return l.Refuse("a time in YAML")
	}
	l.permit("Date")
	const firstGregorianYear = "1583"
	if text < firstGregorianYear {
		l.Refuse("a date before %s in YAML", firstGregorianYear)
	}
	day, err := time.Parse("2006-1-2", text)
	if err != nil {
		return vm.NewString(text)
	}
	return l.Send(l.Class("Date"), "new", day.Year(), int(day.Month()), day.Day())
}

func (l *loader) regexp(text string) vm.Value {
	l.permit("Regexp")
	literal := strings.TrimSuffix(text, "\n")
	end := strings.LastIndexByte(literal, '/')
	letters := literal[end+1:]
	if end < 1 || literal[0] != '/' || strings.Trim(letters, "mix") != "" {
		l.Refuse("a regular expression in YAML that is not written as /pattern/")
	}
	var flags rubyregexp.Flags
	for _, letter := range letters {
		flags |= rubyregexp.IgnoreCase << strings.IndexRune("ixm", letter)
	}
	return l.NewRegexp(literal[1:end], flags)
}
