package eval

import (
	"fmt"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// conditional evaluates an if, case or selector. The match variables that it sets end with it.
func (s *scope) conditional(node syntax.Node) (v value.Value, err error) {
	match := s.match
	switch node := node.(type) {
	case *syntax.If:
		v, err = s.ifExpression(node)
	case *syntax.Case:
		v, err = s.caseExpression(node)
	case *syntax.Selector:
		v, err = s.selector(node)
	}
	s.match = match
	return v, err
}

func (s *scope) ifExpression(node *syntax.If) (value.Value, error) {
	condition, err := s.evaluate(node.Condition)
	if err != nil {
		return nil, err
	}
	if value.Truthy(condition) != node.Negated {
		return s.block(node.Then)
	}
	return s.block(node.Else)
}

func (s *scope) caseExpression(node *syntax.Case) (value.Value, error) {
	subject, err := s.evaluate(node.Subject)
	if err != nil {
		return nil, err
	}
	var fallback syntax.Block
	for _, option := range node.Options {
		for _, pattern := range option.Patterns {
			if syntax.IsDefault(pattern) {
				fallback = option.Body
			} else if chosen, err := s.optionMatches(pattern, subject); err != nil {
				return nil, err
			} else if chosen {
				return s.block(option.Body)
			}
		}
	}
	return s.block(fallback)
}

func (s *scope) selector(node *syntax.Selector) (value.Value, error) {
	subject, err := s.evaluate(node.Subject)
	if err != nil {
		return nil, err
	}
	var fallback syntax.Node
	for _, option := range node.Options {
		if syntax.IsDefault(option.Key) {
			fallback = option.Value
		} else if chosen, err := s.optionMatches(option.Key, subject); err != nil {
			return nil, err
		} else if chosen {
			return s.evaluate(option.Value)
		}
	}
	if fallback == nil {
		return nil, fmt.Errorf("no option of this selector matches %s '%.80s', and it has no default", describe(subject), subject.String())
	}
	return s.evaluate(fallback)
}

// optionMatches reports whether the subject fits an option of a case or a selector. A splat gives several options.
func (s *scope) optionMatches(node syntax.Node, subject value.Value) (bool, error) {
	pattern, err := s.evaluate(node)
	if err != nil {
		return false, err
	}
	s.lastPos = node.Position()
	if isSplat(node) {
		return anyPasses(pattern.(value.Array), func(pattern value.Value) (bool, error) { return s.fits(subject, pattern) })
	}
	return s.fits(subject, pattern)
}
