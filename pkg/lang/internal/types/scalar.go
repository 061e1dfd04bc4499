package types

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/semver"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// basicType is a type that takes no parameters. Its value is the type's name.
type basicType string

func (t basicType) expression() (string, value.Array) { return string(t), nil }

func (t basicType) IsInstance(v value.Value) bool {
	switch t {
	case "Any", unit:
		return true
	case "Numeric":
		return is[value.Integer](v) || is[value.Float](v)
	case "Scalar", "ScalarData":
		switch v.(type) {
		case value.String, value.Integer, value.Float, value.Boolean:
			return true
		case value.Regexp, value.Timestamp, value.Timespan, semver.Version, *semver.Range:
			return t == "Scalar"
		}
		return false
	}
	return v.TypeName() == string(t)
}

func (t basicType) accepts(from value.Type, _ *comparison) bool {
	if t == "Any" || t == unit || from == t {
		return true
	}
	switch from.(type) {
	case *integerType, *floatType:
		return t == "Numeric" || t == "ScalarData" || t == "Scalar"
	case *stringType, *enumType, *patternType, *booleanType:
		return t == "ScalarData" || t == "Scalar"
	case *regexpType, *semVerType, *timeType:
		return t == "Scalar"
	case value.Reference:
		return t == catalogEntry
	}
	switch from {
	case basicType("Numeric"):
		return t == "ScalarData" || t == "Scalar"
	case basicType("ScalarData"), rangeType:
		return t == "Scalar"
	}
	return false
}

type booleanType struct {
	// only is the one Boolean that the type allows, or nil if it allows both.
	only value.Value
}

func (t *booleanType) expression() (string, value.Array) { return "Boolean", optionalParameter(t.only) }

func (t *booleanType) IsInstance(v value.Value) bool {
	return is[value.Boolean](v) && (t.only == nil || t.only == v)
}

func (t *booleanType) accepts(from value.Type, _ *comparison) bool {
	other, ok := from.(*booleanType)
	return ok && (t.only == nil || t.only == other.only)
}

// optionalParameter returns a list of the one parameter, or of none if it is nil.
func optionalParameter(parameter value.Value) value.Array {
	if parameter == nil {
		return nil
	}
	return value.Array{parameter}
}

// bounds is an inclusive range. The extremes of int64 stand for no bound.
type bounds struct{ min, max int64 }

var unbounded = bounds{min: math.MinInt64, max: math.MaxInt64}

func exactly(n int) bounds { return bounds{min: int64(n), max: int64(n)} }

func (b bounds) holds(n int) bool { return b.min <= int64(n) && int64(n) <= b.max }

func (b bounds) covers(other bounds) bool { return b.min <= other.min && other.max <= b.max }

// coversSize is covers for sizes, where no lower bound means zero.
func (b bounds) coversSize(other bounds) bool {
	return b.covers(bounds{min: max(other.min, 0), max: other.max})
}

func (b bounds) finite() bool { return b.min != unbounded.min && b.max != unbounded.max }

func (b bounds) parameters() value.Array {
	return rangeParameters(value.Integer(b.min), value.Integer(b.max), b.min != unbounded.min, b.max != unbounded.max)
}

func rangeParameters(low, high value.Value, hasLow, hasHigh bool) value.Array {
	switch {
	case hasLow && hasHigh:
		return value.Array{low, high}
	case hasLow:
		return value.Array{low}
	case hasHigh:
		return value.Array{value.Default{}, high}
	}
	return nil
}

type integerType struct{ bounds }

func (t *integerType) expression() (string, value.Array) { return "Integer", t.parameters() }

func (t *integerType) IsInstance(v value.Value) bool {
	n, ok := v.(value.Integer)
	return ok && t.min <= int64(n) && int64(n) <= t.max
}

func (t *integerType) accepts(from value.Type, _ *comparison) bool {
	other, ok := from.(*integerType)
	return ok && t.covers(other.bounds)
}

type floatType struct{ min, max float64 }

func anyFloat() *floatType { return &floatType{min: math.Inf(-1), max: math.Inf(1)} }

func (t *floatType) expression() (string, value.Array) {
	return "Float", rangeParameters(value.Float(t.min), value.Float(t.max), !math.IsInf(t.min, -1), !math.IsInf(t.max, 1))
}

func (t *floatType) IsInstance(v value.Value) bool {
	n, ok := v.(value.Float)
	return ok && t.min <= float64(n) && float64(n) <= t.max
}

func (t *floatType) accepts(from value.Type, _ *comparison) bool {
	other, ok := from.(*floatType)
	return ok && t.min <= other.min && other.max <= t.max
}

// stringType is String with a size, or the type of one string, which has no syntax of its own.
type stringType struct {
	size bounds
	only value.Value
}

func literalString(text value.String) *stringType { return &stringType{size: unbounded, only: text} }

func (t *stringType) expression() (string, value.Array) { return "String", t.size.parameters() }

func (t *stringType) IsInstance(v value.Value) bool {
	text, ok := v.(value.String)
	switch {
	case !ok:
		return false
	case t.only != nil:
		return t.only == v
	case t.size.min <= 1 && t.size.max >= int64(len(text)):
		// A string has no more characters than bytes, and at least one if it has any bytes, so they need not be counted.
		return t.size.min <= int64(len(text))
	}
	return t.size.holds(utf8.RuneCountInString(string(text)))
}

func (t *stringType) accepts(from value.Type, _ *comparison) bool {
	if texts, ok := literalsOf(from); ok {
		return all(texts, t.IsInstance)
	}
	size := unbounded
	if other, ok := from.(*stringType); ok {
		size = other.size
	}
	return isStringType(from) && t.only == nil && t.size.coversSize(size)
}

func isStringType(t value.Type) bool {
	return is[*stringType](t) || is[*enumType](t) || is[*patternType](t)
}

// literalsOf lists the strings that t names, if it is a list of strings.
func literalsOf(t value.Type) (value.Array, bool) {
	switch t := t.(type) {
	case *stringType:
		return optionalParameter(t.only), t.only != nil
	case *enumType:
		return value.Strings(t.texts...), len(t.texts) > 0
	}
	return nil, false
}

type enumType struct {
	// texts are sorted.
	texts      []string
	ignoreCase bool
}

// newEnum returns an Enum of the texts. It sorts and keeps the slice, which the caller must not use again.
func newEnum(texts []string, ignoreCase bool) *enumType {
	slices.Sort(texts)
	return &enumType{texts: slices.Compact(texts), ignoreCase: ignoreCase}
}

func (t *enumType) expression() (string, value.Array) {
	parameters := value.Strings(t.texts...)
	if t.ignoreCase {
		parameters = append(parameters, value.Boolean(true))
	}
	return "Enum", parameters
}

func (t *enumType) IsInstance(v value.Value) bool {
	text, ok := v.(value.String)
	if ok && t.ignoreCase {
		return slices.ContainsFunc(t.texts, func(choice string) bool { return value.Equal(value.String(choice), v) })
	}
	return ok && slices.Contains(t.texts, string(text))
}

func (t *enumType) accepts(from value.Type, _ *comparison) bool {
	if len(t.texts) == 0 {
		return isStringType(from)
	}
	if other, ok := from.(*enumType); ok && other.ignoreCase && !t.ignoreCase {
		return false
	}
	texts, ok := literalsOf(from)
	return ok && all(texts, t.IsInstance)
}

type patternType struct {
	patterns []value.Regexp
}

func (t *patternType) expression() (string, value.Array) { return "Pattern", asValues(t.patterns) }

func (t *patternType) IsInstance(v value.Value) bool {
	text, ok := v.(value.String)
	if !ok {
		return false
	}
	matchesText := func(re value.Regexp) bool { return mustMatch(re, text) }
	return len(t.patterns) == 0 || slices.ContainsFunc(t.patterns, matchesText)
}

// mustMatch panics if the match times out. The package's comment says why.
func mustMatch(re value.Regexp, text value.String) bool {
	matched, err := re.MatchString(string(text))
	if err != nil {
		panic(err)
	}
	return matched
}

func (t *patternType) accepts(from value.Type, _ *comparison) bool {
	if len(t.patterns) == 0 {
		return isStringType(from)
	}
	if texts, ok := literalsOf(from); ok {
		return all(texts, t.IsInstance)
	}
	return value.Identical(t, from)
}

// Patterns returns the regular expressions of a Pattern or Regexp type.
func Patterns(t value.Type) ([]value.Regexp, bool) {
	switch t := Unalias(t).(type) {
	case *patternType:
		return t.patterns, true
	case *regexpType:
		if re, ok := t.only.(value.Regexp); ok {
			return []value.Regexp{re}, true
		}
		return nil, true
	}
	return nil, false
}

type regexpType struct {
	only value.Value
}

func (t *regexpType) expression() (string, value.Array) { return "Regexp", optionalParameter(t.only) }

func (t *regexpType) IsInstance(v value.Value) bool {
	return is[value.Regexp](v) && (t.only == nil || value.Identical(t.only, v))
}

func (t *regexpType) accepts(from value.Type, _ *comparison) bool {
	other, ok := from.(*regexpType)
	return ok && (t.only == nil || other.only != nil && t.IsInstance(other.only))
}

// timeType is Timestamp or Timespan.
type timeType struct {
	name string
	// min and max are nil if there is no such bound.
	min, max value.Value
}

func (t *timeType) expression() (string, value.Array) {
	single := t.min != nil && t.max != nil && value.Equal(t.min, t.max)
	return t.name, rangeParameters(t.min, t.max, t.min != nil, t.max != nil && !single)
}

func (t *timeType) IsInstance(v value.Value) bool {
	return v.TypeName() == t.name && (t.min == nil || inOrder(t.min, v)) && (t.max == nil || inOrder(v, t.max))
}

// inOrder reports whether a is at most b.
func inOrder(a, b value.Value) bool {
	if a == nil || b == nil {
		return false
	}
	order, ok := value.Compare(a, b)
	return ok && order <= 0
}

func (t *timeType) accepts(from value.Type, _ *comparison) bool {
	other, ok := from.(*timeType)
	if !ok || t.name != other.name {
		return false
	}
	return (t.min == nil || inOrder(t.min, other.min)) && (t.max == nil || inOrder(other.max, t.max))
}

type semVerType struct {
	ranges []*semver.Range
}

func (t *semVerType) expression() (string, value.Array) { return "SemVer", asValues(t.ranges) }

func (t *semVerType) IsInstance(v value.Value) bool {
	if !is[semver.Version](v) {
		return false
	}
	holdsVersion := func(r *semver.Range) bool { return r.Matches(v) }
	return len(t.ranges) == 0 || slices.ContainsFunc(t.ranges, holdsVersion)
}

func (t *semVerType) accepts(from value.Type, _ *comparison) bool {
	other, ok := from.(*semVerType)
	if !ok || len(t.ranges) == 0 {
		return ok
	}
	isCovered := func(inner *semver.Range) bool {
		return slices.ContainsFunc(t.ranges, func(outer *semver.Range) bool { return outer.Covers(inner) })
	}
	return len(other.ranges) > 0 && all(other.ranges, isCovered)
}

// runtimeType names a class of the host language. No value of the language is one.
type runtimeType struct {
	names value.Array
}

func (t *runtimeType) expression() (string, value.Array) { return "Runtime", t.names }

func (*runtimeType) IsInstance(value.Value) bool { return false }

func (t *runtimeType) accepts(from value.Type, _ *comparison) bool {
	other, ok := from.(*runtimeType)
	return ok && (t.names == nil || value.Identical(t.names, other.names))
}

func referenceAccepts(to value.Reference, from value.Type) bool {
	other, ok := from.(value.Reference)
	if to.Type == "" {
		return ok && other.Type != "Class"
	}
	return ok && strings.EqualFold(to.Type, other.Type) && (to.Title == "" || to.Title == other.Title)
}
