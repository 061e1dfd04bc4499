package compiler

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
	"github.com/bunraku-project/bunraku/internal/fleet/pql"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// querySource gives queries access to the fleet's stored data: the inventory and its index, the exports, and the reporter's history. It
// serves one request of the query API, or all the queries of one compile.
type querySource struct {
	service *Service
	// compiling is the compile that asks, if one does. Its node is always found, with the facts that it has just sent,
	// since they may not be stored yet.
	compiling *compilation
	// exported returns a node's exports. It is set when the first catalog is read.
	exported func(node string) ([]*catalog.Resource, error)
	// usedDocuments says that the answer depends on stored facts or catalogs.
	usedDocuments atomic.Bool
}

// The engine finds these two interfaces by a type assertion, so a method that changed would otherwise go unnoticed.
var (
	_ pql.Index   = (*querySource)(nil)
	_ pql.History = (*querySource)(nil)
)

// checkStores fails if a store that the last query used has lost data, since the answer may then lack rows.
func (q *querySource) checkStores(ctx context.Context) error {
	err := q.service.inventory.CheckNodes(ctx)
	usedDocuments := q.usedDocuments.Swap(false)
	if usedDocuments && err == nil {
		err = q.service.inventory.CheckDocuments(ctx)
	}
	return inventoryError(err)
}

func (q *querySource) isCompiling(node string) bool {
	return q.compiling != nil && q.compiling.node == node
}

// Nodes implements [pql.Source].
func (q *querySource) Nodes(ctx context.Context) ([]pql.Node, error) {
	stored, err := q.service.inventory.Nodes(ctx)
	if err != nil {
		return nil, inventoryError(err)
	}
	if q.compiling != nil {
		stored = q.withCompilingNode(stored)
	}
	return toQueryNodes(stored), nil
}

// NodesNamed implements [pql.Index].
func (q *querySource) NodesNamed(ctx context.Context, names []string) ([]pql.Node, error) {
	var stored []inventory.Node
	for _, name := range names {
		// The name comes from a query, and must not reach the store as a wildcard.
		if events.CheckNode(name) != nil {
			continue
		}
		node, err := q.service.inventory.Node(ctx, name)
		switch {
		case errors.Is(err, inventory.ErrNotFound):
			continue
		case inventory.IsDamage(err):
			node = inventory.Node{Unreadable: err}
		case err != nil:
			return nil, inventoryError(err)
		}
		node.Name = name
		stored = append(stored, node)
	}
	if slices.ContainsFunc(names, q.isCompiling) {
		stored = q.withCompilingNode(stored)
	}
	return toQueryNodes(stored), nil
}

// withCompilingNode makes sure that a list has the node that is being compiled, even at its first compile.
func (q *querySource) withCompilingNode(nodes []inventory.Node) []inventory.Node {
	// Its own row may be damaged, and only a good compile mends that.
	isOwn := func(n inventory.Node) bool { return q.isCompiling(n.Name) }
	nodes = slices.DeleteFunc(nodes, func(n inventory.Node) bool { return isOwn(n) && n.Unreadable != nil })
	if slices.ContainsFunc(nodes, isOwn) {
		return nodes
	}
	return append(nodes, inventory.Node{Name: q.compiling.node, Environment: q.compiling.environment})
}

func toQueryNodes(stored []inventory.Node) []pql.Node {
	nodes := make([]pql.Node, len(stored))
	for i, n := range stored {
		nodes[i] = pql.Node{
			Name:           n.Name,
			Environment:    n.Environment,
			Compiled:       n.Compiled,
			CatalogVersion: n.CatalogVersion,
			CatalogUUID:    n.CatalogUUID,
			Unreadable:     n.Unreadable,
		}
	}
	return nodes
}

// NodesWithFacts implements [pql.Index].
func (q *querySource) NodesWithFacts(ctx context.Context, facts []inventory.Fact) ([]string, error) {
	q.usedDocuments.Store(true)
	names, err := q.service.index.NodesWithFacts(ctx, facts)
	if q.compiling != nil {
		names = append(names, q.compiling.node)
	}
	return names, inventoryError(err)
}

// NodesWithResource implements [pql.Index].
func (q *querySource) NodesWithResource(ctx context.Context, ref catalog.Ref) ([]string, error) {
	q.usedDocuments.Store(true)
	names, err := q.service.index.NodesWithResource(ctx, ref)
	if err != nil {
		return nil, inventoryError(err)
	}
	exporters, err := q.service.exports.Exporters(ctx, ref)
	return append(names, exporters...), err
}

// Facts implements [pql.Source].
func (q *querySource) Facts(ctx context.Context, node string, needed []string) (*value.Hash, error) {
	if q.isCompiling(node) {
		return withTrusted(node, q.compiling.facts, q.compiling.extensions), nil
	}
	q.usedDocuments.Store(true)
	facts, err := q.service.inventory.Facts(ctx, node, needed...)
	if errors.Is(err, inventory.ErrNotFound) {
		return nil, nil
	}
	return facts, inventoryError(err)
}

// Catalog implements [pql.Source]. A resource that the node both exports and has in its catalog is listed once.
func (q *querySource) Catalog(ctx context.Context, node string, needed catalog.Ref) (found pql.Catalog, err error) {
	q.usedDocuments.Store(true)
	if q.exported == nil {
		if q.exported, err = q.service.exports.Redacted(ctx); err != nil {
			return found, err
		}
	}
	exported, err := q.exported(node)
	if err != nil {
		return found, err
	}
	listed := map[catalog.Ref]bool{}
	for _, r := range exported {
		listed[r.Ref] = true
		const isExported = true
		found.Resources = append(found.Resources, toQueryResource(r, isExported))
	}
	c, err := q.storedCatalog(ctx, node, needed)
	// The node's own last catalog is replaced only by a good compile, so damage to it must not stop this one.
	isOwnDamage := q.isCompiling(node) && inventory.IsDamage(err)
	if errors.Is(err, inventory.ErrNotFound) || isOwnDamage {
		return found, nil
	}
	if err != nil {
		return found, inventoryError(err)
	}
	for _, r := range c.Resources {
		if !listed[r.Ref] {
			const isExported = false
			found.Resources = append(found.Resources, toQueryResource(r, isExported))
		}
	}
	found.Containment = c.Edges
	return found, nil
}

// storedCatalog reads a node's catalog, or only the resources that are needed if needed names a type.
func (q *querySource) storedCatalog(ctx context.Context, node string, needed catalog.Ref) (*catalog.Catalog, error) {
	if needed.Type == "" {
		return q.service.inventory.Catalog(ctx, node)
	}
	resources, err := q.service.inventory.Resources(ctx, node, needed)
	return &catalog.Catalog{Resources: resources}, err
}

// toQueryResource converts a resource for a query. It leaves out a parameter that held a secret, so that the
// placeholder cannot be used as the value.
func toQueryResource(r *catalog.Resource, exported bool) pql.Resource {
	parameters := value.NewHash(r.Parameters.Len())
	for name, v := range r.Parameters.All() {
		if !value.HasSensitive(v) {
			parameters.Set(name, v)
		}
	}
	return pql.Resource{
		Type:       r.Type,
		Title:      r.Title,
		File:       r.File,
		Line:       r.Line,
		Exported:   exported,
		Tags:       r.Tags,
		Parameters: parameters,
	}
}

// ScanRuns implements [pql.History].
func (q *querySource) ScanRuns(ctx context.Context, scan api.RunScan) ([]api.StoredRun, error) {
	runs, err := api.ScanRuns.Call(ctx, q.service.bus.Caller(), scan)
	return runs, historyError(err)
}

// LatestRuns implements [pql.History].
func (q *querySource) LatestRuns(ctx context.Context, nodes []string) ([]api.StoredRun, error) {
	runs, err := api.LatestRuns.Call(ctx, q.service.bus.Caller(), nodes)
	return runs, historyError(err)
}

// ReadReport implements [pql.History].
func (q *querySource) ReadReport(ctx context.Context, run api.RunKey) (events.Report, error) {
	report, err := api.ReadReport.Call(ctx, q.service.bus.Caller(), run)
	return report, historyError(err)
}

// historyError marks a failure to reach the reporter as an outage, so that the node asks again. It leaves a refusal as it
// is, since asking again does not help.
func historyError(err error) error {
	if rpc.IsRefusal(err) {
		return err
	}
	return inventoryError(err)
}
