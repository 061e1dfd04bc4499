package core

import (
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

func patternFunctions() []function.Function {
	const target = "Variant[String, Array[String]] $target, "
	const replacement = ", Variant[String, Hash[String, String]] $replacement, "
	const flagsAndEncoding = "Optional[Pattern[/^[GEIM]*$/]] $flags?, Enum['N', 'E', 'S', 'U'] $encoding?"
	return []function.Function{
		function.Define("match", "Variant[String, Array[String]] $text, Any $pattern",
			"Returns an array of a pattern's match in a string and its groups, or undef if there is no match.", match),
		function.Define("split", "String $text, Variant[String, Regexp, Type[Regexp]] $pattern",
			"Cuts a string at each match of a regular expression.", split),
		overloaded("regsubst", "Replaces the first match of a regular expression, or with the flag G every match.",
			overload(target+"String $pattern"+replacement+flagsAndEncoding, regsubst),
			overload(target+"Variant[Regexp, Type[Regexp]] $pattern"+replacement+"Enum['', 'G'] $flags?", regsubst)),
	}
}

// compiledPatterns keeps, for one compile, the patterns that were given as strings.
type compiledPatterns map[patternKey]*rubyregexp.Regexp

type patternKey struct {
	source string
	flags  rubyregexp.Flags
}

// regexpOf returns the pattern that a string, a Regexp or a Regexp type stands for.
func regexpOf(c *function.Call, pattern value.Value, flags rubyregexp.Flags) (*rubyregexp.Regexp, error) {
	key := patternKey{flags: flags}
	switch pattern := pattern.(type) {
	case value.Regexp:
		return pattern.Regexp, nil
	case value.Type:
		if patterns, _ := types.Patterns(pattern); len(patterns) > 0 {
			return patterns[0].Regexp, nil
		}
	case value.String:
		key.source = string(pattern)
	}
	known := function.State[compiledPatterns](c.Scope)
	if re, ok := (*known)[key]; ok {
		return re, nil
	}
	re, err := c.Scope.Environment().Regexp(key.source, flags)
	if err != nil {
		return nil, err
	}
	// A full cache is started afresh, which bounds its memory.
	const maxCached = 1000
	if *known == nil || len(*known) == maxCached {
		*known = compiledPatterns{}
	}
	(*known)[key] = re
	return re, nil
}

func match(c *function.Call) (value.Value, error) {
	return oneOrEach(c.Args[0], func(text string) (value.Value, error) { return firstMatch(c, text, c.Args[1]) })
}

// firstMatch returns the groups of the first pattern that matches, since pattern may be an array or a type with several.
func firstMatch(c *function.Call, text string, pattern value.Value) (value.Value, error) {
	choices, several := pattern.(value.Array)
	if t, ok := pattern.(value.Type); ok {
		choices, several = types.Alternatives(t)
	}
	for _, choice := range choices {
		if groups, err := firstMatch(c, text, choice); err != nil || !value.IsUndef(groups) {
			return groups, err
		}
	}
	if several {
		return value.Undef{}, nil
	}
	if name := pattern.TypeName(); name != "String" && name != "Regexp" {
		return nil, fmt.Errorf("match() takes a string, a regular expression, a Pattern or an array of them, not %s", types.Describe(pattern))
	}
	re, err := regexpOf(c, pattern, 0)
	if err != nil {
		return nil, err
	}
	m, err := re.Find(text, 0)
	if m == nil {
		return value.Undef{}, err
	}
	groups := make(value.Array, m.Len())
	for i := range groups {
		groups[i] = value.Undef{}
		if group, ok := m.Group(i); ok {
			groups[i] = value.String(group)
		}
	}
	return groups, nil
}

func split(c *function.Call) (value.Value, error) {
	re, err := regexpOf(c, c.Args[1], 0)
	if err != nil {
		return nil, err
	}
	fields, err := re.Split(c.Text(0), 0)
	return value.Strings(fields...), err
}

func regsubst(c *function.Call) (value.Value, error) {
	pattern, replacementArg, letters := c.Args[1], c.Args[2], c.Text(3)
	var flags rubyregexp.Flags
	for _, letter := range letters {
		switch letter {
		case 'I':
			flags |= rubyregexp.IgnoreCase
		case 'E':
			flags |= rubyregexp.Extended
		case 'M':
			flags |= rubyregexp.Multiline
		}
	}
	re, err := regexpOf(c, pattern, flags)
	if err != nil {
		return nil, err
	}
	substitute := re.SubFunc
	if strings.Contains(letters, "G") {
		substitute = re.GsubFunc
	}
	replace := func(m *rubyregexp.Match) (string, error) {
		table, ok := replacementArg.(*value.Hash)
		if !ok {
			return m.Expand(replacementArg.String())
		}
		matched, _ := m.Group(0)
		replacement, _ := table.Lookup(matched)
		return replacement.String(), nil
	}
	return oneOrEach(c.Args[0], func(text string) (value.Value, error) {
		text, err := substitute(text, replace)
		return value.String(text), err
	})
}
