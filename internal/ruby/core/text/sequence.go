package text

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func sequenceMethods() vm.Methods {
	return vm.Methods{
		"succ next": vm.Method(0, 0, func(c vm.Call, s *vm.String) vm.Value { return withEncodingOf(s, successor(c, s.Text())) }),
		"succ! next!": vm.Method(0, 0, func(c vm.Call, s *vm.String) vm.Value {
			next := successor(c, s.Text())
			return replace(c, s, withEncodingOf(s, next))
		}),
		"upto": vm.Method(1, 2, upto),
	}
}

func successor(c vm.Call, text string) string {
	reserve(c, 1, len(text)+1)
	if !vm.IsASCII(text) || strings.HasSuffix(text, "\x7f") {
		c.Refuse("the successor of a string beyond ASCII")
	}
	return rubytext.Successor(text)
}

func upto(c vm.Call, s *vm.String) vm.Value {
	if c.Block == nil {
		return enumerator(c)
	}
	end := c.ToString(c.Args[0])
	if !s.IsASCII() || !end.IsASCII() {
		c.Refuse("a range of strings beyond ASCII")
	}
	first := s.Text()
	last := end.Text()
	exclusive := vm.Truthy(c.Arg(1))
	visit := func(text string) { c.Yield(c.Block, withEncodingOf(s, text)) }
	switch {
	case len(first) == 1 && len(last) == 1:
		countUp(int(first[0]), int(last[0]), exclusive, func(code int) { visit(string(rune(code))) })
	case isDigits(first) && isDigits(last):
		from, fromErr := strconv.Atoi(first)
		to, toErr := strconv.Atoi(last)
		if fromErr != nil || toErr != nil {
			c.Refuse("a range of strings that are huge numbers")
		}
		countUp(from, to, exclusive, func(n int) {
			padded := fmt.Sprintf("%0*d", len(first), n)
			c.Yield(c.Block, asciiIfPossible(padded))
		})
	case first <= last:
		eachSuccessor(c, first, last, exclusive, visit)
	}
	return s
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func countUp(first, last int, exclusive bool, visit func(int)) {
	for n := first; n < last; n++ {
		visit(n)
	}
	if first <= last && !exclusive {
		visit(last)
	}
}

// eachSuccessor goes from first to last, or until the strings have grown longer than last.
func eachSuccessor(c vm.Call, first, last string, exclusive bool, visit func(string)) {
	beyond := successor(c, last)
	for text := first; text != beyond; {
		if text != last || !exclusive {
			visit(text)
		}
		if text == last {
			return
		}
		text = successor(c, text)
		if len(text) > len(last) || text == "" {
			return
		}
	}
}
