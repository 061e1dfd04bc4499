// Package filetree holds the code that recursive file resources and tidy share when they walk directories: which paths the catalog manages,
// patterns for names, and a limit on the number of entries.
package filetree

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Patterns are shell patterns for a name within a directory.
type Patterns []string

// Match reports whether any pattern matches name. Unless hidden is set, only a dot matches a leading dot.
func (p Patterns) Match(name string, hidden bool) bool {
	for _, pattern := range p {
		namesDot := strings.HasPrefix(strings.TrimPrefix(pattern, `\`), ".")
		if !hidden && strings.HasPrefix(name, ".") && !namesDot {
			continue
		}
		if matched, _ := path.Match(inGoSyntax(pattern), name); matched {
			return true
		}
	}
	return false
}

// MatchAnyCase is Match, without hidden, that takes no notice of case.
func (p Patterns) MatchAnyCase(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		const includeHidden = false
		lowered := Patterns{strings.ToLower(pattern)}
		return lowered.Match(strings.ToLower(name), includeHidden)
	})
}

// inGoSyntax respells character classes: Go negates only with ^, and refuses a bare - at either end.
func inGoSyntax(pattern string) string {
	if !strings.Contains(pattern, "[") {
		return pattern
	}
	var out []byte
	// first is the index at which the members of the open class start, or -1 outside a class.
	first := -1
	for i := 0; i < len(pattern); i++ {
		c := pattern[i]
		switch {
		case c == '\\' && i+1 < len(pattern):
			i++
			out = append(out, c)
			c = pattern[i]
		case first < 0:
			if c == '[' {
				first = i + 1
			}
		case i == first && pattern[i-1] == '[' && (c == '!' || c == '^'):
			c = '^'
			first = i + 1
		case c == '-' && (i == first || strings.HasPrefix(pattern[i+1:], "]")):
			out = append(out, '\\')
		case c == ']':
			first = -1
		}
		out = append(out, c)
	}
	return string(out)
}

// warnAbove is the number of entries above which a walk with no max_files logs a warning.
const warnAbove = 1000

// Counter counts the entries that a walk finds, and enforces max_files.
type Counter struct {
	// Limit is max_files. With 0 there is only a warning, and with -1 there is no warning either.
	Limit int
	Log   resource.Logger
	count int
}

// Add counts more entries, and fails once they are too many.
func (c *Counter) Add(entries int) error {
	before := c.count
	c.count += entries
	if c.Limit > 0 && c.count > c.Limit {
		return fmt.Errorf("recursion finds more than the %d entries that max_files allows", c.Limit)
	}
	if c.Limit == 0 && before <= warnAbove && c.count > warnAbove {
		c.Log.Log(resource.Warning, fmt.Sprintf("recursion finds over %d entries; set max_files if that is meant", warnAbove))
	}
	return nil
}
