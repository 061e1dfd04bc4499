package text

import (
	"math/big"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/core/numbers"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// changeMethods are the methods that change a string in place and have no counterpart that returns a copy.
func changeMethods() vm.Methods {
	return vm.Methods{
		"initialize": vm.Method(0, 2, initialize),
		"replace initialize_copy": vm.Method(1, 1, func(c vm.Call, s *vm.String) vm.Value {
			c.Modify(s)
			return replace(c, s, c.ToString(c.Args[0]))
		}),
		"clear": vm.Method(0, 0, func(c vm.Call, s *vm.String) vm.Value { return replace(c, s, withEncodingOf(s, "")) }),
		"<<": vm.Method(1, 1, func(c vm.Call, s *vm.String) vm.Value {
			concat(c, s, appended(c, s, c.Args[0]))
			return s
		}),
		"concat": vm.Method(0, vm.Many, func(c vm.Call, s *vm.String) vm.Value {
			c.Modify(s)
			// The arguments are joined first, since the receiver may be one of them.
			added := withEncodingOf(s, "")
			for _, argument := range c.Args {
				concat(c, added, appended(c, added, argument))
			}
			concat(c, s, added)
			return s
		}),
		"prepend": vm.Method(0, vm.Many, func(c vm.Call, s *vm.String) vm.Value {
			c.Modify(s)
			added := withEncodingOf(s, "")
			for _, argument := range c.Args {
				concat(c, added, c.ToString(argument))
			}
			splice(c, s, span{}, added)
			return s
		}),
		"insert":  vm.Method(2, 2, insert),
		"setbyte": vm.Method(2, 2, setByte),
	}
}

func initialize(c vm.Call, s *vm.String) vm.Value {
	options := c.Options("encoding", "capacity")
	c.CheckArity(len(c.Args), 0, 1)
	if capacity := options["capacity"]; capacity != nil {
		// The capacity is only a hint, so it is checked and not used.
		c.ToInt(capacity)
	}
	if len(c.Args) > 0 {
		replace(c, s, c.ToString(c.Args[0]))
	}
	if name := options["encoding"]; name != nil {
		replace(c, s, vm.NewEncoded(s.Text(), toEncoding(c, name)))
	}
	return s
}

// appended converts the argument of <<, for which an integer is a code point.
func appended(c vm.Call, s *vm.String, argument vm.Value) *vm.String {
	code, isCode := argument.(int)
	if !isCode {
		if _, isBig := argument.(*big.Int); isBig {
			return numbers.Character(c.Machine, argument, s.Encoding)
		}
		return c.ToString(argument)
	}
	if s.Encoding == vm.ASCII && code >= utf8.RuneSelf {
		mustBeValid(c, s)
		return numbers.Character(c.Machine, code, vm.Binary)
	}
	return numbers.Character(c.Machine, code, s.Encoding)
}

// splice puts another string in the place of some bytes.
func splice(c vm.Call, s *vm.String, place span, added *vm.String) {
	encoding := commonEncoding(c, s, added)
	text := s.Text()
	if place.end > len(text) {
		c.Refuse("changing a string while it is being assigned to")
	}
	reserve(c, 1, len(text)+len(added.Text()))
	replace(c, s, vm.NewEncoded(text[:place.start]+added.Text()+text[place.end:], encoding))
}

func insert(c vm.Call, s *vm.String) vm.Value {
	index := c.ToInt(c.Args[0])
	added := c.ToString(c.Args[1])
	if index == -1 {
		concat(c, s, added)
		return s
	}
	// A negative index names the character after which the text goes.
	if index < 0 {
		index++
	}
	mustBeValid(c, s)
	// This raises if the two encodings do not go together.
	commonEncoding(c, s, added)
	offset := offsetOf(c, s, index)
	if offset < 0 {
		raiseOutside(c, index)
	}
	splice(c, s, span{start: offset, end: offset}, added)
	return s
}

func raiseOutside(c vm.Call, index int) { c.Raise("IndexError", "index %d out of string", index) }

func setByte(c vm.Call, s *vm.String) vm.Value {
	index := c.ToInt(c.Args[0])
	b := byte(lowBits(c, c.Args[1]))
	added := withEncodingOf(s, string([]byte{b}))
	offset := offsetOf(c, bytesOf(s), index)
	if offset < 0 || offset == len(s.Text()) {
		raiseOutside(c, index)
	}
	splice(c, s, span{start: offset, end: offset + 1}, added)
	return c.Args[1]
}
