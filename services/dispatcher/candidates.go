package dispatcher

import (
	"context"
	"maps"
	"slices"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
	"github.com/bunraku-project/bunraku/internal/fleet/selector"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// candidates is the set of nodes that could fit a target. Each must still be read and tested. If it is nil, any node could.
type candidates map[string]bool

func (c candidates) rulesOut(node string) bool { return c != nil && !c[node] }

func (c candidates) areFew() bool { return c != nil && len(c) <= fewNodes }

// among returns the candidates that a list also names.
func (c candidates) among(names []string) candidates {
	both := candidates{}
	for _, name := range names {
		if !c.rulesOut(name) {
			both[name] = true
		}
	}
	return both
}

// narrowByIndex drops the candidates that cannot have a target's classes and facts. Each part of the index is loaded at
// its first use and then takes memory, so it is left alone if the candidates are few already.
func (s *Service) narrowByIndex(ctx context.Context, possible candidates, r events.RunRequest) (candidates, error) {
	var classes []string
	for _, class := range r.Classes {
		classes = append(classes, className(class))
	}
	if len(classes) > 0 && !possible.areFew() {
		names, err := s.index.NodesWithClasses(ctx, classes)
		if err != nil {
			return nil, err
		}
		possible = possible.among(names)
	}
	if facts := exactFacts(r.Facts); len(facts) > 0 && !possible.areFew() {
		names, err := s.index.NodesWithFacts(ctx, facts)
		if err != nil {
			return nil, err
		}
		possible = possible.among(names)
	}
	return possible, nil
}

// narrowByName drops the candidates whose names fit none of a target's names and patterns. It reads no rows.
func (s *Service) narrowByName(ctx context.Context, possible candidates, names map[string]bool, patterns []string) (candidates, error) {
	// The bus lists this many keys in one reply. A longer listing comes in pages, and may miss a key.
	const keysPerPage = 100_000
	if len(patterns) == 0 || slices.Contains(patterns, "*") {
		return possible, nil
	}
	present, err := s.presence.Keys(ctx)
	if err != nil {
		return nil, err
	}
	compiled, err := s.inventory.Names(ctx)
	if err != nil || max(len(present), len(compiled)) >= keysPerPage {
		return possible, err
	}
	all := slices.Concat(present, compiled)
	fitting := slices.DeleteFunc(all, func(node string) bool { return !fitsAny(patterns, node) })
	fitting = slices.AppendSeq(fitting, maps.Keys(names))
	return possible.among(fitting), nil
}

func fitsAny(patterns []string, node string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return selector.Fits(pattern, node) })
}

// exactFacts returns the facts in a target whose value is not a pattern. The index cannot search for the others.
func exactFacts(wanted map[string]string) (facts []inventory.Fact) {
	for name, text := range wanted {
		if !selector.IsPattern(text) {
			facts = append(facts, inventory.Fact{Path: []string{name}, Value: value.String(text)})
		}
	}
	return facts
}

func (s *Service) knownCandidates(ctx context.Context, possible candidates) (map[string]knownNode, error) {
	if possible == nil {
		return s.knownNodes(ctx)
	}
	return s.knownAmong(ctx, slices.Collect(maps.Keys(possible)))
}
