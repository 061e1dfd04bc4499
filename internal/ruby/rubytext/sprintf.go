package rubytext

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// field is one %... of a format.
type field struct {
	flags string
	width int
	// precision is negative if it is not given.
	precision int
	verb      byte
	arg       value.Value
}

func (f *field) has(flag byte) bool { return strings.IndexByte(f.flags, flag) >= 0 }

type formatter struct {
	rest string
	args value.Array
	next int
	// positional is set once an argument has been chosen by number or by name.
	positional bool
}

// Sprintf is Kernel#sprintf. %<name>d and %{name} read a hash with string keys. Errors never repeat an argument.
func Sprintf(format string, args ...value.Value) (string, error) {
	p := formatter{rest: format, args: args}
	var out strings.Builder
	for {
		text, spec, found := strings.Cut(p.rest, "%")
		out.WriteString(text)
		if !found {
			return out.String(), nil
		}
		p.rest = spec
		f, err := p.field()
		if err == nil {
			text, err = f.format()
		}
		if err == nil && out.Len()+len(text) > maxResult {
			err = errTooWide
		}
		if err != nil {
			return "", fmt.Errorf("cannot fill in '%%%s' of the format: %w", strings.TrimSuffix(spec, p.rest), err)
		}
		out.WriteString(text)
	}
}

// field reads the flags, width, precision and verb that follow a percent sign.
func (p *formatter) field() (*field, error) {
	f := &field{precision: -1}
	for start := p.rest; p.rest != ""; {
		var err error
		c := p.rest[0]
		whole := p.rest
		p.rest = p.rest[1:]
		switch {
		case strings.IndexByte(" #+-0", c) >= 0:
			f.flags += string(c)
		case isDigit(c), c == '*':
			p.rest = whole
			err = p.widthOrPosition(f)
		case c == '.':
			f.precision, err = p.count()
		case c == '<':
			f.arg, err = p.named(">")
		case c == '{':
			f.verb = 's'
			f.arg, err = p.named("}")
			return f, err
		case c == '%' && whole == start:
			return &field{precision: -1, verb: 's', arg: value.String("%")}, nil
		case c == '\n' && whole == start:
			return &field{precision: -1, verb: 's', arg: value.String("%\n")}, nil
		default:
			f.verb = c
			if f.arg == nil {
				f.arg, err = p.argument(0)
			}
			return f, err
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, errors.New("it is not complete; write %% for a percent sign")
}

func (p *formatter) widthOrPosition(f *field) (err error) {
	if position, ok := p.position(); ok {
		f.arg, err = p.argument(position)
		return err
	}
	f.width, err = p.count()
	if f.width < 0 {
		f.flags += "-"
		f.width = -f.width
	}
	return err
}

// position reads "2$".
func (p *formatter) position() (int, bool) {
	n, rest, _ := leadingNumber(p.rest)
	if n == 0 || !strings.HasPrefix(rest, "$") {
		return 0, false
	}
	p.rest = rest[1:]
	return n, true
}

// count reads a width or a precision: digits, or a star for an argument.
func (p *formatter) count() (n int, err error) {
	rest, starred := strings.CutPrefix(p.rest, "*")
	p.rest = rest
	if starred {
		position, _ := p.position()
		arg, err := p.argument(position)
		if err != nil {
			return 0, err
		}
		count, ok := arg.(value.Integer)
		if !ok {
			return 0, errors.New("the argument for * must be an integer")
		}
		n = int(max(min(count, math.MaxInt32), -math.MaxInt32))
	} else {
		n, p.rest, _ = leadingNumber(p.rest)
	}
	if max(n, -n) > maxWidth {
		return 0, errTooWide
	}
	return n, nil
}

// argument returns the argument at a position, counting from 1. Position 0 means the next argument in order.
func (p *formatter) argument(position int) (value.Value, error) {
	if position == 0 {
		p.next++
		position = p.next
	} else {
		p.positional = true
	}
	switch {
	case p.positional && p.next > 0:
		return nil, errors.New("arguments are taken both in order and by number or name")
	case position > len(p.args):
		return nil, errors.New("there are too few arguments")
	}
	return p.args[position-1], nil
}

func (p *formatter) named(closing string) (value.Value, error) {
	name, rest, closed := strings.Cut(p.rest, closing)
	p.rest = rest
	arg, err := p.argument(1)
	hash, ok := arg.(*value.Hash)
	if err != nil || !closed || !ok || len(p.args) != 1 {
		return nil, errors.New("a name must be closed, and needs one hash as the only argument")
	}
	if v, ok := hash.Lookup(name); ok {
		return v, nil
	}
	return nil, errors.New("the hash has no such key")
}

func (f *field) format() (string, error) {
	switch f.verb {
	case 's':
		return f.text(ToS(f.arg)), nil
	case 'p':
		return f.text(Inspect(f.arg)), nil
	case 'c':
		f.precision = -1
		code, err := toFloat(f.arg)
		isNumber := err == nil && f.arg.TypeName() != "String"
		if isNumber && code >= 0 && code <= utf8.MaxRune {
			return f.text(string(rune(code))), nil
		}
		if text, ok := f.arg.(value.String); ok && utf8.RuneCountInString(string(text)) == 1 {
			return f.text(string(text)), nil
		}
		return "", errors.New("the argument is not a character or the code of one")
	case 'd', 'i', 'u', 'x', 'X', 'o', 'b', 'B':
		n, err := toInteger(f.arg)
		if err != nil {
			return "", fmt.Errorf("the argument is of type %s, and %w", f.arg.TypeName(), err)
		}
		return f.integer(n), nil
	case 'f', 'e', 'E', 'g', 'G', 'a', 'A':
		x, err := toFloat(f.arg)
		if err != nil {
			return "", fmt.Errorf("the argument is of type %s, and %w", f.arg.TypeName(), err)
		}
		return f.float(x), nil
	}
	return "", errors.New("there is no such conversion")
}

func (f *field) text(text string) string {
	count := 0
	for i := range text {
		if count == f.precision {
			return f.pad(text[:i])
		}
		count++
	}
	return f.pad(text)
}

func (f *field) pad(text string) string {
	if f.has('-') {
		return text + strings.Repeat(" ", max(f.width-utf8.RuneCountInString(text), 0))
	}
	return padLeft(text, f.width, " ")
}

func toInteger(v value.Value) (*big.Int, error) {
	switch v := v.(type) {
	case value.Integer:
		return big.NewInt(int64(v)), nil
	case value.String:
		n, err := ParseInteger(string(v), 0)
		return big.NewInt(n), err
	case value.Float:
		if x := float64(v); !math.IsInf(x, 0) && !math.IsNaN(x) {
			n, _ := big.NewFloat(x).Int(nil)
			return n, nil
		}
	}
	return nil, errNotInteger
}

func toFloat(v value.Value) (float64, error) {
	switch v := v.(type) {
	case value.Integer:
		return float64(v), nil
	case value.Float:
		return float64(v), nil
	case value.String:
		return ParseFloat(string(v))
	}
	return 0, errNotNumber
}

func (f *field) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case f.has('+'):
		return "+"
	case f.has(' '):
		return " "
	}
	return ""
}

// number lays out digits behind a prefix, filling the width with filler if the 0 flag asks.
func (f *field) number(prefix, digits, filler string) string {
	if f.has('0') && !f.has('-') {
		digits = padLeft(digits, f.width-len(prefix), filler)
	}
	// A verb in upper case, such as X or E, asks for upper-case output.
	if f.verb < 'a' {
		prefix = strings.ToUpper(prefix)
		digits = strings.ToUpper(digits)
	}
	return f.pad(prefix + digits)
}

func (f *field) integer(n *big.Int) string {
	base, marker := 10, ""
	switch lowerLetter(f.verb) {
	case 'x':
		base, marker = 16, "0x"
	case 'o':
		base, marker = 8, "0"
	case 'b':
		base, marker = 2, "0b"
	}
	sign := f.sign(n.Sign() < 0)
	dots := ""
	filler := "0"
	digits := new(big.Int).Abs(n).Text(base)
	alwaysShowsSign := f.has('+') || f.has(' ')
	if n.Sign() < 0 && base != 10 && !alwaysShowsSign {
		// Two's complement, in which dots stand for the endless leading digits.
		sign = ""
		dots = ".."
		filler = strconv.FormatInt(int64(base-1), base)
		length := big.NewInt(int64(len(digits) + 1))
		complement := new(big.Int).Exp(big.NewInt(int64(base)), length, nil)
		complement.Add(complement, n)
		digits = filler + strings.TrimLeft(complement.Text(base), filler)
	}
	if f.precision >= 0 {
		f.flags = strings.ReplaceAll(f.flags, "0", "")
		digits = padLeft(strings.TrimPrefix(digits, "0"), f.precision-len(dots), filler)
	}
	if !f.has('#') || n.Sign() == 0 || base == 8 && (dots != "" || digits[0] == '0') {
		marker = ""
	}
	return f.number(sign+marker+dots, digits, filler)
}

func (f *field) float(x float64) string {
	sign := f.sign(math.Signbit(x) && !math.IsNaN(x))
	size := math.Abs(x)
	verb := lowerLetter(f.verb)
	switch {
	case math.IsNaN(x):
		return f.pad(sign + "NaN")
	case math.IsInf(x, 0):
		return f.pad(sign + "Inf")
	case verb == 'a':
		digits, exponent, _ := strings.Cut(strconv.FormatFloat(size, 'x', max(f.precision, -1), 64), "p")
		if f.has('#') && !strings.Contains(digits, ".") {
			digits += "."
		}
		// Go writes the exponent with at least two digits, and Ruby with as few as it can.
		exponent = exponent[:1] + strings.TrimPrefix(exponent[1:], "0")
		return f.number(sign+"0x", digits[len("0x"):]+"p"+exponent, "0")
	case f.precision < 0:
		f.precision = 6
	}
	if n, ok := f.arg.(value.Integer); ok && verb == 'f' {
		digits := new(big.Float).SetInt64(int64(n)).Text('f', f.precision)
		return f.number(sign, strings.TrimPrefix(digits, "-"), "0")
	}
	format := "%"
	if f.has('#') {
		format += "#"
	}
	digits := fmt.Sprintf(format+".*"+string(verb), f.precision, f.breakTie(size))
	return f.number(sign, digits, "0")
}

// breakTie rounds to the even digit a number that is written as a tie, such as 2.675 to
// two places. Ruby does so although the nearest double lies a little to one side.
func (f *field) breakTie(x float64) float64 {
	mantissa, power, _ := strings.Cut(strconv.FormatFloat(x, 'e', -1, 64), "e")
	digits := strings.Replace(mantissa, ".", "", 1)
	exponent, _ := strconv.Atoi(power)
	// kept is the number of significant digits that the verb prints.
	kept := map[byte]int{'f': exponent + 1 + f.precision, 'e': 1 + f.precision, 'g': max(f.precision, 1)}[lowerLetter(f.verb)]
	const maxDigits = 14
	if kept < 1 || kept > maxDigits || len(digits) != kept+1 || digits[kept] != '5' {
		return x
	}
	n, _ := strconv.ParseInt(digits[:kept], 10, 64)
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%de%d", n+n%2, exponent+1-kept), 64)
	return rounded
}

// NumberFormat is one conversion of sprintf, for a caller that reads the format itself.
type NumberFormat struct {
	Flags string
	Width int
	// Precision is negative if it is not given.
	Precision int
	Verb      byte
}

func (n NumberFormat) field() *field {
	return &field{flags: n.Flags, width: n.Width, precision: n.Precision, verb: n.Verb}
}

// Integer formats a number for one of the verbs d, i, u, x, X, o, b and B.
func (n NumberFormat) Integer(number *big.Int) string { return n.field().integer(number) }

// Float formats a number for one of the verbs f, e, E, g, G, a and A.
func (n NumberFormat) Float(number float64) string { return n.field().float(number) }

// WholeFloat formats an integer for the verb f, which keeps all its digits.
func (n NumberFormat) WholeFloat(number *big.Int) string {
	f := n.field()
	if f.precision < 0 {
		f.precision = 6
	}
	digits := new(big.Int).Abs(number).String()
	if f.precision > 0 {
		digits += "." + strings.Repeat("0", f.precision)
	}
	return f.number(f.sign(number.Sign() < 0), digits, "0")
}
