package json

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// longestInteger bounds the digits of an integer, since reading them takes quadratic time.
const longestInteger = 10_000

// parser reads JSON as Ruby does, which also takes comments, and backslashes that escape nothing.
type parser struct {
	*vm.Machine
	maxNesting                  int
	allowNaN, symbolize, freeze bool
	// makesObjects is set if the key "json_class" would name a class to make an instance of.
	makesObjects bool

	text string
	at   int
}

// readOptions reads the options of a call. Like Ruby, it ignores unknown keys.
func (p *parser) readOptions(options vm.Value) {
	if options == nil {
		return
	}
	for key, v := range p.ToHash(options).All(p.Machine) {
		switch name, _ := key.(vm.Symbol); name {
		case "max_nesting":
			p.maxNesting = nestingLimit(p.Machine, v)
		case "allow_nan":
			p.allowNaN = vm.Truthy(v)
		case "symbolize_names":
			p.symbolize = vm.Truthy(v)
		case "freeze":
			p.freeze = vm.Truthy(v)
		case "create_additions", "create_id", "object_class", "array_class", "decimal_class", "match_string":
			if vm.Truthy(v) {
				p.Refuse("the option %s of JSON.parse", name)
			}
		}
	}
}

func (p *parser) document(text string) vm.Value {
	p.SpendBytes(len(text))
	p.text = text
	v := p.value(0)
	p.skipSpace()
	if p.at < len(p.text) {
		p.fail()
	}
	return v
}

// fail raises the error with a position. Ruby quotes the rest of the text instead, but that may hold secrets.
func (p *parser) fail() {
	before := p.text[:p.at]
	column := len(before) - strings.LastIndexByte(before, '\n')
	p.Raise("JSON::ParserError", "unexpected token at line %d column %d", 1+strings.Count(before, "\n"), column)
}

func (p *parser) accept(token string) bool {
	found := strings.HasPrefix(p.text[p.at:], token)
	if found {
		p.at += len(token)
	}
	return found
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.fail()
	}
}

func (p *parser) skipSpace() {
	for p.at < len(p.text) {
		switch p.text[p.at] {
		case ' ', '\t', '\r', '\n':
			p.at++
		case '/':
			p.skipComment()
		default:
			return
		}
	}
}

func (p *parser) skipComment() {
	ending := "\n"
	if !p.accept("//") {
		p.expect("/*")
		ending = "*/"
	}
	length := strings.Index(p.text[p.at:], ending)
	if length < 0 {
		p.Refuse("JSON that ends within a comment")
	}
	p.at += length + len(ending)
}

func (p *parser) value(depth int) vm.Value {
	p.Spend(1)
	p.skipSpace()
	v := p.bareValue(depth)
	if p.freeze {
		p.Freeze(v)
	}
	return v
}

func (p *parser) bareValue(depth int) vm.Value {
	switch {
	case p.accept(`"`):
		return vm.NewString(p.quoted())
	case p.accept("{"):
		return p.object(depth + 1)
	case p.accept("["):
		return p.array(depth + 1)
	case p.accept("null"):
		return nil
	case p.accept("true"):
		return true
	case p.accept("false"):
		return false
	case p.allowNaN && p.accept("NaN"):
		return math.NaN()
	case p.allowNaN && p.accept("Infinity"):
		return math.Inf(1)
	case p.allowNaN && p.accept("-Infinity"):
		return math.Inf(-1)
	}
	return p.number()
}

// elements calls read for each element up to the closing bracket.
func (p *parser) elements(closing string, depth int, read func()) {
	checkDepth(p.Machine, depth, p.maxNesting)
	p.skipSpace()
	if p.accept(closing) {
		return
	}
	for more := true; more; more = p.accept(",") {
		p.skipSpace()
		read()
		p.skipSpace()
	}
	p.expect(closing)
}

func (p *parser) array(depth int) vm.Value {
	array := vm.NewArray()
	p.elements("]", depth, func() {
		p.CheckLength(len(array.Items) + 1)
		array.Items = append(array.Items, p.value(depth))
	})
	return array
}

func (p *parser) object(depth int) vm.Value {
	hash := vm.NewHash()
	p.elements("}", depth, func() {
		p.expect(`"`)
		key := p.key(p.quoted())
		p.skipSpace()
		p.expect(":")
		hash.Set(p.Machine, key, p.value(depth))
	})
	return hash
}

func (p *parser) key(name string) vm.Value {
	if p.makesObjects && name == "json_class" {
		p.Refuse("JSON that names a class")
	}
	if p.symbolize {
		return p.Send(vm.NewString(name), "to_sym")
	}
	return p.Freeze(vm.NewString(name))
}

func (p *parser) digits() {
	start := p.at
	for p.at < len(p.text) && '0' <= p.text[p.at] && p.text[p.at] <= '9' {
		p.at++
	}
	if p.at == start {
		p.fail()
	}
}

func (p *parser) number() vm.Value {
	start := p.at
	p.accept("-")
	if !p.accept("0") {
		p.digits()
	}
	wholeEnd := p.at
	if p.accept(".") {
		p.digits()
	}
	if p.accept("e") || p.accept("E") {
		if !p.accept("+") {
			p.accept("-")
		}
		p.digits()
	}
	text := p.text[start:p.at]
	if p.at > wholeEnd {
		// Out of range, the result is an infinity, as in Ruby.
		number, _ := strconv.ParseFloat(text, 64)
		return number
	}
	if small, err := strconv.Atoi(text); err == nil {
		return small
	}
	if len(text) > longestInteger {
		p.Refuse("an integer of more than %d digits in JSON", longestInteger)
	}
	number, _ := new(big.Int).SetString(text, 10)
	return number
}

// quoted reads a string whose opening quote has been read.
func (p *parser) quoted() string {
	var unescaped []byte
	start := p.at
	for {
		if p.at == len(p.text) || p.text[p.at] < ' ' {
			p.fail()
		}
		next := p.text[p.at]
		p.at++
		switch {
		case next == '"' && unescaped == nil:
			return p.text[start : p.at-1]
		case next == '"':
			return string(unescaped) + p.text[start:p.at-1]
		case next == '\\':
			unescaped = append(unescaped, p.text[start:p.at-1]...)
			unescaped = p.appendEscaped(unescaped)
			start = p.at
		}
	}
}

func (p *parser) appendEscaped(out []byte) []byte {
	const letters, meanings = "bfnrt", "\b\f\n\r\t"
	if p.at == len(p.text) || p.text[p.at] < ' ' {
		p.fail()
	}
	letter := p.text[p.at]
	p.at++
	if known := strings.IndexByte(letters, letter); known >= 0 {
		return append(out, meanings[known])
	}
	if letter != 'u' {
		return append(out, letter)
	}
	character := p.codeUnit()
	if !utf16.IsSurrogate(character) {
		return utf8.AppendRune(out, character)
	}
	var second rune
	if p.accept(`\u`) {
		second = p.codeUnit()
	}
	character = utf16.DecodeRune(character, second)
	if character == utf8.RuneError {
		p.Refuse("half of a surrogate pair in JSON")
	}
	return utf8.AppendRune(out, character)
}

func (p *parser) codeUnit() rune {
	const digits = 4
	if p.at+digits > len(p.text) {
		p.fail()
	}
	unit, err := strconv.ParseUint(p.text[p.at:p.at+digits], 16, 16)
	if err != nil {
		p.fail()
	}
	p.at += digits
	return rune(unit)
}
