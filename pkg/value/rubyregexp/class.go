package rubyregexp

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

type runeRange struct{ low, high rune }

// runeSet is a list of ranges. Its methods return sorted, disjoint ones.
type runeSet []runeRange

// class is a character class. It holds the union of ranges, tables and members, intersected with each class in within
// (Ruby's &&). If negated is set, it holds all other characters instead.
type class struct {
	ranges  runeSet
	tables  []*unicode.RangeTable
	members []*class
	within  []*class
	negated bool
	// keepsCase is set for a class, such as \w, to which ignoring case adds no characters.
	keepsCase bool
}

// runes returns the characters of the class up to limit.
func (c *class) runes(limit rune, ignoreCase bool) runeSet {
	set := slices.Clone(c.ranges)
	for _, table := range c.tables {
		for _, r := range table.R16 {
			set = set.withStride(rune(r.Lo), min(rune(r.Hi), limit), rune(r.Stride))
		}
		for _, r := range table.R32 {
			set = set.withStride(rune(r.Lo), min(rune(r.Hi), limit), rune(r.Stride))
		}
	}
	if ignoreCase && !c.keepsCase {
		set = set.withOtherCases()
	}
	for _, member := range c.members {
		set = append(set, member.runes(limit, ignoreCase)...)
	}
	set = set.normalized(limit)
	for _, other := range c.within {
		// The intersection of two sets is the inverse of the union of their inverses.
		outsideOther := other.runes(limit, ignoreCase).inverse(limit)
		outside := append(set.inverse(limit), outsideOther...)
		set = outside.normalized(limit).inverse(limit)
	}
	if c.negated {
		return set.inverse(limit)
	}
	return set
}

// withStride adds the characters from low to high, taking every stride-th one, as Unicode's tables list them.
func (s runeSet) withStride(low, high, stride rune) runeSet {
	if stride == 1 && low <= high {
		return append(s, runeRange{low, high})
	}
	for r := low; r <= high; r += stride {
		s = append(s, runeRange{r, r})
	}
	return s
}

// withOtherCases adds the other cases of each character.
func (s runeSet) withOtherCases() runeSet {
	lastCased := rune(unicode.CaseRanges[len(unicode.CaseRanges)-1].Hi)
	for _, span := range s {
		for r := span.low; r <= min(span.high, lastCased); r++ {
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				if other < span.low || other > span.high {
					s = append(s, runeRange{other, other})
				}
			}
		}
	}
	return s
}

// normalized sorts the ranges in place, joins those that touch, and drops the characters above limit.
func (s runeSet) normalized(limit rune) runeSet {
	slices.SortFunc(s, func(a, b runeRange) int { return cmp.Compare(a.low, b.low) })
	out := s[:0]
	for _, r := range s {
		r.high = min(r.high, limit)
		if r.low > limit {
			break
		}
		if last := len(out) - 1; last >= 0 && r.low <= out[last].high+1 {
			out[last].high = max(out[last].high, r.high)
		} else {
			out = append(out, r)
		}
	}
	return out
}

// inverse returns the characters up to limit that a normalized set lacks.
func (s runeSet) inverse(limit rune) runeSet {
	var out runeSet
	next := rune(0)
	for _, r := range s {
		if r.low > next {
			out = append(out, runeRange{next, r.low - 1})
		}
		next = r.high + 1
	}
	if next <= limit {
		out = append(out, runeRange{next, limit})
	}
	return out
}

func hexDigits() runeSet { return runeSet{{'0', '9'}, {'A', 'F'}, {'a', 'f'}} }

func classOf(tables ...*unicode.RangeTable) *class { return &class{tables: tables} }

// posixClass returns the class of [[:name:]], or nil.
func posixClass(name string) *class {
	switch name {
	case "alpha":
		return classOf(unicode.L, unicode.Nl, unicode.Other_Alphabetic)
	case "alnum":
		return classOf(unicode.L, unicode.Nl, unicode.Other_Alphabetic, unicode.Nd)
	case "word":
		return classOf(unicode.L, unicode.Nl, unicode.Other_Alphabetic, unicode.Nd, unicode.M, unicode.Pc)
	case "digit":
		return classOf(unicode.Nd)
	case "upper":
		return classOf(unicode.Lu, unicode.Other_Uppercase)
	case "lower":
		return classOf(unicode.Ll, unicode.Other_Lowercase)
	case "space":
		return classOf(unicode.White_Space)
	case "cntrl":
		return classOf(unicode.Cc)
	case "blank":
		return &class{ranges: runeSet{{'\t', '\t'}}, tables: []*unicode.RangeTable{unicode.Zs}}
	case "punct":
		return &class{ranges: runeSet{{'!', '/'}, {':', '@'}, {'[', '`'}, {'{', '~'}}, tables: []*unicode.RangeTable{unicode.P}}
	case "graph":
		return classOf(unicode.L, unicode.M, unicode.N, unicode.P, unicode.S, unicode.Cf, unicode.Co)
	case "print":
		return classOf(unicode.L, unicode.M, unicode.N, unicode.P, unicode.S, unicode.Cf, unicode.Co, unicode.Z)
	case "xdigit":
		return &class{ranges: hexDigits()}
	case "ascii":
		return &class{ranges: runeSet{{0, unicode.MaxASCII}}, keepsCase: true}
	}
	return nil
}

// propertyClass returns the class of \p{name}, or nil.
func propertyClass(name string) *class {
	name = propertyKey(name)
	switch name {
	case "any":
		return &class{negated: true}
	case "punct":
		return classOf(unicode.P)
	case "alphabetic", "uppercase", "lowercase":
		// The POSIX names of these, alpha, upper and lower, are their first five letters.
		name = name[:len("alpha")]
	}
	if c := posixClass(name); c != nil {
		return c
	}
	for alias, category := range unicode.CategoryAliases {
		if propertyKey(alias) == name {
			return classOf(unicode.Categories[category])
		}
	}
	for _, tables := range []map[string]*unicode.RangeTable{unicode.Categories, unicode.Scripts, unicode.Properties} {
		for candidate, table := range tables {
			if propertyKey(candidate) == name {
				return classOf(table)
			}
		}
	}
	return nil
}

// propertyKey normalizes the name of a property, in which case, spaces, "_" and "-" do not count.
func propertyKey(name string) string {
	return strings.Map(func(r rune) rune {
		if r == ' ' || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}
