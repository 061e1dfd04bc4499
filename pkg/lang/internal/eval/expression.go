package eval

import (
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func (s *scope) block(statements syntax.Block) (last value.Value, err error) {
	last = value.Undef{}
	for _, statement := range statements {
		if last, err = s.evaluate(statement); err != nil {
			return nil, err
		}
	}
	return last, nil
}

// evaluate returns the value of a node. Its error is located, or is a jump.
func (s *scope) evaluate(node syntax.Node) (value.Value, error) {
	switch node := node.(type) {
	case *syntax.Literal:
		return node.Value, nil
	case *syntax.Word:
		return node.Value, nil
	case *syntax.Variable:
		return s.variable(node)
	}
	if err := s.Spend(1); err != nil {
		return nil, locate(node.Position(), err)
	}
	if s.depth >= maxDepth {
		return nil, locate(node.Position(), errTooDeep())
	}
	s.depth++
	v, err := s.compound(node)
	s.depth--
	if err == nil {
		err = notUnknown(v)
	}
	if err != nil {
		return nil, locate(node.Position(), err)
	}
	return v, nil
}

// compound evaluates any node that is not a literal, a word or a variable.
func (s *scope) compound(node syntax.Node) (value.Value, error) {
	switch node := node.(type) {
	case *syntax.Parenthesized:
		return s.evaluate(node.Inner)
	case *syntax.MatchVariable:
		return s.matchGroup(node.Group), nil
	case *syntax.TypeName:
		return s.memoized(&node.Memo, func() (value.Value, error) { return s.namedType(node.Name) })
	case *syntax.Interpolation:
		return s.interpolate(node)
	case *syntax.CheckedText:
		return s.checkedText(node)
	case *syntax.ArrayLiteral:
		elements, err := s.list(node.Elements)
		if err != nil {
			return nil, err
		}
		return s.checkLimits(elements)
	case *syntax.HashLiteral:
		return s.hash(node)
	case *syntax.Unary:
		return s.unary(node)
	case *syntax.Binary:
		return s.binary(node)
	case *syntax.Assignment:
		v, err := s.evaluate(node.Value)
		if err != nil {
			return nil, err
		}
		return v, s.assign(node.Position(), node.Target, v)
	case *syntax.Access:
		if node.Constant {
			return s.memoized(&node.Memo, func() (value.Value, error) { return s.access(node) })
		}
		return s.access(node)
	case *syntax.Call:
		return s.call(node)
	case *syntax.If, *syntax.Case, *syntax.Selector:
		return s.conditional(node)
	case *syntax.Text:
		return value.Undef{}, s.output.write(node.Text)
	case *syntax.Render:
		return value.Undef{}, s.render(node)
	}
	return s.catalogExpression(node)
}

func (s *scope) catalogExpression(node syntax.Node) (value.Value, error) {
	switch node := node.(type) {
	case *syntax.Resource:
		return s.resourceExpression(node)
	case *syntax.Defaults:
		return s.setDefaults(node)
	case *syntax.Override:
		return s.overrideExpression(node)
	case *syntax.Collector:
		return s.collectorExpression(node)
	case *syntax.Relationship:
		return s.relationshipExpression(node)
	case *syntax.Definition, *syntax.NodeDefinition, *syntax.FunctionDefinition, *syntax.TypeAlias:
		// The loader has already registered these definitions.
		return value.Undef{}, nil
	}
	return nil, fmt.Errorf("evaluating %T is not implemented", node)
}

func isSplat(node syntax.Node) bool {
	if inner, ok := node.(*syntax.Parenthesized); ok {
		return isSplat(inner.Inner)
	}
	unary, ok := node.(*syntax.Unary)
	return ok && unary.Operator == "*"
}

// list evaluates elements or arguments, unfolding those marked with a splat.
func (s *scope) list(nodes []syntax.Node) (value.Array, error) {
	// A capacity of at least one gives even an empty array an identity, which is needed to track Ruby's changes to it.
	values := make(value.Array, 0, max(1, len(nodes)))
	for _, node := range nodes {
		v, err := s.evaluate(node)
		if err != nil {
			return nil, err
		}
		if isSplat(node) {
			values = append(values, v.(value.Array)...)
		} else {
			values = append(values, v)
		}
	}
	return values, nil
}

func (s *scope) hash(node *syntax.HashLiteral) (value.Value, error) {
	hash := value.NewHash(len(node.Entries))
	for _, entry := range node.Entries {
		key, err := s.evaluate(entry.Key)
		if err != nil {
			return nil, err
		}
		if err := s.checkFullyKnown(key); err != nil {
			return nil, err
		}
		v, err := s.evaluate(entry.Value)
		if err != nil {
			return nil, err
		}
		if text, isString := key.(value.String); isString && !isLiteral(entry.Key) {
			// A hash keeps a copy of its key, which a later change of the string in place does not reach.
			key = valuetree.NewString(string(text))
		}
		size := hash.Len()
		hash.Set(key, v)
		if hash.Len() == size && isLiteral(entry.Key) {
			message := fmt.Sprintf("the key '%s' stands twice in this hash", key)
			if err := s.reportStrict(entry.Key.Position(), message); err != nil {
				return nil, err
			}
		}
	}
	return s.checkLimits(hash)
}

func isLiteral(node syntax.Node) bool {
	switch node.(type) {
	case *syntax.Literal, *syntax.Word:
		return true
	}
	return false
}

func (s *scope) interpolate(node *syntax.Interpolation) (value.Value, error) {
	// A constant capacity keeps the pieces of most strings on the stack.
	pieces := make([]string, 0, 8)
	length := 0
	for _, part := range node.Parts {
		v, err := s.evaluate(part)
		if err != nil {
			return nil, err
		}
		if err := s.checkFullyKnown(v); err != nil {
			return nil, locate(part.Position(), err)
		}
		if value.HasSensitive(v) {
			const advice = ", and gives the words of its redaction; unwrap it, or use an EPP template"
			s.warnOnceAt(part.Position(), "a Sensitive value is interpolated at "+part.Position().String()+advice)
		}
		piece := v.String()
		length += len(piece)
		if length > function.MaxStringBytes {
			return nil, errTooMuchText()
		}
		pieces = append(pieces, piece)
	}
	text := strings.Join(pieces, "")
	return s.checkLimits(valuetree.NewString(text))
}
