// Package vm runs Ruby 3.1 by walking its syntax trees.
//
// The interpreter either behaves exactly as Ruby does, or it refuses to go on. Any syntax, method, option or constant
// that it lacks stops the run with a [syntax.UnsupportedError], which no Ruby code can rescue. The caller can then
// hand the work to real Ruby. The packages of built-in classes use these terms:
//
//   - [Machine.Refuse] stops the run because the interpreter lacks something. It never returns.
//   - [Machine.Raise] raises a Ruby exception. It never returns either.
//   - [Machine.Spend] counts steps of work against the limit of the run.
//   - The Native of an [Object] is the Go value behind an instance of a built-in class.
//   - [Func] and [Method] take the least and the greatest number of arguments, and then the Go function.
//
// This package holds the object model, the evaluator, and the methods that need
// their internals: those of Kernel, Module, Proc and Exception. All other classes
// come from a [Library] of [Definition] values.
//
// A [Machine] is one instance of the interpreter, with its own classes and globals, used by one goroutine.
// Machines share only syntax trees and the library, and change neither. Exceptions and jumps travel
// as Go panics, which [Machine.Run] turns into errors.
package vm

import (
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

// Value is a Ruby object. It is nil, a bool, an int, a *big.Int that does not
// fit an int, a float64, a [Symbol], or a pointer to a [String], [Array], [Hash],
// [Range], [Regexp], [Match], [Proc], [Class] or [Object].
type Value = any

// Symbol is a Ruby symbol.
type Symbol = syntax.Symbol

// Truthy reports whether a condition takes v as true.
func Truthy(v Value) bool {
	if flag, ok := v.(bool); ok {
		return flag
	}
	return v != nil
}

// Header holds the fields that every object with an identity has.
type Header struct {
	// class is nil for a plain instance of a core class.
	class     *Class
	variables *variables
	// Watcher, if set, is told before each change of the object.
	Watcher *Watcher
	Frozen  bool
}

// Watcher learns of changes to objects that stand for values outside the machine.
// A header points to it, since an interface there would make every string and array larger.
type Watcher struct {
	Owner interface{ Modified() }
}

func (h *Header) header() *Header { return h }

// SetClass makes a new object an instance of a subclass of its core class.
func (h *Header) SetClass(class *Class) { h.class = class }

type hasHeader interface{ header() *Header }

// HeaderOf returns the header of v, or nil if v is a value without identity, such as a number.
func HeaderOf(v Value) *Header {
	if object, ok := v.(hasHeader); ok {
		return object.header()
	}
	return nil
}

// Encoding is the encoding of a string. Code that asks for any other is refused.
type Encoding uint8

// The encodings that the interpreter has.
const (
	UTF8   = Encoding(syntax.UTF8)
	Binary = Encoding(syntax.Binary)
	ASCII  = Encoding(syntax.ASCII)
)

// String is a Ruby string. Call [Machine.Modify] before changing it.
type String struct {
	Header
	text string
	// builder holds the text while the string is being appended to, so that appending takes linear time.
	builder  *strings.Builder
	Encoding Encoding
	content  content
}

// content caches which kind of bytes a string holds, so that indexing the string in a loop does not scan it each time.
type content uint8

const (
	unread content = iota
	onlyASCII
	validUTF8
	otherBytes
)

func contentOf(text string) content {
	switch {
	case IsASCII(text):
		return onlyASCII
	case utf8.ValidString(text):
		return validUTF8
	}
	return otherBytes
}

func (s *String) readContent() content {
	if s.content == unread {
		s.content = contentOf(s.text)
	}
	return s.content
}

// IsASCII is String#ascii_only?.
func (s *String) IsASCII() bool { return s.readContent() == onlyASCII }

// IsValid is String#valid_encoding?.
func (s *String) IsValid() bool {
	return s.Encoding == Binary || s.IsASCII() || s.Encoding == UTF8 && s.content == validUTF8
}

// Slice returns a new string of the bytes between two offsets, in the same encoding.
func (s *String) Slice(start, end int) *String {
	part := NewEncoded(s.text[start:end], s.Encoding)
	if s.content == onlyASCII {
		part.content = onlyASCII
	}
	return part
}

// NewString returns a string in UTF-8.
func NewString(text string) *String { return &String{text: text} }

// NewEncoded returns a string in the given encoding.
func NewEncoded(text string, encoding Encoding) *String {
	return &String{text: text, Encoding: encoding}
}

// Text returns the bytes of the string.
func (s *String) Text() string { return s.text }

// SetText replaces the bytes of the string.
func (s *String) SetText(text string) {
	s.text = text
	s.builder = nil
	s.content = unread
}

// Append adds bytes to the string.
func (s *String) Append(text string) {
	if s.builder == nil {
		s.builder = &strings.Builder{}
		s.builder.Grow(len(s.text) + len(text))
		s.builder.WriteString(s.text)
	}
	s.builder.WriteString(text)
	s.text = s.builder.String()
	if s.content == onlyASCII || s.content == validUTF8 {
		// The constants are in order from the narrowest kind to the widest, and the whole is of the wider kind.
		s.content = max(s.content, contentOf(text))
	} else {
		s.content = unread
	}
}

// Array is a Ruby array. Call [Machine.Modify] before changing it.
type Array struct {
	Header
	Items []Value
	// prependBuffer is the buffer that Prepend made last. Items may still be its tail, with free places before it.
	prependBuffer *[]Value
}

// Prepend puts values before the items. It keeps room at the front, so that prepending takes linear time.
func (a *Array) Prepend(values []Value) {
	length := len(values) + len(a.Items)
	var buffer []Value
	if a.prependBuffer != nil {
		buffer = *a.prependBuffer
	}
	start := len(buffer) - cap(a.Items)
	hasRoom := start >= len(values) && len(a.Items) > 0 && &buffer[start] == &a.Items[0]
	if !hasRoom {
		// The new buffer has spare places at both ends.
		start = len(values) + length/2
		buffer = make([]Value, start+len(a.Items)+length/2)
		copy(buffer[start:], a.Items)
		a.prependBuffer = &buffer
	}
	a.Items = buffer[start-len(values):][:length]
	copy(a.Items, values)
}

// NewArray returns an array that takes over the given slice.
func NewArray(items ...Value) *Array { return &Array{Items: items} }

// NewStrings returns an array of new strings.
func NewStrings(texts []string) *Array {
	items := make([]Value, len(texts))
	for i, text := range texts {
		items[i] = NewString(text)
	}
	return NewArray(items...)
}

// Range is a Ruby range.
type Range struct {
	Header
	From, To  Value
	Exclusive bool
}

// Regexp is a Ruby regular expression.
type Regexp struct {
	Header
	Compiled *rubyregexp.Regexp
	// Text caches the result of to_s.
	Text *String
	// LastMiss is the last text in which nothing matched, or empty. Hiera back ends try the same patterns on one name for every key.
	LastMiss string
}

// Match is a MatchData.
type Match struct {
	Header
	Found *rubyregexp.Match
	// Encoding is that of the string that was searched.
	Encoding Encoding
}

// Group returns a group as a string, or nil if it took no part in the match.
func (m *Match) Group(i int) Value {
	if i < 0 || i >= m.Found.Len() {
		return nil
	}
	text, matched := m.Found.Group(i)
	if !matched {
		return nil
	}
	return NewEncoded(text, m.Encoding)
}

// Object is an instance of any other class.
type Object struct {
	Header
	// Native is the Go value behind an instance of a built-in class, such as a Time. If it has a method "Copy() any", dup
	// and clone call that method.
	Native any
}

// NewObject returns an instance of a class, without calling initialize.
func NewObject(class *Class, native any) *Object {
	return &Object{Header: Header{class: class}, Native: native}
}

// As returns v as a T, or else the Go value behind v if that value is a T.
func As[T any](v Value) (T, bool) {
	typed, ok := v.(T)
	if object, isObject := v.(*Object); !ok && isObject {
		typed, ok = object.Native.(T)
	}
	return typed, ok
}
