package text

import (
	"strconv"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func matchMethods() vm.Methods {
	return vm.Methods{
		"[]": vm.Method(1, 2, func(c vm.Call, match *vm.Match) vm.Value {
			if c.Arg(1) != nil {
				if c.ToInt(c.Args[0]) < 0 {
					c.Refuse("taking several groups of a match, counted from the end")
				}
				return c.Send(groupsFrom(c, match, 0), "[]", c.Args...)
			}
			if bounds, ok := c.Args[0].(*vm.Range); ok {
				return c.Send(groupsFrom(c, match, 0), "[]", bounds)
			}
			return group(c, match, c.Args[0])
		}),
		"to_a":        vm.Method(0, 0, func(c vm.Call, match *vm.Match) vm.Value { return groupsFrom(c, match, 0) }),
		"captures":    vm.Method(0, 0, func(c vm.Call, match *vm.Match) vm.Value { return groupsFrom(c, match, 1) }),
		"to_s":        vm.Method(0, 0, func(_ vm.Call, match *vm.Match) vm.Value { return match.Group(0) }),
		"size length": vm.Method(0, 0, func(_ vm.Call, match *vm.Match) vm.Value { return match.Found.Len() }),
		"names":       vm.Method(0, 0, func(_ vm.Call, match *vm.Match) vm.Value { return groupNames(match.Found.Regexp()) }),
		"regexp":      vm.Method(0, 0, func(_ vm.Call, match *vm.Match) vm.Value { return &vm.Regexp{Compiled: match.Found.Regexp()} }),
		"string":      vm.Method(0, 0, func(c vm.Call, match *vm.Match) vm.Value { return c.Freeze(subjectOf(match)) }),
		"pre_match":   vm.Method(0, 0, func(_ vm.Call, match *vm.Match) vm.Value { return vm.NewEncoded(match.Found.Before(), match.Encoding) }),
		"post_match":  vm.Method(0, 0, func(_ vm.Call, match *vm.Match) vm.Value { return vm.NewEncoded(match.Found.After(), match.Encoding) }),
		"begin":       vm.Method(1, 1, func(c vm.Call, match *vm.Match) vm.Value { return offsets(c, match).Items[0] }),
		"end":         vm.Method(1, 1, func(c vm.Call, match *vm.Match) vm.Value { return offsets(c, match).Items[1] }),
		"offset":      vm.Method(1, 1, func(c vm.Call, match *vm.Match) vm.Value { return offsets(c, match) }),
		"inspect":     vm.Method(0, 0, inspectMatch),
		"== eql?":     vm.Method(1, 1, isSameMatch),
		"named_captures": vm.Method(0, 0, func(c vm.Call, match *vm.Match) vm.Value {
			captures := vm.NewHash()
			for _, name := range groupNames(match.Found.Regexp()).Items {
				captures.Set(c.Machine, name, group(c, match, name))
			}
			return captures
		}),
		"values_at": vm.Method(0, vm.Many, func(c vm.Call, match *vm.Match) vm.Value {
			values := vm.NewArray()
			for _, argument := range c.Args {
				if _, isRange := argument.(*vm.Range); isRange {
					c.Refuse("MatchData#values_at with a range")
				}
				push(c, values, group(c, match, argument))
			}
			return values
		}),
	}
}

func subjectOf(match *vm.Match) *vm.String {
	return vm.NewEncoded(match.Found.Subject(), match.Encoding)
}

func groupsFrom(c vm.Call, match *vm.Match, first int) *vm.Array {
	groups := &vm.Array{Items: make([]vm.Value, 0, match.Found.Len())}
	for i := first; i < match.Found.Len(); i++ {
		push(c, groups, match.Group(i))
	}
	return groups
}

// groupNumber converts the number or the name of a group. Of several groups with one name, the last that matched counts.
func groupNumber(c vm.Call, match *vm.Match, v vm.Value) int {
	switch v.(type) {
	case vm.Symbol, *vm.String:
	default:
		return c.ToInt(v)
	}
	name := c.ToName(v)
	number := 0
	for i, candidate := range match.Found.Regexp().GroupNames() {
		_, matched := match.Found.Group(i + 1)
		if candidate == name && (matched || number == 0) {
			number = i + 1
		}
	}
	if number == 0 {
		c.Raise("IndexError", "undefined group name reference: %s", name)
	}
	return number
}

// group returns the text of a group, by its name or by a number that may count from the end.
func group(c vm.Call, match *vm.Match, v vm.Value) vm.Value {
	number := groupNumber(c, match, v)
	// Counting from the end does not reach the whole match.
	if number < 0 && number+match.Found.Len() > 0 {
		number += match.Found.Len()
	}
	return match.Group(number)
}

func offsets(c vm.Call, match *vm.Match) *vm.Array {
	number := groupNumber(c, match, c.Args[0])
	if number < 0 || number >= match.Found.Len() {
		c.Raise("IndexError", "index %d out of matches", number)
	}
	start, end := match.Found.Span(number)
	if start < 0 {
		return vm.NewArray(nil, nil)
	}
	s := subjectOf(match)
	c.SpendBytes(len(s.Text()))
	return vm.NewArray(indexAt(c, s, start), indexAt(c, s, end))
}

func inspectMatch(c vm.Call, match *vm.Match) vm.Value {
	if match.Found.Regexp().IsFromText() {
		c.Refuse("inspecting the match of a string, as opposed to a regular expression")
	}
	text := vm.NewString("#<MatchData " + c.Inspect(match.Group(0)))
	names := match.Found.Regexp().GroupNames()
	for i := 1; i < match.Found.Len(); i++ {
		label := strconv.Itoa(i)
		if len(names) > 0 {
			label = names[i-1]
		}
		appendPart(c, text, " "+label+":"+c.Inspect(match.Group(i)), vm.UTF8)
	}
	text.Append(">")
	return text
}

func isSameMatch(c vm.Call, match *vm.Match) vm.Value {
	other, ok := c.Args[0].(*vm.Match)
	if !ok || !isSame(c, subjectOf(match), subjectOf(other)) || !isSamePattern(c, match.Found.Regexp(), other.Found.Regexp()) {
		return false
	}
	for i := range match.Found.Len() {
		start, end := match.Found.Span(i)
		otherStart, otherEnd := other.Found.Span(i)
		if start != otherStart || end != otherEnd {
			return false
		}
	}
	return true
}
