package environment

import (
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/bunraku-project/bunraku/internal/sys/memo"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

// Code can make a new pattern for every node, so the cache limits both the number and the length of its patterns.
const (
	maxPatterns    = 256
	longestPattern = 256
)

type patternKey struct {
	source string
	flags  rubyregexp.Flags
}

type patterns = lru.Cache[patternKey, *rubyregexp.Regexp]

// Regexp compiles a pattern that code or data gives as a string. Most such patterns recur in every compile.
func (e *Environment) Regexp(source string, flags rubyregexp.Flags) (*rubyregexp.Regexp, error) {
	if len(source) > longestPattern {
		return rubyregexp.Compile(source, flags)
	}
	known, _ := Cached(e, "", func() (*patterns, error) {
		return memo.NewCache[patternKey, *rubyregexp.Regexp](maxPatterns), nil
	})
	if re, found := known.Get(patternKey{source, flags}); found {
		return re, nil
	}
	// The pattern may be part of a large text, which the cache should not keep in memory.
	source = strings.Clone(source)
	re, err := rubyregexp.Compile(source, flags)
	if err == nil {
		known.Add(patternKey{source, flags}, re)
	}
	return re, err
}
