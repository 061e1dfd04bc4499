package text

import (
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// span is a part of a string, as byte offsets.
type span struct{ start, end int }

func indexMethods() vm.Methods {
	return vm.Methods{
		"[] slice": vm.Method(1, 2, slice),
		"[]=":      vm.Method(2, 3, assign),
		"slice!": vm.Method(1, 2, func(c vm.Call, s *vm.String) vm.Value {
			c.Modify(s)
			place, found := locate(c, s, c.Args)
			if !found {
				return nil
			}
			removed := partAt(c, s, place)
			splice(c, s, place, withEncodingOf(s, ""))
			return removed
		}),
		"byteslice": vm.Method(1, 2, func(c vm.Call, s *vm.String) vm.Value {
			place, found := locateByPosition(c, bytesOf(s), c.Args)
			if !found {
				return nil
			}
			return s.Slice(place.start, place.end)
		}),
		"getbyte": vm.Method(1, 1, func(c vm.Call, s *vm.String) vm.Value {
			offset := offsetOf(c, bytesOf(s), c.ToInt(c.Args[0]))
			if offset < 0 || offset == len(s.Text()) {
				return nil
			}
			return int(s.Text()[offset])
		}),
		"chr": vm.Method(0, 0, func(c vm.Call, s *vm.String) vm.Value { return s.Slice(0, advance(c, s, 0, 1)) }),
	}
}

func bytesOf(s *vm.String) *vm.String { return vm.NewEncoded(s.Text(), vm.Binary) }

func slice(c vm.Call, s *vm.String) vm.Value {
	place, found := locate(c, s, c.Args)
	if !found {
		return nil
	}
	return partAt(c, s, place)
}

// partAt returns the substring at place. If the argument was a string to search for, the result has that string's encoding.
func partAt(c vm.Call, s *vm.String, place span) *vm.String {
	if sought, ok := c.Args[0].(*vm.String); ok {
		return copyOf(sought)
	}
	return s.Slice(place.start, place.end)
}

// locate finds the part of a string that the arguments of [] name.
func locate(c vm.Call, s *vm.String, args []vm.Value) (place span, found bool) {
	switch first := args[0].(type) {
	case *vm.Regexp:
		match := search(c, first, s, 0)
		c.SetLastMatch(match)
		if match == nil {
			return span{}, false
		}
		group := 0
		if len(args) > 1 {
			group = groupNumber(c, match, args[1])
		}
		if group < 0 && group+match.Found.Len() > 0 {
			group += match.Found.Len()
		}
		place.start, place.end = match.Found.Span(group)
		return place, place.start >= 0
	case *vm.String:
		if len(args) == 1 {
			sought := searchText(c, s, first)
			start := strings.Index(read(c, s), sought)
			return span{start: start, end: start + len(sought)}, start >= 0
		}
	}
	mustBeValid(c, s)
	return locateByPosition(c, s, args)
}

// locateByPosition takes an index, an index and a length, or a range.
func locateByPosition(c vm.Call, s *vm.String, args []vm.Value) (place span, found bool) {
	var index, count int
	bounds, isRange := args[0].(*vm.Range)
	if isRange && len(args) == 1 {
		index, count = rangeIn(c, bounds, length(c, s))
	} else {
		index = c.ToInt(args[0])
		count = 1
	}
	if len(args) > 1 {
		count = c.ToInt(args[1])
	}
	start := offsetOf(c, s, index)
	if start < 0 || count < 0 {
		return span{}, false
	}
	// The end of a string is the start of an empty part, but there is no character at that index.
	exists := start < len(s.Text()) || isRange || len(args) > 1
	return span{start: start, end: advance(c, s, start, count)}, exists
}

// rangeIn returns the first index of a range and the number of items that it covers, in a sequence of the given size.
func rangeIn(c vm.Call, bounds *vm.Range, size int) (index, count int) {
	if bounds.From != nil {
		index = c.ToInt(bounds.From)
	}
	end := size
	if bounds.To != nil {
		end = min(c.ToInt(bounds.To), size)
		if end < 0 {
			end += size
		}
		if !bounds.Exclusive {
			end++
		}
	}
	start := index
	if start < 0 {
		start += size
	}
	count = max(end, 0) - max(start, 0)
	return index, max(count, 0)
}

func assign(c vm.Call, s *vm.String) vm.Value {
	last := len(c.Args) - 1
	args := c.Args[:last]
	switch args[0].(type) {
	case *vm.Regexp, *vm.String, *vm.Range:
	default:
		// An index may equal the string's length, as it may when a length is given too.
		index := c.ToInt(args[0])
		count := 1
		if len(args) > 1 {
			count = c.ToInt(args[1])
		}
		args = []vm.Value{index, count}
	}
	place, found := locate(c, s, args)
	if !found {
		raiseNotFound(c, args)
	}
	splice(c, s, place, c.ToString(c.Args[last]))
	return c.Args[last]
}

func raiseNotFound(c vm.Call, args []vm.Value) {
	switch first := args[0].(type) {
	case *vm.Regexp:
		c.Raise("IndexError", "regexp not matched")
	case *vm.String:
		c.Raise("IndexError", "string not matched")
	case *vm.Range:
		c.Raise("RangeError", "%s out of range", c.Inspect(first))
	}
	if count := c.ToInt(args[1]); count < 0 {
		c.Raise("IndexError", "negative length %d", count)
	}
	// A replacement that is not a string raises its error first.
	c.ToString(c.Args[len(c.Args)-1])
	raiseOutside(c, c.ToInt(args[0]))
}
