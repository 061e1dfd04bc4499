package dispatcher

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/fleet/selector"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// checkTarget refuses a request whose nodes, facts, classes or environment are malformed.
func checkTarget(r events.RunRequest) error {
	// A list that a script left empty must not widen the target.
	for _, list := range []struct {
		field   string
		isEmpty bool
	}{
		{field: "nodes", isEmpty: r.Nodes != nil && len(r.Nodes) == 0},
		{field: "facts", isEmpty: r.Facts != nil && len(r.Facts) == 0},
		{field: "classes", isEmpty: r.Classes != nil && len(r.Classes) == 0},
	} {
		if list.isEmpty {
			return rpc.Refuse("%q is empty, and so selects no node", list.field)
		}
	}
	patterns := 0
	for _, node := range r.Nodes {
		if !selector.IsPattern(node) {
			if err := events.CheckNode(node); err != nil {
				return rpc.Refuse("%v", err)
			}
			continue
		}
		if !isNodePattern(node) {
			return rpc.Refuse("%.80q is not a pattern of node names, such as web*.example.com", node)
		}
		patterns++
	}
	if max(patterns, len(r.Facts), len(r.Classes)) > maxTerms {
		return rpc.Refuse("a target has at most %d each of patterns, facts and classes", maxTerms)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Facts)) {
		if name == "" || max(len(name), len(r.Facts[name])) > maxTerm {
			return rpc.Refuse("a fact needs a name, and it and its value have at most %d bytes each", maxTerm)
		}
		// A shell takes this for "none of", and path.Match for "any of".
		if strings.Contains(r.Facts[name], "[!") {
			return rpc.Refuse(`the value of the fact %q has "[!": write "[^" for any character but some`, name)
		}
		if _, err := selector.Matches(r.Facts[name], ""); err != nil && selector.IsPattern(r.Facts[name]) {
			return rpc.Refuse("the value of the fact %q is a malformed pattern", name)
		}
	}
	for _, class := range r.Classes {
		if !isName(class, "_:-") {
			return rpc.Refuse("%.80q is not the name of a class", class)
		}
	}
	if r.Environment != "" && !isName(r.Environment, "_") {
		return rpc.Refuse("%.80q is not the name of an environment", r.Environment)
	}
	return nil
}

// isNodePattern reports whether a pattern is well formed, and could fit the name of a node.
func isNodePattern(pattern string) bool {
	_, err := selector.Matches(pattern, "")
	return err == nil && isName(pattern, "_.-*?[]^") && pattern == strings.ToLower(pattern)
}

// selectNodes returns the nodes that a target fits: first the nodes that it names, in its order, and then the rest by
// name. A node that it names need not be known. It also returns the stored data about the nodes, or nil if the target
// has only plain names, for which nothing is read.
func (s *Service) selectNodes(ctx context.Context, r events.RunRequest) (selected []string, known map[string]knownNode, err error) {
	var patterns []string
	listed := map[string]bool{}
	for _, node := range r.Nodes {
		if selector.IsPattern(node) {
			patterns = append(patterns, node)
		} else if !listed[node] {
			selected = append(selected, node)
			listed[node] = true
		}
	}
	if len(r.Nodes) == 0 {
		patterns = []string{"*"}
	}
	selectsByCatalog := r.Environment != "" || len(r.Classes) > 0
	if len(patterns) == 0 && len(r.Facts) == 0 && !selectsByCatalog {
		return selected, nil, nil
	}
	var possible candidates
	if len(patterns) == 0 {
		possible = listed
	}
	possible, err = s.narrowByName(ctx, possible, listed, patterns)
	if err != nil {
		return nil, nil, err
	}
	possible, err = s.narrowByIndex(ctx, possible, r)
	if err != nil {
		return nil, nil, err
	}
	known, err = s.knownCandidates(ctx, possible)
	if err != nil {
		return nil, nil, err
	}
	for _, node := range slices.Sorted(maps.Keys(known)) {
		if !listed[node] && fitsAny(patterns, node) {
			selected = append(selected, node)
		}
	}
	selected = slices.DeleteFunc(selected, possible.rulesOut)
	for _, node := range selected {
		if damage := known[node].unclassified; damage != nil && selectsByCatalog {
			return nil, nil, fmt.Errorf("cannot tell whether %s fits the target: %w", node, damage)
		}
	}
	selected = slices.DeleteFunc(selected, func(node string) bool { return !known[node].compiledWith(r.Environment, r.Classes) })
	// Even with no node left, this finds out whether the index lacks facts that have been lost.
	if len(r.Facts) > 0 {
		selected, err = s.keepFitting(ctx, selected, r.Facts)
	}
	return selected, known, err
}

// keepFitting narrows nodes by their facts. It refuses if a fact that would decide is unknown, so that no node is skipped unseen.
func (s *Service) keepFitting(ctx context.Context, nodes []string, wanted map[string]string) ([]string, error) {
	fitting := map[string]bool{}
	undecided := map[string]error{}
	factNames := slices.Collect(maps.Keys(wanted))
	err := s.inventory.EachFacts(ctx, nodes, factNames, func(node string, facts *value.Hash) error {
		fitting[node], undecided[node] = selector.FactsFit(wanted, facts)
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, node := range nodes {
		if undecided[node] != nil {
			return nil, rpc.Refuse("cannot tell whether %s fits the target: %.300v", node, undecided[node])
		}
	}
	return slices.DeleteFunc(nodes, func(node string) bool { return !fitting[node] }), nil
}

// compiledWith reports whether the node's last catalog has all of some classes, and is from an environment if one is given.
func (n knownNode) compiledWith(environment string, classes []string) bool {
	for _, class := range classes {
		if !slices.Contains(n.classes, className(class)) {
			return false
		}
	}
	return environment == "" || environment == n.environment
}

// className returns a target's class as a catalog lists it.
func className(class string) string { return strings.ToLower(strings.TrimPrefix(class, "::")) }

// unknownAmong returns the names in a target that no known node has, up to maxNamed of them, each with the most
// similar known name.
func (s *Service) unknownAmong(ctx context.Context, target []string) ([]events.UnknownNode, error) {
	// For a few names, looking up each is quicker than listing the fleet.
	const maxLookups = 16
	names := slices.DeleteFunc(slices.Clone(target), selector.IsPattern)
	for len(names) > 0 && len(names) <= maxLookups {
		_, revision, err := s.presence.Get(ctx, names[0])
		if err != nil && !store.IsUnreadable(err) {
			return nil, err
		}
		if revision == 0 {
			break
		}
		names = names[1:]
	}
	if len(names) == 0 {
		return nil, nil
	}
	known, err := s.knownNodes(ctx)
	// A node that the stores have lost may well exist.
	if store.IsLoss(err) {
		return nil, nil
	}
	candidates := slices.Sorted(maps.Keys(known))
	var unknown []events.UnknownNode
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if _, isKnown := known[name]; !isKnown && len(unknown) < maxNamed {
			unknown = append(unknown, events.UnknownNode{Name: name, Nearest: diag.Nearest(name, candidates)})
		}
	}
	return unknown, err
}
