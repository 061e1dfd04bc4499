package eval

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/exported"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// collector realizes, and may override, the resources that match its query, whenever they are declared.
// It is a value only so that it can stand beside an arrow.
type collector struct {
	kind     *resourceType
	query    query
	override override
	// remote is the query for other nodes' exports, if it is a <<| |>> collector. It is asked once.
	remote   *exported.Query
	hasAsked bool

	collected []*declaredResource
	seen      map[*declaredResource]bool
	// fallback holds the left side of the arrow that points to this collector. If nothing is collected, an arrow from the
	// collector starts there instead, so that A -> collector -> B still orders A before B.
	fallback value.Array
}

// query is a collector's condition, compiled to a test of this node's resources.
type query struct {
	matches   func(*declaredResource) bool
	indexHint indexHint
}

// realization is a call of realize() whose resource has not been declared yet.
type realization struct {
	target catalog.Ref
	pos    diag.Pos
	scope  *scope
}

// TypeName implements [value.Value].
func (*collector) TypeName() string { return "Collector" }

func (c *collector) String() string { return c.kind.name + " <| |>" }

func (s *scope) collectorExpression(node *syntax.Collector) (value.Value, error) {
	kind, err := s.resourceTypeOf(value.String(node.Type))
	if err != nil {
		return nil, err
	}
	if kind.name == "Class" {
		return nil, errors.New("classes cannot be collected")
	}
	c := &collector{kind: kind, seen: map[*declaredResource]bool{}, override: override{pos: node.Position(), scope: s}}
	var condition *exported.Condition
	c.query, condition, err = s.compileQuery(node.Query)
	if err != nil {
		return nil, err
	}
	if c.override.attributes, err = s.attributes(node.Attributes); err != nil {
		return nil, err
	}
	if node.Exported {
		if s.node.Exports == nil {
			s.warnOnceAt(node.Position(), "there is no store of exports here, so <<| |>> collects nothing")
			return c, nil
		}
		remote := exported.NewQuery(kind.name, condition)
		c.remote = &remote
		s.queries = append(s.queries, *c.remote)
	}
	s.collectors = append(s.collectors, c)
	return c, nil
}

// compileQuery evaluates the values in a query now; resources are tested later. It gives the test for this node's resources, and the
// condition for other nodes' exports.
func (s *scope) compileQuery(node syntax.Node) (query, *exported.Condition, error) {
	if inner, ok := node.(*syntax.Parenthesized); ok {
		return s.compileQuery(inner.Inner)
	}
	test, ok := node.(*syntax.Binary)
	// A collector with no query matches every resource.
	if !ok {
		return query{matches: func(*declaredResource) bool { return true }}, nil, nil
	}
	if test.Operator == "==" || test.Operator == "!=" {
		wanted, err := s.evaluate(test.Right)
		if err != nil {
			return query{}, nil, err
		}
		if err := s.checkFullyKnown(wanted); err != nil {
			return query{}, nil, err
		}
		// The attribute's name is usually a bare word, but may be a string or a variable.
		attribute, err := s.evaluate(test.Left)
		if err != nil {
			return query{}, nil, err
		}
		name := attribute.String()
		q := query{matches: comparison(name, test.Operator, wanted), indexHint: indexHintOf(name, test.Operator, wanted)}
		// Exports hold their values in the form of a stored catalog, so the query needs that form too.
		stored := forExport(finalValue(name, wanted))
		return q, exported.Compare(name, string(test.Operator), stored), nil
	}
	left, first, err := s.compileQuery(test.Left)
	if err != nil {
		return query{}, nil, err
	}
	right, second, err := s.compileQuery(test.Right)
	joined := &exported.Condition{Operator: string(test.Operator), Left: first, Right: second}
	if test.Operator == "and" {
		both := func(r *declaredResource) bool { return left.matches(r) && right.matches(r) }
		return query{matches: both, indexHint: cmp.Or(left.indexHint, right.indexHint)}, joined, err
	}
	either := func(r *declaredResource) bool { return left.matches(r) || right.matches(r) }
	return query{matches: either}, joined, err
}

// comparison returns the test for one == or != of a query. Only == looks into arrays and at inherited tags.
func comparison(name string, operator syntax.Operator, wanted value.Value) func(*declaredResource) bool {
	isWanted := func(v value.Value) bool { return value.Equal(v, wanted) }
	switch {
	case operator == "!=":
		return func(r *declaredResource) bool { return !isWanted(r.queried(name)) }
	case name == "tag":
		var tags []string
		for _, tag := range value.Flatten(wanted) {
			tags = append(tags, strings.ToLower(tag.String()))
		}
		return func(r *declaredResource) bool { return slices.ContainsFunc(tags, r.tagged) }
	}
	return func(r *declaredResource) bool {
		if elements, ok := r.queried(name).(value.Array); ok {
			return slices.ContainsFunc(elements, isWanted)
		}
		return isWanted(r.queried(name))
	}
}

// queried returns the resource's value for a name in a query.
func (r *declaredResource) queried(name string) value.Value {
	if name == "title" {
		return r.title()
	}
	return r.get(name)
}

// collect runs every collector once, and reports whether any found something new.
func (c *compiler) collect() (bool, error) {
	waiting := len(c.realizations)
	c.realizations = slices.DeleteFunc(c.realizations, func(request realization) bool {
		r := c.find(request.target)
		if r != nil {
			r.virtual = false
		}
		return r != nil
	})
	progress := len(c.realizations) < waiting
	collectorIndexes := newCollectorIndexes()
	for _, collector := range c.collectors {
		known := len(collector.collected)
		candidates := c.byType[collector.kind.name]
		if len(c.collectors) > unindexedCollectors {
			candidates = collectorIndexes.narrow(candidates, collector)
		}
		steps := len(candidates) / elementsPerStep
		err := locate(collector.override.pos, c.Spend(steps))
		for i := 0; i < len(candidates) && err == nil; i++ {
			err = collector.offer(candidates[i])
		}
		if err == nil && collector.remote != nil && !collector.hasAsked {
			collector.hasAsked = true
			err = locate(collector.override.pos, c.importFor(collector))
		}
		if err != nil {
			return false, withContainers(err, collector.override.scope.container)
		}
		if len(collector.collected) > known {
			progress = true
			collectorIndexes.overridden(collector.override.attributes)
		}
	}
	return progress, nil
}

// offer collects r if it matches the query and has not been collected yet.
func (c *collector) offer(r *declaredResource) error {
	// Of this node's own resources, a <<| |>> collector takes only the exported ones.
	if c.remote != nil && !r.exported {
		return nil
	}
	if !c.query.matches(r) || c.seen[r] {
		return nil
	}
	return c.take(r)
}

// take realizes r, and applies the collector's override to it.
func (c *collector) take(r *declaredResource) error {
	r.virtual = false
	c.seen[r] = true
	c.collected = append(c.collected, r)
	if len(c.override.attributes) == 0 {
		return nil
	}
	where := c.override.scope
	where.collecting[where.container.kind.definition] = true
	return c.override.apply(r)
}
