package pql

import (
	"context"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// fewNodes is the most nodes that are read one by one. For more, a listing of all nodes is likely to be quicker.
const fewNodes = 256

// candidates names the nodes whose rows could pass a filter. Unless isNarrowed is set, every node is a candidate.
type candidates struct {
	names      []string
	isNarrowed bool
}

func narrowedTo(names ...string) candidates { return candidates{names: names, isNarrowed: true} }

// fewer returns the shorter of two lists. Either will do, since each holds every node that matches.
func fewer(a, b candidates) candidates {
	if !a.isNarrowed || (b.isNarrowed && len(b.names) < len(a.names)) {
		return b
	}
	return a
}

// candidateNodes returns the nodes whose rows could pass a query's filter, sorted by name. It fails if one cannot be read.
func (s *search) candidateNodes(ctx context.Context, q *query) (nodes []Node, err error) {
	found, err := s.candidates(ctx, q.entity, q.filter)
	if err != nil {
		return nil, err
	}
	if found.isNarrowed {
		nodes, err = s.nodesNamed(ctx, found.names)
	} else {
		nodes, err = s.allNodes(ctx)
	}
	if err != nil {
		return nil, err
	}
	for _, n := range nodes {
		if n.Unreadable != nil {
			return nil, n.Unreadable
		}
	}
	return nodes, nil
}

// allNodes lists the nodes by name. The query and its subqueries share one listing.
func (s *search) allNodes(ctx context.Context) ([]Node, error) {
	if !s.hasListed {
		nodes, err := s.source.Nodes(ctx)
		if err != nil {
			return nil, err
		}
		s.nodes = sortedByName(nodes)
		s.hasListed = true
	}
	return s.nodes, nil
}

// nodesNamed returns those of the named nodes that exist, each once and sorted by name.
func (s *search) nodesNamed(ctx context.Context, names []string) ([]Node, error) {
	names = slices.Sorted(slices.Values(names))
	names = slices.Compact(names)
	if index, hasIndex := s.source.(Index); hasIndex && len(names) <= fewNodes && !s.hasListed {
		nodes, err := index.NodesNamed(ctx, names)
		return sortedByName(nodes), err
	}
	all, err := s.allNodes(ctx)
	var nodes []Node
	for _, name := range names {
		at, exists := slices.BinarySearchFunc(all, name, func(n Node, name string) int { return strings.Compare(n.Name, name) })
		if exists {
			nodes = append(nodes, all[at])
		}
	}
	return nodes, err
}

func sortedByName(nodes []Node) []Node {
	return slices.SortedFunc(slices.Values(nodes), func(a, b Node) int { return strings.Compare(a.Name, b.Name) })
}

func nodeNames(nodes []Node) []string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name
	}
	return names
}

// candidates works out which nodes could pass a filter. The filter must have been compiled, which runs its subqueries.
func (s *search) candidates(ctx context.Context, entity string, f *filter) (best candidates, err error) {
	conditions := conditionsOf(f)
	for _, condition := range conditions {
		best = fewer(best, s.namedBy(condition))
	}
	// The index is built at its first use, so it is left alone if the query itself names a few nodes.
	if best.isNarrowed && len(best.names) <= fewNodes {
		return best, nil
	}
	for _, condition := range conditions {
		if condition.operator != "or" {
			continue
		}
		found, err := s.candidatesOfAny(ctx, entity, condition.operands)
		if err != nil {
			return best, err
		}
		best = fewer(best, found)
	}
	found, err := s.lookUp(ctx, entity, f)
	return fewer(best, found), err
}

// namedBy returns the nodes to which one condition limits the field certname.
func (s *search) namedBy(condition *filter) candidates {
	if !slices.Contains(condition.fields, "certname") {
		return candidates{}
	}
	switch {
	case condition.operator == "=":
		return narrowedTo(condition.value.String())
	case condition.subquery != nil:
		return narrowedTo(s.subqueryNodes[condition]...)
	case condition.operator == "in":
		found := narrowedTo()
		for _, name := range condition.value.(value.Array) {
			found.names = append(found.names, name.String())
		}
		return found
	}
	return candidates{}
}

// candidatesOfAny returns the nodes that could pass at least one of some filters.
func (s *search) candidatesOfAny(ctx context.Context, entity string, filters []*filter) (candidates, error) {
	all := narrowedTo()
	listed := map[string]bool{}
	for _, f := range filters {
		found, err := s.candidates(ctx, entity, f)
		if err != nil || !found.isNarrowed {
			return candidates{}, err
		}
		for _, name := range found.names {
			if !listed[name] {
				listed[name] = true
				all.names = append(all.names, name)
			}
		}
	}
	return all, nil
}

// lookUp asks the index for the nodes that have the facts or the resource which a filter requires.
func (s *search) lookUp(ctx context.Context, entity string, f *filter) (candidates, error) {
	index, hasIndex := s.source.(Index)
	if !hasIndex {
		return candidates{}, nil
	}
	if facts := requiredFacts(entity, f); len(facts) > 0 {
		names, err := index.NodesWithFacts(ctx, facts)
		return narrowedTo(names...), err
	}
	if ref := requiredResource(f); ref.Type != "" && entity == "resources" {
		names, err := index.NodesWithResource(ctx, ref)
		return narrowedTo(names...), err
	}
	return candidates{}, nil
}

// requiredResource returns the type and the title that a resource must have to pass a filter. Each is empty if the filter
// does not restrict it.
func requiredResource(f *filter) catalog.Ref {
	typeName, _ := requiredText(f, "type")
	title, _ := requiredText(f, "title")
	return catalog.Ref{Type: typeName, Title: title}
}

// requiredFacts returns facts that a node must have for any of its rows to pass a filter.
func requiredFacts(entity string, f *filter) (facts []inventory.Fact) {
	if name, isRequired := requiredText(f, "name"); isRequired && entity == "facts" {
		wanted, _ := required(f, "value")
		return []inventory.Fact{{Path: []string{name}, Value: wanted}}
	}
	for _, condition := range conditionsOf(f) {
		if entity != "inventory" || condition.operator != "=" {
			continue
		}
		switch path := splitField(condition.fields[0]); path[0] {
		case "facts":
			facts = append(facts, inventory.Fact{Path: path[1:], Value: condition.value})
		case "trusted":
			facts = append(facts, inventory.Fact{Path: path, Value: condition.value})
		}
	}
	return facts
}

// conditionsOf returns the filters that must all pass for f to pass: the operands of "and", at any depth.
func conditionsOf(f *filter) (conditions []*filter) {
	if f == nil {
		return nil
	}
	// Some clients wrap a single condition in "or".
	isConjunction := f.operator == "and" || (f.operator == "or" && len(f.operands) <= 1)
	if !isConjunction {
		return []*filter{f}
	}
	for _, operand := range f.operands {
		conditions = append(conditions, conditionsOf(operand)...)
	}
	return conditions
}

// required returns the value that a field must equal for a filter to pass, if there is one.
func required(f *filter, name string) (value.Value, bool) {
	for _, condition := range conditionsOf(f) {
		if condition.operator == "=" && condition.fields[0] == name {
			return condition.value, true
		}
	}
	return nil, false
}

func requiredText(f *filter, name string) (string, bool) {
	wanted, _ := required(f, name)
	text, isText := wanted.(value.String)
	return string(text), isText
}
