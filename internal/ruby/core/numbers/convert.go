package numbers

import (
	"math/big"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func conversionFunctions() vm.Methods {
	return vm.Methods{
		"Integer": conversion(2, func(c vm.Call) vm.Value {
			if c.Arg(1) == nil || c.Args[1] == 0 {
				return ConvertToInteger(c.Machine, c.Args[0])
			}
			base, ok := c.Args[1].(int)
			if !ok || base < 0 {
				c.Refuse("this base for Integer()")
			}
			text := c.TryString(c.Args[0])
			if text == nil {
				c.Raise("ArgumentError", "base specified for non string value")
			}
			return parseInteger(c.Machine, text, base)
		}),
		"Float": conversion(1, func(c vm.Call) vm.Value { return ToFloat(c.Machine, c.Args[0]) }),
	}
}

// conversion adds the option exception: false to a function.
func conversion(most int, convert func(c vm.Call) vm.Value) vm.Builtin {
	return vm.Func(1, most+1, func(c vm.Call) (result vm.Value) {
		raises, isGiven := c.Options("exception")["exception"]
		c.CheckArity(len(c.Args), 1, most)
		if !isGiven || raises == true {
			return convert(c)
		}
		base, _ := c.Arg(1).(int)
		if raises != false || base == 1 || base > 36 {
			c.Refuse("these options of %s()", c.Name)
		}
		c.Rescue("StandardError", func() { result = convert(c) })
		return result
	})
}

func checkBase(m *vm.Machine, base int) {
	if base < 2 || base > 36 {
		m.Raise("ArgumentError", "invalid radix %d", base)
	}
}

// ScanInteger reads the integer that starts a text, and returns the rest of the text. The integer is nil if there is none. A
// base of 0 lets a prefix such as 0x decide.
func ScanInteger(m *vm.Machine, text string, base int) (n vm.Value, rest string) {
	if base != 0 {
		checkBase(m, base)
	}
	digits, base, rest := rubytext.ScanDigits(text, base)
	m.SpendBytes(len(text))
	if digits == "" {
		return nil, rest
	}
	if small, err := strconv.ParseInt(digits, base, 0); err == nil {
		return int(small), rest
	}
	reserveBits(m, 4*len(digits))
	large, _ := new(big.Int).SetString(digits, base)
	return vm.Integer(large), rest
}

func parseInteger(m *vm.Machine, text *vm.String, base int) vm.Value {
	n, rest := ScanInteger(m, text.Text(), base)
	if n == nil || strings.TrimLeft(rest, rubytext.Space) != "" {
		raiseInvalid(m, "Integer", text)
	}
	return n
}

func raiseInvalid(m *vm.Machine, class string, text *vm.String) {
	if strings.Contains(text.Text(), "\x00") {
		m.Raise("ArgumentError", "string contains null byte")
	}
	m.Raise("ArgumentError", "invalid value for %s(): %s", class, m.Inspect(text))
}

// ConvertToInteger is Kernel#Integer.
func ConvertToInteger(m *vm.Machine, v vm.Value) vm.Value {
	switch v := v.(type) {
	case int, *big.Int:
		return v
	case float64:
		return Truncate(m, v)
	case *vm.String:
		return parseInteger(m, v, 0)
	case nil:
		m.Raise("TypeError", "can't convert nil into Integer")
	}
	for _, name := range []string{"to_int", "to_i"} {
		if !m.RespondsTo(v, name) {
			continue
		}
		result := m.Send(v, name)
		if !isInteger(result) {
			m.Refuse("a method %s that gives no integer", name)
		}
		return result
	}
	return raiseUnconvertible(m, v, "Integer")
}

func raiseUnconvertible(m *vm.Machine, v vm.Value, class string) vm.Value {
	if m.RespondsTo(v, "to_str") {
		m.Refuse("making a number of an object that stands for a string")
	}
	return m.Raise("TypeError", "can't convert %s into %s", m.TypeName(v), class)
}

// ToInteger converts by to_int, to an Integer of either size.
func ToInteger(m *vm.Machine, v vm.Value) vm.Value {
	switch v := v.(type) {
	case *big.Int:
		return v
	case float64:
		return Truncate(m, v)
	}
	return m.ToInt(v)
}

// ToFloat is Kernel#Float.
func ToFloat(m *vm.Machine, v vm.Value) float64 {
	if isNumber(v) {
		return asFloat(v)
	}
	if text, ok := v.(*vm.String); ok {
		return parseFloat(m, text)
	}
	if v == nil || m.RespondsTo(v, "to_str") || !m.RespondsTo(v, "to_f") {
		raiseUnconvertible(m, v, "Float")
	}
	x, ok := m.Send(v, "to_f").(float64)
	if !ok {
		m.Refuse("a method to_f that gives no float")
	}
	return x
}

// ScanFloat reads the decimal number that starts a text, and returns the rest of the text.
func ScanFloat(m *vm.Machine, text string) (x float64, rest string, found bool) {
	m.SpendBytes(len(text))
	x, rest, found = rubytext.ScanFloat(text)
	// Ruby drops the later digits of a long number, and reads hexadecimal floats in some places only.
	const maxLength = 60
	isHexadecimal := found && x == 0 && (strings.HasPrefix(rest, "x") || strings.HasPrefix(rest, "X"))
	if len(text)-len(rest) > maxLength || isHexadecimal {
		m.Refuse("reading a float that is very long or hexadecimal")
	}
	return x, rest, found
}

func parseFloat(m *vm.Machine, text *vm.String) float64 {
	if digits, isHexadecimal := strings.CutPrefix(text.Text(), "0x"); isHexadecimal {
		// A float holds an integer of up to 53 bits exactly.
		if whole, err := strconv.ParseUint(digits, 16, 53); err == nil {
			return float64(whole)
		}
	}
	x, rest, found := ScanFloat(m, text.Text())
	if !found || strings.TrimLeft(rest, rubytext.Space) != "" {
		raiseInvalid(m, "Float", text)
	}
	return x
}
