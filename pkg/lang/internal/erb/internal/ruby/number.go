package ruby

import (
	"math"
	"math/big"
	"strings"

	"github.com/bunraku-project/bunraku/internal/rubytext"
)

func (c *call) numberMethod() object {
	n := c.self
	switch c.name {
	case "+", "-", "*", "/", "%", "**":
		return c.arithmetic(c.name, n, c.arg(0))
	case "modulo":
		return c.arithmetic("%", n, c.arg(0))
	case "fdiv":
		return c.arithmetic("/", c.toFloat(n), c.arg(0))
	case "div", "divmod":
		if c.equal(c.arg(0), 0) {
			c.raise("ZeroDivisionError", "a number cannot be divided by 0")
		}
		if c.name == "div" {
			return c.send(c.arithmetic("/", n, c.arg(0)), "floor", nil, nil)
		}
		rest := c.arithmetic("%", n, c.arg(0))
		return c.array(c.send(c.arithmetic("/", c.arithmetic("-", n, rest), c.arg(0)), "round", nil, nil), rest)
	case "-@":
		return c.arithmetic("*", n, -1)
	case "+@":
		return n
	case "abs", "magnitude":
		if f, ok := n.(float64); ok {
			return math.Abs(f)
		}
		return c.integer(new(big.Int).Abs(toBig(n)))
	case "to_f":
		return c.toFloat(n)
	case "zero?":
		return c.toFloat(n) == 0
	case "nonzero?":
		if c.toFloat(n) == 0 {
			return nil
		}
		return n
	case "positive?":
		return c.toFloat(n) > 0
	case "negative?":
		return c.toFloat(n) < 0
	case "integer?":
		return !is[float64](n)
	case "finite?":
		return !is[float64](n) || !isNaN(n) && !math.IsInf(c.toFloat(n), 0)
	case "infinite?":
		if is[float64](n) && math.IsInf(c.toFloat(n), 0) {
			return c.order(n, 0)
		}
		return nil
	case "to_i", "to_int":
		return c.rounded("truncate", 0)
	case "round", "floor", "ceil", "truncate":
		return c.rounded(c.name, c.intOr(0, 0))
	case "step":
		if c.keywords {
			return missing
		}
		if !c.hasBlock() {
			return c.enumerator()
		}
		var step object = 1
		if c.has(1) {
			step = c.arg(1)
		}
		c.countFrom(n, c.optional(0), step, false)
		return n
	}
	if !is[float64](n) {
		return c.integerMethod(toBig(n))
	}
	if c.name == "nan?" {
		return isNaN(n)
	}
	return missing
}

func (c *call) integerMethod(n *big.Int) object {
	switch c.name {
	case "&", "|", "^", "<<", ">>":
		if is[float64](c.arg(0)) {
			return missing
		}
		return c.arithmetic(c.name, c.self, c.arg(0))
	case "pow":
		return c.arithmetic("**", c.self, c.arg(0))
	case "~":
		return c.integer(new(big.Int).Not(n))
	case "[]":
		return int(n.Bit(c.count(0)))
	case "to_s":
		c.spend(n.BitLen())
		return c.str(n.Text(c.base(0)))
	case "chr":
		if code := c.toInt(c.self); code < 0 || code > math.MaxUint8 {
			c.raise("RangeError", "%d is not a byte", code)
		}
		return c.binary(string([]byte{byte(n.Int64())}))
	case "ord":
		return c.self
	case "size":
		if n.BitLen() < 64 {
			return 8
		}
	case "even?", "odd?":
		return (n.Bit(0) == 0) == (c.name == "even?")
	case "succ", "next":
		return c.arithmetic("+", c.self, 1)
	case "pred":
		return c.arithmetic("-", c.self, 1)
	case "bit_length":
		if n.Sign() < 0 {
			return new(big.Int).Not(n).BitLen()
		}
		return n.BitLen()
	case "gcd":
		return c.integer(new(big.Int).GCD(nil, nil, n, toBig(c.int(0))))
	case "remainder":
		if divisor, ok := c.arg(0).(int); ok && divisor != 0 {
			return c.integer(new(big.Int).Rem(n, toBig(divisor)))
		}
	case "times", "upto", "downto":
		if !c.hasBlock() {
			return c.enumerator()
		}
		if c.name == "times" {
			c.countFrom(0, c.self, 1, true)
			return c.self
		}
		step := 1
		if c.order(c.self, c.arg(0)); c.name == "downto" {
			step = -1
		}
		c.countFrom(c.self, c.arg(0), step, false)
		return c.self
	}
	return missing
}

func (c *call) base(i int) int {
	base := c.intOr(i, 10)
	if base < 2 || base > 36 {
		c.refuse("%s in base %d", c.title(), base)
	}
	return base
}

// rounded is round, floor, ceil and truncate.
func (c *call) rounded(how string, digits int) object {
	if how == "truncate" {
		if how = "floor"; c.toFloat(c.self) < 0 {
			how = "ceil"
		}
	}
	n := c.self
	if f, ok := n.(float64); ok {
		if digits > 0 {
			return c.roundFloat(f, how, digits)
		}
		switch {
		case how == "floor":
			f = math.Floor(f)
		case how == "ceil":
			f = math.Ceil(f)
		case digits == 0:
			f = math.Round(f)
		}
		n = c.truncate(f)
	}
	if digits >= 0 {
		return n
	}
	unit := c.arithmetic("**", 10, -digits)
	rest := c.arithmetic("%", n, unit)
	below, half := c.arithmetic("-", n, rest), c.order(c.arithmetic("*", rest, 2), unit)
	if how == "ceil" && rest != 0 || how == "round" && (half > 0 || half == 0 && c.order(n, 0) > 0) {
		return c.arithmetic("+", below, unit)
	}
	return below
}

// roundFloat scales, rounds, and corrects for the error of the scaling.
func (c *call) roundFloat(f float64, how string, digits int) float64 {
	_, exponent := math.Frexp(f)
	if f == 0 || math.IsInf(f, 0) || math.IsNaN(f) || exponent > 0 && digits >= 17-exponent/4 {
		return f
	}
	if digits > 14 {
		c.refuse("rounding to more than 14 digits")
	}
	scale := math.Pow10(digits)
	switch how {
	case "floor":
		n := math.Floor(f * scale)
		if (n+1)/scale <= f {
			n++
		}
		return n / scale
	case "ceil":
		return -c.roundFloat(-f, "floor", digits)
	}
	n := math.Round(math.Abs(f) * scale)
	if (n+0.5)/scale <= math.Abs(f) {
		n++
	}
	return math.Copysign(n/scale, f)
}

// sum adds floats with compensation for rounding, as Ruby does.
func (c *call) sum(items []object) object {
	total := object(0)
	if c.has(0) {
		total = c.arg(0)
	}
	lost, block := 0.0, c.optionalBlock()
	for _, item := range items {
		item = c.through(block, item)
		next := c.send(total, "+", []object{item}, nil)
		if f, ok := next.(float64); ok && !math.IsInf(f, 0) {
			large, small := c.toFloat(total), c.toFloat(item)
			if math.Abs(large) < math.Abs(small) {
				large, small = small, large
			}
			lost += large - f + small
		}
		total = next
	}
	if f, ok := total.(float64); ok {
		return f + lost
	}
	return total
}

// scanInteger reads the integer that starts text. In base 0 a prefix decides.
func (in *interp) scanInteger(text string, base int) (n object, rest string, found bool) {
	rest = strings.TrimLeft(text, rubytext.Space)
	var digits []byte
	if rest != "" && (rest[0] == '-' || rest[0] == '+') {
		digits, rest = append(digits, rest[0]), rest[1:]
	}
	if len(rest) > 2 && rest[0] == '0' {
		if i := strings.IndexByte("bodx", rest[1]|0x20); i >= 0 && (base == 0 || base == [...]int{2, 8, 10, 16}[i]) {
			base, rest = [...]int{2, 8, 10, 16}[i], rest[2:]
		}
	}
	if base == 0 {
		if base = 10; strings.HasPrefix(rest, "0") {
			base = 8
		}
	}
	isDigit := func(i int) bool {
		const all = "0123456789abcdefghijklmnopqrstuvwxyz"
		return i < len(rest) && rest[i] >= '0' && strings.IndexByte(all[:base], rest[i]|0x20) >= 0
	}
	for ; isDigit(0) || found && isDigit(1) && rest[0] == '_'; rest, found = rest[1:], true {
		if rest[0] != '_' {
			digits = append(digits, rest[0])
		}
		in.checkBits(float64(len(digits)))
	}
	if whole, ok := new(big.Int).SetString(string(digits), base); ok {
		return in.integer(whole), rest, true
	}
	return 0, text, false
}

// strictNumber is Integer() and Float().
func (c *call) strictNumber() object {
	v := c.arg(0)
	s, isText := v.(*str)
	switch {
	case is[opaque](v):
		return c.refuse("%s of %s", c.name, describe(v))
	case isNumber(v) || is[*instant](v):
		return c.send(v, "to_"+strings.ToLower(c.name[:1]), nil, nil)
	case !isText:
		return c.raise("TypeError", "%s() cannot convert %s", c.name, describe(v))
	case c.name == "Float":
		if f, err := rubytext.ParseFloat(s.text); err == nil {
			return f
		}
	default:
		base := 0
		if c.has(1) {
			base = c.base(1)
		}
		if n, rest, found := c.scanInteger(s.text, base); found && strings.Trim(rest, rubytext.Space) == "" {
			return n
		}
	}
	return c.raise("ArgumentError", "%s() is given text that is no such number", c.name)
}
