package text

import (
	"iter"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

// stepsPerMatch is the approximate cost of finding and keeping one match, in steps of the run's work limit.
const stepsPerMatch = 8

func substitutionMethods() vm.Methods {
	return vm.Methods{
		"sub gsub": vm.Method(1, 2, func(c vm.Call, s *vm.String) vm.Value {
			if lacksReplacement(c) {
				return enumerator(c)
			}
			if result := substitute(c, s); result != nil {
				return result
			}
			return copyOf(s)
		}),
		"sub! gsub!": vm.Method(1, 2, func(c vm.Call, s *vm.String) vm.Value {
			if _, isPattern := c.Args[0].(*vm.Regexp); !isPattern && !isGlobal(c) {
				// An argument that is not a string raises before a frozen receiver does.
				patternText(c, c.Args[0])
			}
			c.Modify(s)
			if lacksReplacement(c) {
				return enumerator(c)
			}
			if result := substitute(c, s); result != nil {
				return replace(c, s, result)
			}
			return nil
		}),
		"scan": vm.Method(1, 1, scan),
	}
}

func isGlobal(c vm.Call) bool { return c.Name[0] == 'g' }

// lacksReplacement reports whether gsub has neither a second argument nor a block. For sub, lacking both is an error.
func lacksReplacement(c vm.Call) bool {
	lacks := len(c.Args) == 1 && c.Block == nil
	if lacks && !isGlobal(c) {
		c.Raise("ArgumentError", "wrong number of arguments (given 1, expected 2)")
	}
	return lacks
}

// soughtPattern returns the pattern for the first argument, where a string stands for itself.
// It is nil if that string does not occur.
func soughtPattern(c vm.Call, s *vm.String) *rubyregexp.Regexp {
	c.SpendBytes(len(s.Text()))
	if pattern, ok := c.Args[0].(*vm.Regexp); ok {
		checkSubject(c, pattern, s)
		return pattern.Compiled
	}
	sought := searchText(c, s, patternText(c, c.Args[0]))
	mustBeValid(c, s)
	if sought == "" && s.Encoding == vm.Binary && !s.IsASCII() {
		c.Refuse("looking for an empty string in binary data")
	}
	if !strings.Contains(s.Text(), sought) {
		return nil
	}
	return rubyregexp.Literal(sought)
}

// matches yields each match of the first argument, and leaves the last in $~.
func matches(c vm.Call, s *vm.String) iter.Seq[*vm.Match] {
	return func(yield func(*vm.Match) bool) {
		pattern := soughtPattern(c, s)
		if pattern == nil {
			c.SetLastMatch(nil)
			return
		}
		text := s.Text()
		var last *vm.Match
		for found, err := range pattern.All(text) {
			checkSearch(c, err)
			c.Spend(stepsPerMatch + found.Len())
			last = &vm.Match{Found: found, Encoding: s.Encoding}
			c.SetMatchForBlock(last, c.Block)
			goesOn := yield(last)
			if s.Text() != text {
				c.Refuse("changing a string while %s goes through it", c.Name)
			}
			if !goesOn {
				break
			}
		}
		c.SetLastMatch(last)
	}
}

// substitute returns the result of sub or gsub, or nil if nothing matches.
func substitute(c vm.Call, s *vm.String) *vm.String {
	replacement := replacementArgument(c)
	text := s.Text()
	var result *vm.String
	copied := 0
	for match := range matches(c, s) {
		if result == nil {
			result = withEncodingOf(s, "")
		}
		start, end := match.Found.Span(0)
		added := replacementFor(c, match, replacement)
		appendPart(c, result, text[copied:max(copied, start)], s.Encoding)
		concat(c, result, added)
		copied = end
		if !isGlobal(c) {
			break
		}
	}
	if result != nil {
		appendPart(c, result, text[copied:], s.Encoding)
	}
	return result
}

// appendPart is concat for bare text, and allocates no Ruby string for it in the usual case.
func appendPart(c vm.Call, target *vm.String, text string, encoding vm.Encoding) {
	if target.Encoding != encoding {
		concat(c, target, vm.NewEncoded(text, encoding))
		return
	}
	c.CheckBytes(len(target.Text()) + len(text))
	c.SpendBytes(len(text))
	target.Append(text)
}

// replacementArgument returns a string or a hash, or nil if the block gives the replacements.
func replacementArgument(c vm.Call) vm.Value {
	if len(c.Args) < 2 {
		return nil
	}
	if _, isString := c.Args[1].(*vm.String); !isString {
		if table := c.TryHash(c.Args[1]); table != nil {
			return table
		}
	}
	return c.ToString(c.Args[1])
}

func replacementFor(c vm.Call, match *vm.Match, replacement vm.Value) *vm.String {
	switch replacement := replacement.(type) {
	case *vm.Hash:
		return c.Stringify(c.Send(replacement, "[]", match.Group(0)))
	case *vm.String:
		if !strings.Contains(replacement.Text(), `\`) {
			return replacement
		}
		expanded, err := match.Found.Expand(replacement.Text())
		checkSearch(c, err)
		if replacement.IsASCII() {
			return vm.NewEncoded(expanded, match.Encoding)
		}
		if replacement.Encoding != match.Encoding && !vm.IsASCII(match.Found.Subject()) {
			c.Refuse("a replacement in another encoding")
		}
		return withEncodingOf(replacement, expanded)
	}
	return c.Stringify(c.Yield(c.Block, match.Group(0)))
}

func scan(c vm.Call, s *vm.String) vm.Value {
	all := vm.NewArray()
	for match := range matches(c, s) {
		var found vm.Value
		if match.Found.Len() > 1 {
			found = groupsFrom(c, match, 1)
		} else {
			found = match.Group(0)
		}
		if c.Block == nil {
			push(c, all, found)
		} else {
			c.Yield(c.Block, found)
		}
	}
	if c.Block != nil {
		return s
	}
	return all
}
