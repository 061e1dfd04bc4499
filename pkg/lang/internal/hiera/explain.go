package hiera

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Explanation collects the steps of a lookup, as indented lines. A nil one collects nothing.
type Explanation struct {
	// Options asks for the search for lookup_options too.
	Options bool

	text  strings.Builder
	depth int
	// foundIn holds, for each key, the places that had a value for it.
	foundIn map[string][]string
}

func (e *Explanation) String() string { return e.text.String() }

func (e *Explanation) coversOptions() bool { return e != nil && e.Options }

func (e *Explanation) note(format string, args ...any) {
	if e != nil {
		indent := strings.Repeat("  ", e.depth)
		e.text.WriteString(indent + fmt.Sprintf(format, args...) + "\n")
	}
}

// enter notes a heading, and indents the following lines until leave is called.
func (e *Explanation) enter(format string, names ...string) (leave func()) {
	if e == nil {
		return func() {}
	}
	args := make([]any, len(names))
	for i, name := range names {
		args[i] = name
	}
	e.note(format, args...)
	e.depth++
	return func() { e.depth-- }
}

func (e *Explanation) location(s *source, outcome string) {
	if e != nil {
		e.note("%s: %s", cmp.Or(s.location, s.level.function+"()"), outcome)
	}
}

// found notes that a source has a value for a key.
func (e *Explanation) found(s *source, key string, v value.Value) {
	e.location(s, "found "+types.Literal(v))
	if e.foundIn == nil {
		e.foundIn = map[string][]string{}
	}
	e.foundIn[key] = append(e.foundIn[key], cmp.Or(s.location, "the level '"+s.level.name+"'"))
}

func (e *Explanation) result(v value.Value) {
	switch {
	case e == nil:
	case v == nil:
		e.note("Not found")
	default:
		e.note("Result: %s", types.Literal(v))
	}
}
