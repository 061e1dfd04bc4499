package text

import (
	"math/big"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/core/numbers"
	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func formatFunctions() vm.Methods {
	return vm.Methods{
		"sprintf format": vm.Func(0, vm.Many, func(c vm.Call) vm.Value {
			if len(c.Args) == 0 {
				c.Raise("ArgumentError", "too few arguments")
			}
			return sprintf(c, c.ToString(c.Args[0]), c.Args[1:])
		}),
		"printf": vm.Func(0, vm.Many, func(c vm.Call) vm.Value {
			if len(c.Args) == 0 {
				return nil
			}
			output := c.Args[0]
			args := c.Args[1:]
			format, isFormat := output.(*vm.String)
			switch {
			case isFormat:
				c.Print(sprintf(c, format, args).Text())
			case len(args) == 0:
				c.Raise("ArgumentError", "too few arguments")
			default:
				text := sprintf(c, c.ToString(args[0]), args[1:])
				c.Send(output, "write", text)
			}
			return nil
		}),
	}
}

func formatOperator(c vm.Call, s *vm.String) vm.Value {
	if list := c.TryArray(c.Args[0]); list != nil {
		return sprintf(c, s, list.Items)
	}
	return sprintf(c, s, c.Args)
}

// argumentStyle is how a format picks its arguments. It must keep to one style.
type argumentStyle string

const (
	inOrder  argumentStyle = "unnumbered"
	byNumber argumentStyle = "numbered"
	byName   argumentStyle = "named"
)

// formatter fills in one format.
type formatter struct {
	c      vm.Call
	rest   string
	args   []vm.Value
	next   int
	style  argumentStyle
	result *vm.String
}

// field is one conversion of a format, from its percent sign to its verb.
type field struct {
	rubytext.NumberFormat
	argument                            vm.Value
	hasArgument, hasWidth, hasPrecision bool
}

func sprintf(c vm.Call, format *vm.String, args []vm.Value) *vm.String {
	f := formatter{c: c, rest: read(c, format), args: args, result: withEncodingOf(format, "")}
	for {
		plain, rest, found := strings.Cut(f.rest, "%")
		appendPart(c, f.result, plain, format.Encoding)
		if !found {
			return f.result
		}
		c.Spend(stepsPerMatch)
		if after, isPercent := strings.CutPrefix(rest, "%"); isPercent {
			f.result.Append("%")
			f.rest = after
			continue
		}
		f.rest = rest
		spec := f.readField()
		concat(c, f.result, f.convert(spec))
	}
}

func (f *formatter) fail(format string, args ...any) { f.c.Raise("ArgumentError", format, args...) }

func (f *formatter) readField() *field {
	spec := &field{NumberFormat: rubytext.NumberFormat{Precision: -1}}
	if f.rest == "" {
		f.fail("incomplete format specifier; use %%%% (double %%) instead")
	}
	for spec.Verb == 0 {
		if f.rest == "" || f.rest[0] == '\n' || f.rest[0] == 0 {
			f.c.Refuse("a format in which a conversion breaks off")
		}
		f.readPart(spec)
	}
	return spec
}

// readPart reads a flag, a width, a precision, the choice of an argument, or the verb.
func (f *formatter) readPart(spec *field) {
	first := f.rest[0]
	if position, found := f.readPosition(); found {
		f.choose(spec, f.numbered(position))
		return
	}
	if first == '*' || isDigit(first) && first != '0' {
		if spec.hasWidth || spec.hasPrecision {
			f.fail("width given twice, or after precision")
		}
		spec.Width = f.readCount()
		spec.hasWidth = true
		if spec.Width < 0 {
			spec.Flags += "-"
			spec.Width = -spec.Width
		}
		return
	}
	f.rest = f.rest[1:]
	switch first {
	case ' ', '#', '+', '-', '0':
		if spec.hasWidth || spec.hasPrecision {
			f.fail("flag after width or precision")
		}
		if strings.IndexByte(spec.Flags, first) < 0 {
			spec.Flags += string(first)
		}
	case '.':
		if spec.hasPrecision {
			f.fail("precision given twice")
		}
		spec.Precision = f.readCount()
		spec.hasPrecision = true
	case '<':
		f.choose(spec, f.named("<", ">"))
	case '{':
		f.choose(spec, f.named("{", "}"))
		spec.Verb = 's'
	default:
		spec.Verb = first
	}
}

func (f *formatter) choose(spec *field, argument vm.Value) {
	if spec.hasArgument {
		f.fail("value given twice")
	}
	spec.argument = argument
	spec.hasArgument = true
}

// cutNumber reads the digits that start a text. A number that is too large comes back as the largest int.
func cutNumber(text string) (n int, rest string) {
	rest = strings.TrimLeft(text, "0123456789")
	n, _ = strconv.Atoi(text[:len(text)-len(rest)])
	return n, rest
}

// readPosition reads the number of an argument, as in "2$".
func (f *formatter) readPosition() (position int, found bool) {
	if f.rest == "" || !isDigit(f.rest[0]) || f.rest[0] == '0' {
		return 0, false
	}
	position, rest := cutNumber(f.rest)
	if rest, found = strings.CutPrefix(rest, "$"); found {
		f.rest = rest
	}
	return position, found
}

// readCount reads a width or a precision: digits, or a star that stands for an argument.
func (f *formatter) readCount() (count int) {
	rest, isStar := strings.CutPrefix(f.rest, "*")
	f.rest = rest
	if !isStar {
		count, f.rest = cutNumber(rest)
	} else if position, found := f.readPosition(); found {
		count = f.c.ToInt(f.numbered(position))
	} else {
		count = f.c.ToInt(f.nextArgument())
	}
	const maxCount = 1 << 20
	if count > maxCount || count < -maxCount {
		f.c.Refuse("a width or a precision of more than %d", maxCount)
	}
	f.c.SpendBytes(max(count, -count))
	return count
}

func (f *formatter) keepTo(style argumentStyle) {
	if f.style != "" && f.style != style {
		f.fail("%s mixed with %s", style, f.style)
	}
	f.style = style
}

func (f *formatter) argumentAt(position int) vm.Value {
	if position > len(f.args) {
		f.fail("too few arguments")
	}
	return f.args[position-1]
}

func (f *formatter) nextArgument() vm.Value {
	f.keepTo(inOrder)
	f.next++
	return f.argumentAt(f.next)
}

func (f *formatter) numbered(position int) vm.Value {
	f.keepTo(byNumber)
	return f.argumentAt(position)
}

func (f *formatter) named(opening, closing string) vm.Value {
	name, rest, closed := strings.Cut(f.rest, closing)
	if !closed {
		f.fail("malformed name - unmatched parenthesis")
	}
	f.rest = rest
	f.keepTo(byName)
	var table *vm.Hash
	if len(f.args) == 1 {
		table = f.c.TryHash(f.args[0])
	}
	if table == nil {
		f.fail("one hash required")
	}
	key := vm.Symbol(name)
	v, found := table.Get(f.c.Machine, key)
	if !found {
		v = f.c.Send(table, "default", key)
	}
	if !found && v == nil {
		missing := f.c.NewException("KeyError", "key"+opening+name+closing+" not found")
		vm.SetDetail(missing, "key", key)
		vm.SetDetail(missing, "receiver", table)
		f.c.RaiseException(missing)
	}
	return v
}

func (f *formatter) convert(spec *field) *vm.String {
	if spec.Verb == '%' {
		f.c.Refuse("options for a percent sign in a format")
	}
	if strings.IndexByte("spcdiuxXobBfeEgGaA", spec.Verb) < 0 {
		f.fail("malformed format string - %%%c", spec.Verb)
	}
	c := f.c
	argument := spec.argument
	if !spec.hasArgument {
		argument = f.nextArgument()
	}
	switch spec.Verb {
	case 's':
		return f.fit(spec, c.Stringify(argument))
	case 'p':
		return f.fit(spec, c.Stringify(c.Send(argument, "inspect")))
	case 'c':
		spec.Precision = -1
		return f.fit(spec, f.character(argument))
	case 'f', 'e', 'E', 'g', 'G', 'a', 'A':
		return withEncodingOf(f.result, f.float(spec, argument))
	}
	n := numbers.Big(numbers.ConvertToInteger(c.Machine, argument))
	c.Spend(n.BitLen() / 4)
	// The zero that marks an octal number is written even where no digit is.
	if spec.Verb == 'o' && spec.Precision == 0 && strings.Contains(spec.Flags, "#") {
		spec.Precision = 1
	}
	return withEncodingOf(f.result, spec.Integer(n))
}

func (f *formatter) float(spec *field, argument vm.Value) string {
	switch argument.(type) {
	case int, *big.Int:
		if spec.Verb == 'f' {
			n := numbers.Big(argument)
			f.c.Spend(n.BitLen() / 4)
			return spec.WholeFloat(n)
		}
	}
	return spec.Float(numbers.ToFloat(f.c.Machine, argument))
}

func (f *formatter) character(argument vm.Value) *vm.String {
	if text := f.c.TryString(argument); text != nil {
		if length(f.c, text) != 1 {
			f.fail("%%c requires a character")
		}
		mustBeValid(f.c, text)
		if text.Encoding != f.result.Encoding && !text.IsASCII() {
			f.c.Refuse("%%c with a character of another encoding")
		}
		return text
	}
	code := f.c.ToInt(argument)
	var character *vm.String
	failure := f.c.Rescue("RangeError", func() { character = numbers.Character(f.c.Machine, code, f.result.Encoding) })
	if failure != nil {
		f.c.Refuse("%%c with a number that is no character")
	}
	return character
}

// fit cuts a text to the precision, and pads it to the width.
func (f *formatter) fit(spec *field, s *vm.String) *vm.String {
	if spec.Precision >= 0 {
		s = s.Slice(0, advance(f.c, s, 0, spec.Precision))
	}
	if spec.Width == 0 {
		return s
	}
	spaces := strings.Repeat(" ", max(spec.Width-length(f.c, s), 0))
	if strings.Contains(spec.Flags, "-") {
		return withEncodingOf(s, s.Text()+spaces)
	}
	return withEncodingOf(s, spaces+s.Text())
}
