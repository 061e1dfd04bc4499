package exports

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/model/secrets"
	"github.com/bunraku-project/bunraku/pkg/catalog"
)

// maxCollectedBy keeps a listing small in a fleet where every node collects from every other.
const maxCollectedBy = 10

// Redacted returns a function that gives one node's exports, less their secrets, as they are now.
func (s *Store) Redacted(ctx context.Context) (func(node string) ([]*catalog.Resource, error), error) {
	if err := s.refill.lossFor(ctx, ""); err != nil {
		return nil, err
	}
	x, err := s.mirror.currentIndex(ctx)
	if err != nil {
		return nil, err
	}
	unreadable := s.mirror.follower.Unreadable()
	return func(node string) ([]*catalog.Resource, error) {
		if err := unreadable[node]; err != nil {
			return nil, err
		}
		e := x.exporters[node]
		if e == nil {
			return nil, nil
		}
		if e.damage != nil {
			return nil, damagedError{node: node, cause: e.damage}
		}
		return e.redacted(), nil
	}, nil
}

// queryUsers is a query, and the nodes that have it, sorted.
type queryUsers struct {
	query
	nodes []string
}

// List answers [api.ListExports].
func (s *Store) List(ctx context.Context, _ string, filter api.ExportsFilter) (api.ExportsListing, error) {
	listing := api.ExportsListing{Exports: []api.ListedExport{}, Collectors: []api.ListedCollector{}}
	for _, pattern := range slices.Concat(filter.Exporters, filter.Collectors) {
		if _, err := path.Match(pattern, ""); err != nil {
			return listing, rpc.Refuse("%.80q is not a pattern for the names of nodes", pattern)
		}
	}
	if err := s.refill.lossFor(ctx, ""); err != nil {
		return listing, err
	}
	v, err := s.mirror.current(ctx)
	if err != nil {
		return listing, err
	}
	listing.Unreadable = slices.Sorted(maps.Keys(s.mirror.follower.Unreadable()))
	isOfType := func(typeName string) bool { return filter.Type == "" || strings.EqualFold(filter.Type, typeName) }
	audiences := map[string]*queryUsers{}
	var collectors []api.ListedCollector
	var keys []string
	for _, node := range slices.Sorted(maps.Keys(v.records)) {
		queries, err := parseQueries(v.records[node].Queries)
		if e := v.exporters[node]; err != nil || e != nil && e.damage != nil {
			listing.Unreadable = append(listing.Unreadable, node)
		}
		state := v.state(node, queries)
		for _, q := range queries {
			if !isOfType(q.Type()) || !matchesAny(node, filter.Collectors) {
				continue
			}
			if audiences[q.key] == nil {
				audiences[q.key] = &queryUsers{query: q}
			}
			audiences[q.key].nodes = append(audiences[q.key].nodes, node)
			m := v.match(q)
			collectors = append(collectors, api.ListedCollector{
				Node:    node,
				Type:    q.Type(),
				Query:   q.String(),
				Matches: m.total.count - m.byNode[node].count,
				State:   state,
			})
			keys = append(keys, q.key)
		}
	}
	hasMatched := map[string]bool{}
	for _, e := range v.ordered {
		if !matchesAny(e.node, filter.Exporters) {
			continue
		}
		interested := v.queriesMatching(e.node, audiences)
		titles := secrets.NewTitles(e.catalog())
		for _, r := range e.resources {
			if !isOfType(r.Type) || filter.Tag != "" && !slices.Contains(r.Tags, strings.ToLower(filter.Tag)) {
				continue
			}
			nodes := collectorsOf(r, e.node, interested, hasMatched)
			if len(nodes) > 0 || len(filter.Collectors) == 0 {
				listing.Exports = append(listing.Exports, api.ListedExport{
					Node:           e.node,
					Type:           r.Type,
					Title:          titles.Ref(r.Ref).Title,
					Tags:           titles.Tags(r.Tags),
					File:           r.File,
					Line:           r.Line,
					Changed:        e.packet.Changed,
					CollectorCount: len(nodes),
					CollectedBy:    append([]string{}, nodes[:min(len(nodes), maxCollectedBy)]...),
				})
			}
		}
	}
	for i, collector := range collectors {
		if hasMatched[keys[i]] || len(filter.Exporters) == 0 && filter.Tag == "" {
			listing.Collectors = append(listing.Collectors, collector)
		}
	}
	return listing, nil
}

func (v view) state(node string, queries []query) string {
	switch r := v.records[node]; {
	case v.collected(node, queries) == r.Collected:
		return "current"
	case r.Looping:
		return "looping"
	}
	return "behind"
}

func (v view) queriesMatching(exporter string, audiences map[string]*queryUsers) (interested []*queryUsers) {
	for _, a := range audiences {
		if v.match(a.query).byNode[exporter].count > 0 {
			interested = append(interested, a)
		}
	}
	return interested
}

// collectorsOf returns the other nodes that collect a resource, sorted, and notes the queries that match it.
func collectorsOf(r *catalog.Resource, exporter string, audiences []*queryUsers, hasMatched map[string]bool) (nodes []string) {
	for _, a := range audiences {
		if a.Matches(r) {
			hasMatched[a.key] = true
			nodes = append(nodes, a.nodes...)
		}
	}
	slices.Sort(nodes)
	return slices.DeleteFunc(slices.Compact(nodes), func(node string) bool { return node == exporter })
}

func matchesAny(node string, patterns []string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, node) // the patterns have been checked
		return matches
	})
}
