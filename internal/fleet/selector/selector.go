// Package selector matches nodes' names and facts against the terms of a target.
package selector

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// FactsFit reports whether each wanted fact, named by its dotted path, matches its pattern. It fails if the answer
// depends on a fact that the node could not gather.
func FactsFit(wanted map[string]string, facts *value.Hash) (bool, error) {
	var undecided error
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		fact := dig(facts, name)
		if factFits(strings.ToLower(wanted[name]), fact) {
			continue
		}
		// A fact that is unknown, in whole or in part, might have matched. A hash never does.
		unknown := value.CheckKnown(fact)
		if _, isHash := fact.(*value.Hash); isHash || unknown == nil {
			return false, nil
		}
		undecided = cmp.Or(undecided, unknown)
	}
	return undecided == nil, undecided
}

// IsPattern reports whether text is a pattern, and not a plain name or value.
func IsPattern(text string) bool { return strings.ContainsAny(text, "*?[") }

// Matches is like path.Match, but a wildcard also matches a slash.
func Matches(pattern, text string) (bool, error) {
	// path.Match treats only the slash specially, so another byte takes its place.
	pattern = strings.ReplaceAll(pattern, "/", "\x00")
	text = strings.ReplaceAll(text, "/", "\x00")
	return path.Match(pattern, text)
}

// Fits reports whether text is, or matches, a pattern. A malformed one matches nothing.
func Fits(pattern, text string) bool {
	if pattern == text || !IsPattern(pattern) {
		return pattern == text
	}
	matched, _ := Matches(pattern, text)
	return matched
}

// dig follows a dotted path, in which a key may itself hold dots. It returns nil if nothing is there.
func dig(v value.Value, dotted string) value.Value {
	for end := len(dotted); end > 0; end = strings.LastIndexByte(dotted[:end], '.') {
		var child value.Value
		switch v := v.(type) {
		case value.Unknown:
			return v
		case *value.Hash:
			if found, ok := v.Lookup(dotted[:end]); ok {
				child = found
			}
		case value.Array:
			if i, err := strconv.Atoi(dotted[:end]); err == nil && i >= 0 && i < len(v) {
				child = v[i]
			}
		}
		if child != nil && end == len(dotted) {
			return child
		}
		if child != nil {
			return dig(child, dotted[end+1:])
		}
	}
	return nil
}

// factFits reports whether a fact matches a pattern in lower case. It ignores case, as Puppet's == does. A list
// matches if any of its items does.
func factFits(pattern string, fact value.Value) bool {
	switch fact := fact.(type) {
	case value.String:
		return Fits(pattern, strings.ToLower(string(fact)))
	case value.Integer, value.Float, value.Boolean:
		return Fits(pattern, string(value.AppendJSON(nil, fact)))
	case value.Array:
		return slices.ContainsFunc(fact, func(item value.Value) bool { return factFits(pattern, item) })
	default:
		return false
	}
}
