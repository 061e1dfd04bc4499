package vm

import "github.com/bunraku-project/bunraku/pkg/value/rubyregexp"

// standIns holds the patterns that match the same text as a pattern of Ruby's library, but have a different source. Each has
// the name by which a refusal calls it.
type standIns struct{ names map[*rubyregexp.Regexp]string }

// NewStandInRegexp is [Machine.NewRegexp] for such a pattern. Code may match with it, and is refused if it reads the source.
func (m *Machine) NewStandInRegexp(name, source string, flags rubyregexp.Flags) *Regexp {
	pattern := m.NewRegexp(source, flags)
	put(&State[standIns](m).names, pattern.Compiled, name)
	return pattern
}

// SourceOf returns the source of a pattern, for anything that lets Ruby code see it or depend on its spelling.
func (m *Machine) SourceOf(pattern *rubyregexp.Regexp) string {
	if name, isStandIn := State[standIns](m).names[pattern]; isStandIn {
		m.Refuse("the source of %s", name)
	}
	return pattern.Source()
}
