package text

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// stringMethods measure, compare and combine strings.
func stringMethods() vm.Methods {
	return vm.Methods{
		"length size": vm.Method(0, 0, func(c vm.Call, s *vm.String) vm.Value { return length(c, s) }),
		"bytesize":    vm.Method(0, 0, func(_ vm.Call, s *vm.String) vm.Value { return len(s.Text()) }),
		"empty?":      vm.Method(0, 0, func(_ vm.Call, s *vm.String) vm.Value { return s.Text() == "" }),
		"hash":        vm.Method(0, 0, func(c vm.Call, s *vm.String) vm.Value { return c.HashCode(copyOf(s)) }),
		"freeze":      vm.Func(0, 0, func(c vm.Call) vm.Value { return c.Freeze(c.Self) }),
		"== ===":      vm.Method(1, 1, equal).OrWithText(vm.EqualsText),
		"eql?": vm.Method(1, 1, func(c vm.Call, s *vm.String) vm.Value {
			other, ok := c.Args[0].(*vm.String)
			return ok && isSame(c, s, other)
		}),
		"<=>":      vm.Method(1, 1, compare),
		"+":        vm.Method(1, 1, add),
		"*":        vm.Method(1, 1, repeat),
		"%":        vm.Method(1, 1, formatOperator),
		"reverse":  vm.Method(0, 0, func(c vm.Call, s *vm.String) vm.Value { return reverse(c, s) }),
		"reverse!": vm.Method(0, 0, func(c vm.Call, s *vm.String) vm.Value { return replace(c, s, reverse(c, s)) }),
		"ljust":    justify(func(int) int { return 0 }),
		"rjust":    justify(func(missing int) int { return missing }),
		"center":   justify(func(missing int) int { return missing / 2 }),
		"+@": vm.Method(0, 0, func(c vm.Call, s *vm.String) vm.Value {
			if s.Frozen {
				return c.Send(s, "dup")
			}
			return s
		}),
		"-@": vm.Method(0, 0, func(c vm.Call, s *vm.String) vm.Value {
			if s.Frozen {
				return s
			}
			return c.Freeze(c.Send(s, "dup"))
		}),
	}
}

func isSame(c vm.Call, a, b *vm.String) bool {
	c.SpendBytes(min(len(a.Text()), len(b.Text())))
	return a.Text() == b.Text() && isCompatible(a, b)
}

func equal(c vm.Call, s *vm.String) vm.Value {
	switch other := c.Args[0].(type) {
	case *vm.String:
		return isSame(c, s, other)
	case nil, bool, int, vm.Symbol:
		return false
	}
	return c.RespondsTo(c.Args[0], "to_str") && vm.Truthy(c.Send(c.Args[0], "==", s))
}

func compare(c vm.Call, s *vm.String) vm.Value {
	other, ok := c.Args[0].(*vm.String)
	if !ok {
		return compareInReverse(c, s)
	}
	c.SpendBytes(min(len(s.Text()), len(other.Text())))
	order := strings.Compare(s.Text(), other.Text())
	if order == 0 && !isCompatible(s, other) {
		// Ruby then orders by encoding: ASCII-8BIT, UTF-8, US-ASCII.
		ranks := []vm.Encoding{vm.Binary, vm.UTF8, vm.ASCII}
		return cmp.Compare(slices.Index(ranks, s.Encoding), slices.Index(ranks, other.Encoding))
	}
	return order
}

// compareInReverse implements <=> for an argument that is not a string. Unless the argument has to_str, it calls the
// argument's own <=> and negates the result.
func compareInReverse(c vm.Call, s *vm.String) vm.Value {
	other := c.Args[0]
	if converted := c.TryString(other); converted != nil {
		c.Args = []vm.Value{converted}
		return compare(c, s)
	}
	var order vm.Value
	c.Visit("<=>", s, nil, func() { order, _ = c.TrySend(other, "<=>", s) })
	if order == nil {
		return nil
	}
	return -c.Order(order, s, other)
}

func add(c vm.Call, s *vm.String) vm.Value {
	other := c.ToString(c.Args[0])
	encoding := commonEncoding(c, s, other)
	reserve(c, 1, len(s.Text())+len(other.Text()))
	return vm.NewEncoded(s.Text()+other.Text(), encoding)
}

func repeat(c vm.Call, s *vm.String) vm.Value {
	count := c.ToInt(c.Args[0])
	if count < 0 {
		c.Raise("ArgumentError", "negative argument")
	}
	reserve(c, count, len(s.Text()))
	return withEncodingOf(s, strings.Repeat(s.Text(), count))
}

func reverse(c vm.Call, s *vm.String) *vm.String {
	rest := read(c, s)
	reversed := make([]byte, 0, len(rest))
	for rest != "" {
		size := 1
		if s.Encoding == vm.UTF8 {
			_, size = utf8.DecodeLastRuneInString(rest)
		}
		reversed = append(reversed, rest[len(rest)-size:]...)
		rest = rest[:len(rest)-size]
	}
	return withEncodingOf(s, string(reversed))
}

// justify returns a method that pads to a width. onLeft says how many of the padding characters go on the left.
func justify(onLeft func(missing int) int) vm.Builtin {
	return vm.Method(1, 2, func(c vm.Call, s *vm.String) vm.Value {
		width := c.ToInt(c.Args[0])
		filler := vm.NewString(" ")
		if len(c.Args) > 1 {
			filler = c.ToString(c.Args[1])
		}
		encoding := commonEncoding(c, s, filler)
		if read(c, filler) == "" {
			c.Raise("ArgumentError", "zero width padding")
		}
		text := read(c, s)
		missing := max(width, 0) - length(c, s)
		if missing <= 0 {
			return copyOf(s)
		}
		left := padding(c, filler, onLeft(missing))
		right := padding(c, filler, missing-onLeft(missing))
		reserve(c, 1, len(left)+len(text)+len(right))
		return vm.NewEncoded(left+text+right, encoding)
	})
}

func padding(c vm.Call, filler *vm.String, count int) string {
	text := filler.Text()
	size := length(c, filler)
	reserve(c, count/size, len(text))
	return strings.Repeat(text, count/size) + text[:advance(c, filler, 0, count%size)]
}
