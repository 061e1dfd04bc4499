package types

import (
	"github.com/bunraku-project/bunraku/pkg/lang/internal/timedata"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/uri"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// uriType is URI, with a matcher for each part of the URI that it constrains.
type uriType struct {
	parts *value.Hash
}

func newURIType(args value.Array) (value.Type, error) {
	if text, ok := args[0].(value.String); ok && len(args) == 1 {
		u, err := uri.Parse(string(text))
		if err != nil {
			return nil, err
		}
		return &uriType{u.Parts()}, nil
	}
	parts, err := single[*value.Hash](args, "a string or a hash")
	if err != nil {
		return nil, err
	}
	for name := range parts.All() {
		if _, ok := new(uri.URI).Attribute(name.String()); !ok {
			return nil, expected("the name of a part of a URI", name)
		}
	}
	return &uriType{parts}, nil
}

func (t *uriType) expression() (string, value.Array) {
	if t.parts.Len() == 0 {
		return "URI", nil
	}
	return "URI", value.Array{t.parts}
}

func (t *uriType) IsInstance(v value.Value) bool {
	u, ok := v.(*uri.URI)
	return ok && attributesMatch(t.parts, u)
}

func (t *uriType) accepts(from value.Type, c *comparison) bool {
	other, ok := from.(*uriType)
	return ok && matchersAccept(t.parts, other.parts, c)
}

// matches is the test of a case option: by pattern, by type or by equality.
func matches(matcher, v value.Value) bool {
	switch matcher := matcher.(type) {
	case value.Regexp:
		text, ok := v.(value.String)
		return ok && mustMatch(matcher, text)
	case value.Type:
		return matcher.IsInstance(v)
	}
	return value.Equal(matcher, v)
}

func attributesMatch(matchers *value.Hash, v value.Attributed) bool {
	for name, matcher := range matchers.All() {
		if attribute, _ := v.Attribute(name.String()); !matches(matcher, attribute) {
			return false
		}
	}
	return true
}

// matchersAccept reports whether each of the matchers is met by the one of the same name among others.
func matchersAccept(matchers, others *value.Hash, c *comparison) bool {
	for name, matcher := range matchers.All() {
		other, present := others.Get(name)
		to, _ := matcher.(value.Type)
		from, _ := other.(value.Type)
		narrower := to != nil && from != nil && c.assignable(to, from)
		if !present {
			return false
		}
		if !narrower && !matches(matcher, other) && !value.Identical(matcher, other) {
			return false
		}
	}
	return true
}

// Arithmetic applies a binary operator where an operand is a Timestamp or a Timespan, or where the left operand is a URI or a Binary. For
// other operands ok is false.
func Arithmetic(op string, left, right value.Value) (result value.Value, ok bool, err error) {
	switch base := left.(type) {
	case *uri.URI:
		if op == "+" && (is[value.String](right) || is[*uri.URI](right)) {
			result, err = base.Resolve(right.String())
			return result, true, err
		}
	case value.Binary:
		if more, ok := right.(value.Binary); ok && op == "+" {
			return base + more, true, nil
		}
	case value.Array, *value.Hash:
		return nil, false, nil
	}
	return timedata.Arithmetic(op, left, right)
}
