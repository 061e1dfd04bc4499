package syntax

import (
	"math/big"
	"strconv"
	"strings"
)

// maxDigits bounds the time that converting a literal takes.
const maxDigits = 10_000

// digitValue returns the value of a digit, or 16 for a byte that is not a digit in any of Ruby's bases.
func digitValue(c byte) int {
	switch {
	case isDigit(c):
		return int(c - '0')
	case c >= 'a' && c <= 'f':
		return int(c-'a') + 10
	case c >= 'A' && c <= 'F':
		return int(c-'A') + 10
	}
	return 16
}

// number reads a number without its sign.
func (p *parser) number() Node {
	at := p.here()
	start := p.pos
	base, prefixed := p.numberBase()
	first := p.pos
	p.skipDigits(max(base, 10))
	isFloat := !prefixed && p.skipFraction()
	digits := strings.ReplaceAll(p.src[first:p.pos], "_", "")
	if suffix := p.name(); suffix == "r" || suffix == "i" || suffix == "ri" {
		p.pos += len(suffix)
		return p.unsupported(at, "rational and complex numbers")
	}
	if isFloat {
		// A float that is out of range is infinite, as in Ruby.
		f, _ := strconv.ParseFloat(digits, 64)
		return &Literal{At: at, Value: f}
	}
	if n, err := strconv.ParseInt(digits, base, 0); err == nil {
		return &Literal{At: at, Value: int(n)}
	}
	if len(digits) > maxDigits {
		p.failAt(at, "this number has more than %d digits, which is the limit", maxDigits)
	}
	n, ok := new(big.Int).SetString(digits, base)
	if !ok {
		p.invalid(at, "%s is not a number", p.src[start:p.pos]+p.name())
	}
	return &Literal{At: at, Value: n}
}

// numberBase consumes a prefix such as "0x". A leading zero, which means octal, is left as a digit.
func (p *parser) numberBase() (base int, prefixed bool) {
	if p.peek(0) != '0' {
		return 10, false
	}
	switch p.peek(1) {
	case 'x', 'X':
		base = 16
	case 'd', 'D':
		base = 10
	case 'o', 'O':
		base = 8
	case 'b', 'B':
		base = 2
	case '_', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
		return 8, true
	default:
		return 10, false
	}
	p.pos += 2
	return base, true
}

// skipDigits passes digits with single underscores between them.
func (p *parser) skipDigits(base int) {
	for digitValue(p.peek(0)) < base {
		p.pos++
		if p.peek(0) == '_' && digitValue(p.peek(1)) < base {
			p.pos++
		}
	}
}

// skipFraction passes a fraction and an exponent, and reports whether there was either.
func (p *parser) skipFraction() bool {
	start := p.pos
	if p.peek(0) == '.' && isDigit(p.peek(1)) {
		p.pos++
		p.skipDigits(10)
	}
	marker := len("e")
	if oneOf(p.peek(1), "+-") {
		marker = len("e+")
	}
	if oneOf(p.peek(0), "eE") && isDigit(p.peek(marker)) {
		p.pos += marker
		p.skipDigits(10)
	}
	return p.pos > start
}

// negated gives a number that was just read the minus sign that stood before it.
func negated(at At, number Node) Node {
	literal, ok := number.(*Literal)
	if !ok {
		return number
	}
	literal.At = at
	switch n := literal.Value.(type) {
	case int:
		literal.Value = -n
	case float64:
		literal.Value = -n
	case *big.Int:
		n.Neg(n)
		// The smallest int is the one whose magnitude does not fit.
		if n.IsInt64() && int64(int(n.Int64())) == n.Int64() {
			literal.Value = int(n.Int64())
		}
	}
	return literal
}
