// Package rubyregexp matches regular expressions as Ruby does.
//
// Compile only parses a pattern. The first match translates it for one of two
// engines: Go's regexp where the pattern and the subject rule out every
// difference from Ruby, and the backtracking regexp2 otherwise, under a time-out.
//
// These features are refused with an error that names them: subexpression calls (\g), conditionals, the absence operator
// (?~...), \X, and the options (?a), (?d) and (?u). Two kinds of back-reference are refused too: one inside the group that
// it refers to, as in (a\1), and one in the same loop as its group if the loop's body can match the empty string, as in
// (?:(a?)\1)*. Case-insensitive matching compares one character with one character, so "ß" does not match "ss".
package rubyregexp

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2"
)

// Flags are the options that follow a Ruby regular expression literal.
type Flags uint8

// The flags have the values of Ruby's Regexp constants.
const (
	// IgnoreCase is the option i.
	IgnoreCase Flags = 1 << iota
	// Extended is the option x, under which white space and comments are ignored.
	Extended
	// Multiline is the option m, under which a dot also matches a newline.
	Multiline
)

// FixedEncoding is the option u. It changes nothing about how UTF-8 text matches.
const FixedEncoding Flags = 16

// Timeout is how long one search may take.
const Timeout = 2 * time.Second

// TimeoutError reports a search that was abandoned. It omits the subject, which may be a secret.
type TimeoutError struct {
	Source string
}

func (e *TimeoutError) Error() string {
	return fmt.Sprintf("matching the regular expression /%s/ took longer than the limit of %s", e.Source, Timeout)
}

// Regexp is a compiled pattern. It is safe for concurrent use.
type Regexp struct {
	source  string
	flags   Flags
	tree    *tree
	timeout time.Duration
	isASCII bool

	// Unicode classes are slow to compile, so ASCII subjects get programs of their own.
	ascii, unicode programs
}

// programs holds the compiled forms of a pattern. Each is made when it is first needed.
type programs struct {
	linearOnce sync.Once
	// linear is nil if Go's regexp refuses the translation.
	linear *regexp.Regexp

	membersOnce sync.Once
	// members says which ASCII characters match, if the pattern is one class.
	members [utf8.RuneSelf]bool

	backtrackingOnce sync.Once
	backtracking     *regexp2.Regexp
	err              error
}

// Compile parses a pattern in Ruby's syntax.
func Compile(source string, flags Flags) (*Regexp, error) {
	t, err := parse(source, flags)
	if err != nil {
		return nil, fmt.Errorf("invalid regular expression /%s/: %w", source, err)
	}
	return &Regexp{source: source, flags: flags, tree: t, timeout: Timeout, isASCII: isASCII(source)}, nil
}

// Source returns the text that was compiled.
func (re *Regexp) Source() string { return re.source }

// IsASCII reports whether the source has only ASCII characters.
func (re *Regexp) IsASCII() bool { return re.isASCII }

// Flags returns the flags that the pattern was compiled with.
func (re *Regexp) Flags() Flags { return re.flags }

// Names returns the names of the named groups, each once, in order.
func (re *Regexp) Names() []string {
	var names []string
	for _, name := range re.tree.names {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// MatchString reports whether the pattern matches anywhere in s.
func (re *Regexp) MatchString(s string) (bool, error) {
	if re.tree.isLiteral {
		return strings.Contains(s, re.tree.literal), nil
	}
	if !strings.Contains(s, re.tree.required) {
		return false, nil
	}
	sc := re.scanner(s)
	if linear := sc.linear(0); linear != nil {
		return linear.MatchString(s), nil
	}
	m, err := sc.backtrack(0)
	return m != nil, err
}

// Find returns the first match that starts at or after the byte offset from, or nil.
// Anchors and look-behind still see the text before from.
func (re *Regexp) Find(s string, from int) (*Match, error) {
	sc := re.scanner(s)
	return sc.find(from)
}

// Escape quotes the characters that are special in a pattern, as Regexp.escape does.
func Escape(s string) string {
	var b strings.Builder
	for i := range len(s) {
		c := s[i]
		if at := strings.IndexByte("\t\n\r\f\v", c); at >= 0 {
			b.WriteByte('\\')
			c = "tnrfv"[at]
		} else if strings.IndexByte(`[]{}()|-*.\?+^$# `, c) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(c)
	}
	return b.String()
}
