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

// Redacted returns a function that gives one node's exports, without their secrets, as they are now.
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

// List answers [api.ListExports] with the exports and the collectors that a filter selects.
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
	usersByQuery := map[string]*queryUsers{}
	var collectors []api.ListedCollector
	// keys has the key of each collector's query, at the same index.
	var keys []string
	for _, node := range slices.Sorted(maps.Keys(v.records)) {
		queries, err := parseQueries(v.records[node].Queries)
		e := v.exporters[node]
		hasDamagedExports := e != nil && e.damage != nil
		if err != nil || hasDamagedExports {
			listing.Unreadable = append(listing.Unreadable, node)
		}
		state := v.state(node, queries)
		for _, q := range queries {
			if !isOfType(q.Type()) || !matchesAny(node, filter.Collectors) {
				continue
			}
			if usersByQuery[q.key] == nil {
				usersByQuery[q.key] = &queryUsers{query: q}
			}
			usersByQuery[q.key].nodes = append(usersByQuery[q.key].nodes, node)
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
		interested := v.queriesMatching(e.node, usersByQuery)
		titles := secrets.NewTitles(e.catalog())
		for _, r := range e.resources {
			hasTag := filter.Tag == "" || slices.Contains(r.Tags, strings.ToLower(filter.Tag))
			if !isOfType(r.Type) || !hasTag {
				continue
			}
			nodes := collectorsOf(r, e.node, interested, hasMatched)
			if len(nodes) > 0 || len(filter.Collectors) == 0 {
				firstNodes := nodes[:min(len(nodes), maxCollectedBy)]
				listing.Exports = append(listing.Exports, api.ListedExport{
					Node:           e.node,
					Type:           r.Type,
					Title:          titles.Ref(r.Ref).Title,
					Tags:           titles.Tags(r.Tags),
					File:           r.File,
					Line:           r.Line,
					Changed:        e.packet.Changed,
					CollectorCount: len(nodes),
					CollectedBy:    append([]string{}, firstNodes...),
				})
			}
		}
	}
	// If the filter selects some exports, only the collectors of those exports are listed.
	selectsExports := len(filter.Exporters) > 0 || filter.Tag != ""
	for i, collector := range collectors {
		if hasMatched[keys[i]] || !selectsExports {
			listing.Collectors = append(listing.Collectors, collector)
		}
	}
	return listing, nil
}

// state says whether a node's last catalog has the exports that its queries would collect now.
func (v view) state(node string, queries []query) string {
	switch r := v.records[node]; {
	case v.collected(node, queries) == r.Collected:
		return "current"
	case r.Looping:
		return "looping"
	}
	return "behind"
}

// queriesMatching returns the queries that match at least one of a node's exports.
func (v view) queriesMatching(exporter string, usersByQuery map[string]*queryUsers) (interested []*queryUsers) {
	for _, users := range usersByQuery {
		if v.match(users.query).byNode[exporter].count > 0 {
			interested = append(interested, users)
		}
	}
	return interested
}

// collectorsOf returns the other nodes that collect a resource, sorted, and notes the queries that match it.
func collectorsOf(r *catalog.Resource, exporter string, queries []*queryUsers, hasMatched map[string]bool) (nodes []string) {
	for _, users := range queries {
		if users.Matches(r) {
			hasMatched[users.key] = true
			nodes = append(nodes, users.nodes...)
		}
	}
	slices.Sort(nodes)
	nodes = slices.Compact(nodes)
	return slices.DeleteFunc(nodes, func(node string) bool { return node == exporter })
}

func matchesAny(node string, patterns []string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		// List has already refused any malformed pattern.
		matches, _ := path.Match(pattern, node)
		return matches
	})
}
