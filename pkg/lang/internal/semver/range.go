package semver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Range is a set of versions, written as npm writes them.
type Range struct {
	text      string
	intervals []interval
}

type interval struct{ low, high bound }

type bound struct {
	// version is nil if there is no bound.
	version  *Version
	excluded bool
}

// Between returns the versions from low to high, either of which may be nil.
func Between(low, high *Version, excludeHigh bool) *Range {
	whole := interval{low: bound{version: low}, high: bound{version: high, excluded: excludeHigh}}
	r := &Range{intervals: []interval{whole}}
	r.text = r.Key()
	return r
}

// Only returns the range of one version, written as Puppet writes an inferred one.
func Only(v Version) *Range {
	r := Between(&v, &v, false)
	r.text = v.String() + " - " + v.String()
	return r
}

// ParseRange reads a range such as ">=1.2.0 <2.0.0 || 3.x".
func ParseRange(text string) (*Range, error) {
	r := &Range{text: text}
	for choice := range strings.SplitSeq(text, "||") {
		terms := splitTerms(choice)
		if len(terms) == 3 && terms[1] == "-" {
			low, _, lowOK := parsePartial(terms[0])
			high, _, highOK := parsePartial(terms[2])
			if lowOK && highOK {
				r.intervals = append(r.intervals, interval{low: bound{version: &low}, high: bound{version: &high}})
				continue
			}
		}
		// All the terms must hold, so the strictest bound on each side wins.
		var whole interval
		for _, term := range terms {
			part, ok := parseTerm(term)
			if !ok {
				return nil, fmt.Errorf("'%s' is not a range of semantic versions", text)
			}
			if !within(whole.low, part.low, lowerBound) {
				whole.low = part.low
			}
			if !within(whole.high, part.high, upperBound) {
				whole.high = part.high
			}
		}
		r.intervals = append(r.intervals, whole)
	}
	return r, nil
}

const operators = "<>=~^"

// The sides of an interval, for within.
const (
	lowerBound = 1
	upperBound = -1
)

// splitTerms cuts at spaces, except those after an operator, and drops a "v" that follows one.
func splitTerms(text string) []string {
	var terms []string
	for field := range strings.FieldsSeq(text) {
		if last := len(terms) - 1; last >= 0 && strings.Trim(terms[last], operators) == "" {
			field = terms[last] + field
			terms = terms[:last]
		}
		if operand := strings.TrimLeft(field, operators); operand != field {
			field = strings.TrimSuffix(field, operand) + strings.TrimPrefix(operand, "v")
		}
		terms = append(terms, field)
	}
	return terms
}

// parseTerm reads one operator with its version, such as ">=1.2" or "~1.2.3".
func parseTerm(term string) (interval, bool) {
	operand := strings.TrimLeft(term, operators)
	v, count, ok := parsePartial(operand)
	if count == 0 {
		return interval{}, ok
	}
	at := bound{version: &v}
	before := bound{version: &v, excluded: true}
	// upTo returns the bound just before the number at a position goes up: for 1.2.3 and position 1, just before 1.3.0. If the operand has
	// no number at that position, its last number is used.
	upTo := func(position int) bound {
		next := v.next(min(position, count-1))
		return bound{version: &next, excluded: true}
	}
	// last is the end of the range that the operand itself stands for, so "1.2" ends before 1.3.0.
	last := at
	if count < len(v.numbers) {
		last = upTo(count)
	}
	switch strings.TrimSuffix(term, operand) {
	case "", "=":
		return interval{low: at, high: last}, ok
	case ">=":
		return interval{low: at}, ok
	case ">":
		return interval{low: bound{last.version, !last.excluded}}, ok
	case "<":
		return interval{high: before}, ok
	case "<=":
		return interval{high: last}, ok
	case "~", "~>", "~=":
		return interval{low: at, high: upTo(1)}, ok
	case "^":
		if v.numbers[0] == 0 {
			return interval{low: at, high: upTo(1)}, ok
		}
		return interval{low: at, high: upTo(0)}, ok
	}
	return interval{}, false
}

// within reports whether the bound inner is at least as strict as outer. side is lowerBound or upperBound.
func within(inner, outer bound, side int) bool {
	if outer.version == nil || inner.version == nil {
		return outer.version == nil
	}
	order := side * inner.version.compare(*outer.version)
	return order > 0 || order == 0 && (inner.excluded || !outer.excluded)
}

func (i interval) covers(inner interval) bool {
	return within(inner.low, i.low, lowerBound) && within(inner.high, i.high, upperBound)
}

// Matches reports whether v is a version in the range, or a string that spells one. A
// prerelease is in it only if a bound is a prerelease of the same version, or there is no bound.
func (r *Range) Matches(v value.Value) bool {
	version, ok := v.(Version)
	if text, isString := v.(value.String); isString {
		var err error
		version, err = Parse(string(text))
		ok = err == nil
	}
	allowsPrerelease := func(b bound) bool {
		return b.version != nil && b.version.prerelease != "" && b.version.numbers == version.numbers
	}
	if !ok {
		return false
	}
	point := interval{low: bound{version: &version}, high: bound{version: &version}}
	return slices.ContainsFunc(r.intervals, func(i interval) bool {
		if !i.covers(point) {
			return false
		}
		isUnbounded := i == interval{}
		return version.prerelease == "" || isUnbounded || allowsPrerelease(i.low) || allowsPrerelease(i.high)
	})
}

// Covers reports whether each interval of inner lies within one of r.
func (r *Range) Covers(inner *Range) bool {
	for _, part := range inner.intervals {
		coversPart := func(i interval) bool { return i.covers(part) }
		if !slices.ContainsFunc(r.intervals, coversPart) {
			return false
		}
	}
	return true
}

// TypeName implements [value.Value].
func (*Range) TypeName() string { return "SemVerRange" }

func (r *Range) String() string { return r.text }

// Key implements [value.Keyed]. It spells the range with comparisons only.
func (r *Range) Key() string {
	choices := make([]string, len(r.intervals))
	for n, i := range r.intervals {
		bounds := i.low.format(">") + " " + i.high.format("<")
		choices[n] = cmp.Or(strings.TrimSpace(bounds), "*")
	}
	return strings.Join(choices, " || ")
}

func (b bound) format(operator string) string {
	switch {
	case b.version == nil:
		return ""
	case b.excluded:
		return operator + b.version.String()
	}
	return operator + "=" + b.version.String()
}

// RichData implements [value.Rich].
func (r *Range) RichData() *value.Hash { return value.RichScalar(r, r.String()) }
