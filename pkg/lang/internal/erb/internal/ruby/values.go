// Package ruby runs parsed templates, with the results of Ruby 3.1.
//
// Each class's methods are a switch on the name, so nothing is set up before a
// render. A method reads its arguments and block through [call], which notes
// what was read: a form of call that the method did not expect is refused, and
// never ignored. Exceptions, jumps and refusals unwind as panics, none of which
// leaves [Render].
package ruby

import (
	"math/big"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/rubyregexp"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/erb/internal/parse"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// object is a Ruby value: nil, a bool, an int, a *big.Int too large for an int,
// a float64, a symbol, a *rubyregexp.Regexp, a *rubyregexp.Match, or one of this package's types.
type object = any

type symbol = parse.Symbol

// state is what a mutable object knows of itself.
type state struct {
	frozen bool
	// origin is set in a copy of a Puppet value.
	origin *origin
}

type str struct {
	state
	text string
	// binary is set where Ruby's encoding would be ASCII-8BIT.
	binary bool
	// tail, if set, holds text with room to append.
	tail *strings.Builder
}

type array struct {
	state
	items []object
}

type span struct {
	from, to  object
	exclusive bool
}

// class is a class or module, by its full name.
type class string

// opaque is a Puppet value with no counterpart here, such as a type or a Sensitive.
type opaque struct{ value.Value }

// wrapper is a template's self, and scopeObject its scope.
type (
	wrapper     struct{}
	scopeObject struct{}
)

func truthy(v object) bool { return v != nil && v != false }

func is[T any](v object) bool {
	_, ok := v.(T)
	return ok
}

func (in *interp) str(text string) *str {
	in.checkText(len(text))
	in.spend(1 + len(text)/bytesPerStep)
	return in.strs.hold(str{text: text})
}

func (in *interp) binary(text string) *str {
	s := in.str(text)
	s.binary = true
	return s
}

func (in *interp) array(items ...object) *array {
	in.checkLength(len(items))
	in.spend(1 + len(items)/elementsPerStep)
	return in.arrays.hold(array{items: items})
}

func (in *interp) strings(texts []string) *array {
	return in.array(mapped(texts, func(text string) object { return in.str(text) })...)
}

func mapped[T, U any](items []T, f func(T) U) []U {
	result := make([]U, len(items))
	for i, item := range items {
		result[i] = f(item)
	}
	return result
}

func (in *interp) checkText(length int) {
	if length > function.MaxStringBytes || length < 0 {
		in.stop("this string is longer than %d MiB, which is the limit", function.MaxStringBytes>>20)
	}
}

func (in *interp) checkLength(length int) {
	if length > function.MaxElements || length < 0 {
		in.stop("this collection has more than %d elements, which is the limit", function.MaxElements)
	}
}

// write appends to text that is being built, within the limits.
func (in *interp) write(out *strings.Builder, text string) {
	in.checkText(out.Len() + len(text))
	in.spend(1 + len(text)/bytesPerStep)
	out.WriteString(text)
}

func (in *interp) appendText(s *str, text string) {
	in.change(&s.state)
	if s.tail == nil {
		s.tail = &strings.Builder{}
		in.write(s.tail, s.text)
	}
	in.write(s.tail, text)
	s.text = s.tail.String()
}

func (in *interp) setText(s *str, text string) *str {
	in.change(&s.state)
	s.text, s.tail = in.str(text).text, nil
	return s
}

func (in *interp) setItems(a *array, items []object) *array {
	in.change(&a.state)
	in.checkLength(len(items))
	a.items = items
	return a
}

// change comes before any mutation.
func (in *interp) change(s *state) {
	if s.frozen {
		in.raise("FrozenError", "a frozen object cannot be changed")
	}
	if s.origin != nil {
		in.noteChange(s.origin)
	}
}

func stateOf(v object) *state {
	switch v := v.(type) {
	case *str:
		return &v.state
	case *array:
		return &v.state
	case *hash:
		return &v.state
	case set:
		return &v.members.state
	}
	return nil
}

func (in *interp) duplicate(v object) object {
	switch v := v.(type) {
	case *str:
		return &str{text: v.text, binary: v.binary}
	case *array:
		return in.array(slices.Clone(v.items)...)
	case *hash:
		h := in.filter(v, func(entry) bool { return true })
		h.fallback, h.fallbackProc = v.fallback, v.fallbackProc
		return h
	case set:
		return in.newSet(v.members.keys())
	}
	return v
}

func classOf(v object) class {
	switch v := v.(type) {
	case nil:
		return "NilClass"
	case bool:
		if v {
			return "TrueClass"
		}
		return "FalseClass"
	case int, *big.Int:
		return "Integer"
	case float64:
		return "Float"
	case *str:
		return "String"
	case symbol:
		return "Symbol"
	case *array:
		return "Array"
	case *hash:
		return "Hash"
	case span:
		return "Range"
	case *rubyregexp.Regexp:
		return "Regexp"
	case *rubyregexp.Match:
		return "MatchData"
	case *proc:
		return "Proc"
	case *enumerator:
		return "Enumerator"
	case set:
		return "Set"
	case *instant:
		return "Time"
	case address:
		return "IPAddr"
	case *exception:
		return v.class
	case class:
		return "Class"
	case wrapper:
		return "Puppet::Parser::TemplateWrapper"
	case part:
		return class(v)
	case scopeObject:
		return "Puppet::Parser::Scope"
	case opaque:
		if is[value.Sensitive](v.Value) {
			return sensitiveClass
		}
		return class(puppetPrefix + v.TypeName())
	}
	return "Object"
}
