package eval

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// relationship is an arrow. Each side holds references and collectors.
type relationship struct {
	sources, targets value.Array
	// parameter is "before" or "notify".
	parameter string
	pos       diag.Pos
	scope     *scope
}

func isRelationship(parameter string) bool {
	return parameter == "before" || parameter == "require" || parameter == "notify" || parameter == "subscribe"
}

func (s *scope) relationshipExpression(node *syntax.Relationship) (value.Value, error) {
	left, err := s.arrowOperand(node.Left)
	if err != nil {
		return nil, err
	}
	right, err := s.arrowOperand(node.Right)
	if err != nil {
		return nil, err
	}
	arrow := relationship{sources: left, targets: right, parameter: "before", pos: node.Position(), scope: s}
	if node.Operator[0] == '<' {
		arrow.sources, arrow.targets = right, left
	}
	if strings.Contains(string(node.Operator), "~") {
		arrow.parameter = "notify"
	}
	s.relationships = append(s.relationships, arrow)
	// The value is the left side of the next arrow in a chain. An empty right side is skipped, so that the chain holds.
	if len(right) == 0 {
		return left, nil
	}
	if c, ok := right[0].(*collector); ok {
		c.fallback = left
	}
	return right, nil
}

// arrowOperand evaluates one side of an arrow into references and collectors, each of which is listed once.
func (s *scope) arrowOperand(node syntax.Node) (value.Array, error) {
	v, err := s.evaluate(node)
	if err != nil {
		return nil, err
	}
	var operands value.Array
	seen := map[value.Value]bool{}
	for _, operand := range value.Flatten(v) {
		if _, ok := operand.(*collector); !ok {
			ref, err := targetOf(operand)
			if err != nil {
				return nil, locate(node.Position(), err)
			}
			operand = value.NewReference(ref.Type, ref.Title)
		}
		if !seen[operand] {
			seen[operand] = true
			operands = append(operands, operand)
		}
	}
	return operands, nil
}

// targetOf reads a reference to one resource, which may be written as a string.
func targetOf(v value.Value) (catalog.Ref, error) {
	switch v := v.(type) {
	case value.Reference:
		if v.Title != "" {
			return refOf(v), nil
		}
	case value.String:
		if ref, ok := catalog.ParseRef(string(v)); ok {
			return ref, nil
		}
	}
	return catalog.Ref{}, fmt.Errorf("a reference such as Package['nginx'] is needed here, and this is %s '%.80s'",
		describe(v), v.String())
}

// resolveArrows turns each arrow into a metaparameter of its source.
func (c *compiler) resolveArrows() error {
	lists := arrowLists{}
	for _, arrow := range c.relationships {
		if err := c.resolveArrow(arrow, lists); err != nil {
			return withContainers(locate(arrow.pos, err), arrow.scope.container)
		}
	}
	for _, r := range c.resources {
		targets := lists.applyTo(r)
		if err := c.Spend(targets); err != nil {
			return locate(r.pos, err)
		}
	}
	return nil
}

func (c *compiler) resolveArrow(arrow relationship, lists arrowLists) error {
	sources, err := expandSources(arrow.sources, 0)
	if err != nil {
		return err
	}
	for _, from := range sources {
		for _, to := range expand(arrow.targets...) {
			source := c.find(from)
			target := c.find(to)
			switch {
			case source == nil:
				return c.missingTarget("this arrow starts at", from)
			case target == nil:
				return c.missingTarget("this arrow points to", to)
			}
			if err := c.Spend(1); err != nil {
				return err
			}
			// The catalog names the target as the arrow did, which may be by an alias.
			lists.add(source, arrow.parameter, value.String(to.String()), arrow.pos)
		}
	}
	return nil
}

// expand returns the resources that references and collectors stand for.
func expand(operands ...value.Value) []catalog.Ref {
	var refs []catalog.Ref
	for _, operand := range operands {
		c, isCollector := operand.(*collector)
		if !isCollector {
			refs = append(refs, refOf(operand.(value.Reference)))
			continue
		}
		for _, r := range c.collected {
			refs = append(refs, r.ref)
		}
	}
	return refs
}

// expandSources is expand for the left side of an arrow. There an empty collector is replaced by its fallback.
func expandSources(operands value.Array, skipped int) ([]catalog.Ref, error) {
	if skipped > maxEmptyCollectors {
		return nil, fmt.Errorf("this arrow reaches across more than %d empty collectors, which is the limit", maxEmptyCollectors)
	}
	var refs []catalog.Ref
	for _, operand := range operands {
		c, isCollector := operand.(*collector)
		if !isCollector || len(c.collected) > 0 {
			refs = append(refs, expand(operand)...)
			continue
		}
		// The fallback is cleared during the recursion, so that a chain which leads back to this collector ends.
		fallback := c.fallback
		c.fallback = nil
		earlier, err := expandSources(fallback, skipped+1)
		c.fallback = fallback
		if err != nil {
			return nil, err
		}
		refs = append(refs, earlier...)
	}
	return refs, nil
}

// requireClass adds a class to the parameter require of the class or defined resource whose body is running.
func (s *scope) requireClass(class *declaredResource, pos diag.Pos) {
	a := s.container.parameterToExtend("require", pos)
	// The value as given may be shared, so it is copied. The copy is kept, to be extended by the next call.
	if !valuetree.IsOneObject(a.value, s.required) {
		s.required = withoutUndef(value.Flatten(a.value))
	}
	s.required = append(s.required, asParameter(class.reference()))
	a.value = s.required
}

// parameterToExtend returns a parameter of r. A parameter that r lacks is first added, as undef.
func (r *declaredResource) parameterToExtend(name string, pos diag.Pos) *attribute {
	if r.parameters.Find(name) == nil {
		r.parameters.Set(name, attribute{key: value.String(name), value: value.Undef{}, pos: pos})
	}
	return r.parameters.Find(name)
}

func withoutUndef(values value.Array) value.Array { return slices.DeleteFunc(values, value.IsUndef) }

// missingTarget returns the error for a resource that is not in the catalog. The argument what is the start of the message.
func (c *compiler) missingTarget(what string, ref catalog.Ref) error {
	var titles []string
	for _, r := range c.byType[ref.Type] {
		titles = append(titles, r.ref.Title)
	}
	return fmt.Errorf("%s %s, which is not in the catalog%s", what, ref, diag.Suggest(ref.Title, titles))
}

func (c *compiler) checkRelationships(r *declaredResource) error {
	for _, entry := range r.parameters.Entries() {
		if !isRelationship(entry.Name) {
			continue
		}
		for _, target := range withoutUndef(value.Flatten(entry.Value.value)) {
			ref, err := targetOf(target)
			if err == nil && c.find(ref) == nil {
				err = c.missingTarget(fmt.Sprintf("'%s' of %s names", entry.Name, r.ref), ref)
			}
			if err != nil {
				err = locate(entry.Value.pos, err)
				err = withDeclaration(err, r, entry.Value)
				return withExporter(err, r.origin)
			}
		}
	}
	return nil
}
