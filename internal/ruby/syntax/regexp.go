package syntax

import (
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

// refusedRegexp is a literal that became an Unsupported node, and whose named groups still declare variables.
type refusedRegexp struct {
	node    Node
	pattern string
}

// regexp reads the options after a regular expression, whose inside has been read as a string.
func (p *parser) regexp(at At, inside Node) Node {
	flags, refusal := p.regexpOptions()
	switch inside := inside.(type) {
	case *Interpolation:
		if refusal != "" {
			return p.unsupported(at, refusal)
		}
		inside.Regexp = true
		inside.Flags = flags
	case *Text:
		if refusal == "" {
			compiled, err := rubyregexp.Compile(inside.Text, flags)
			if err == nil {
				return &Regexp{at, compiled}
			}
			refusal = "this regular expression: " + err.Error()
		}
		p.lastRefused = refusedRegexp{node: p.unsupported(at, refusal), pattern: inside.Text}
		return p.lastRefused.node
	}
	return inside
}

// regexpOptions returns the flags, and describes an option that is not supported if there is one.
func (p *parser) regexpOptions() (flags rubyregexp.Flags, refusal string) {
	for isWordStart(p.peek(0)) {
		at := p.here()
		switch option := p.take(1); option {
		case "i":
			flags |= rubyregexp.IgnoreCase
		case "x":
			flags |= rubyregexp.Extended
		case "m":
			flags |= rubyregexp.Multiline
		case "u":
			flags |= rubyregexp.FixedEncoding
		case "o", "n", "e", "s":
			refusal = "the regular expression option " + option
		default:
			p.invalid(at, "there is no regular expression option %q", option)
		}
	}
	return flags, refusal
}

// capturedNames returns the variables that a node assigns when it stands to the left of "=~".
func (p *parser) capturedNames(node Node) []string {
	var groups []string
	switch node := node.(type) {
	case *Sequence:
		if len(node.Body) == 1 {
			return p.capturedNames(node.Body[0])
		}
	case *Regexp:
		groups = node.Compiled.Names()
	case *Unsupported:
		if p.lastRefused.node == Node(node) {
			groups = apparentGroups(p.lastRefused.pattern)
		}
	}
	var names []string
	for _, name := range groups {
		if isLocalName(name) {
			names = append(names, name)
		}
	}
	return names
}

// apparentGroups finds the text that looks like named groups in a pattern that could not be compiled.
func apparentGroups(pattern string) []string {
	var names []string
	for _, group := range strings.Split(pattern, "(?<")[1:] {
		name, _, _ := strings.Cut(group, ">")
		names = append(names, name)
	}
	return names
}
