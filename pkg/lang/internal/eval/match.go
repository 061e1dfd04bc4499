package eval

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/text/rawtext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/semver"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// anyPasses is [slices.ContainsFunc] for a test that can fail.
func anyPasses(values value.Array, test func(value.Value) (bool, error)) (bool, error) {
	for _, v := range values {
		if passes, err := test(v); passes || err != nil {
			return passes, err
		}
	}
	return false, nil
}

// search matches a string, and on success sets the match variables. Anything else does not match.
func (s *scope) search(subject value.Value, pattern value.Regexp) (bool, error) {
	text, ok := subject.(value.String)
	if !ok {
		return false, nil
	}
	match, err := pattern.Find(string(text), 0)
	if match != nil {
		s.match = match
	}
	return match != nil, err
}

// matches is the operator =~.
func (s *scope) matches(subject, pattern value.Value) (bool, error) {
	var regexp value.Regexp
	switch pattern := pattern.(type) {
	case value.Type:
		return pattern.IsInstance(subject), nil
	case *semver.Range:
		return pattern.Matches(subject), nil
	case value.Regexp:
		regexp = pattern
	case value.String:
		var known bool
		regexp, known = s.patterns[string(pattern)]
		if !known {
			var err error
			if regexp.Regexp, err = s.env.Regexp(string(pattern), 0); err != nil {
				return false, fmt.Errorf("the string on the right is not a valid regular expression: %w", err)
			}
			s.patterns[string(pattern)] = regexp
		}
	default:
		return false, fmt.Errorf("a match needs a regular expression, a string or a type on its right, not %s", describe(pattern))
	}
	if _, ok := subject.(value.String); !ok {
		return false, fmt.Errorf("a regular expression matches only a String, and the left side is %s", describe(subject))
	}
	return s.search(subject, regexp)
}

// fits is how a case or a selector compares its subject with an option.
func (s *scope) fits(subject, pattern value.Value) (bool, error) {
	if err := s.checkMatch(subject, pattern); err != nil {
		return false, err
	}
	switch pattern := pattern.(type) {
	case value.Default:
		return true, nil
	case value.Regexp:
		return s.search(subject, pattern)
	case value.Type:
		return pattern.IsInstance(subject), nil
	case *semver.Range:
		return pattern.Matches(subject), nil
	case semver.Version:
		if text, ok := subject.(value.String); ok {
			version, err := semver.Parse(string(text))
			return err == nil && value.Equal(version, pattern), nil
		}
	case value.Array:
		array, ok := subject.(value.Array)
		if !ok || len(array) != len(pattern) {
			return false, nil
		}
		return s.allFit(array, pattern)
	case *value.Hash:
		hash, ok := subject.(*value.Hash)
		if !ok {
			return false, nil
		}
		values := pattern.Keys()
		for i, key := range values {
			values[i], _ = hash.Get(key)
		}
		return s.allFit(values, pattern.Values())
	}
	return value.Equal(subject, pattern), nil
}

func (s *scope) allFit(subjects, patterns value.Array) (bool, error) {
	for i := range patterns {
		if fits, err := s.fits(subjects[i], patterns[i]); !fits || err != nil {
			return false, err
		}
	}
	return true, nil
}

// contains is the operator in.
func (s *scope) contains(haystack, needle value.Value) (bool, error) {
	switch haystack := haystack.(type) {
	case value.String:
		if regexp, ok := needle.(value.Regexp); ok {
			return s.search(haystack, regexp)
		}
		text, ok := needle.(value.String)
		if !ok {
			return false, nil
		}
		lowerHaystack := rawtext.ToLower(string(haystack))
		lowerNeedle := rawtext.ToLower(string(text))
		return strings.Contains(lowerHaystack, lowerNeedle), nil
	case value.Binary:
		return containsBytes(string(haystack), needle), nil
	case *value.Hash:
		return s.contains(haystack.Keys(), needle)
	case *semver.Range:
		return haystack.Matches(needle), nil
	case value.Array:
		if err := s.Spend(len(haystack) / elementsPerStep); err != nil {
			return false, err
		}
		switch needle := needle.(type) {
		case value.Regexp:
			return anyPasses(haystack, func(element value.Value) (bool, error) { return s.search(element, needle) })
		case value.String, semver.Version:
			// For these two, each element is a pattern, as an option of a case is.
			return anyPasses(haystack, func(element value.Value) (bool, error) { return s.fits(needle, element) })
		case value.Type:
			return slices.ContainsFunc(haystack, needle.IsInstance), nil
		}
		return slices.ContainsFunc(haystack, func(element value.Value) bool { return value.Equal(element, needle) }), nil
	}
	return false, nil
}

func containsBytes(haystack string, needle value.Value) bool {
	switch needle := needle.(type) {
	case value.Binary:
		return strings.Contains(haystack, string(needle))
	case value.String:
		return strings.Contains(haystack, string(needle))
	case value.Integer:
		return 0 <= needle && needle < 256 && strings.IndexByte(haystack, byte(needle)) >= 0
	}
	return false
}
