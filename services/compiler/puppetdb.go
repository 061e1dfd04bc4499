package compiler

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
	"github.com/bunraku-project/bunraku/internal/fleet/pql"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// puppetDB answers the queries of one compile from the inventory.
type puppetDB struct {
	*compilation
	// answers lets code ask the same thing twice, and get the same.
	answers map[string]value.Array
	// exported is set by the first query of resources.
	exported func(node string) ([]*catalog.Resource, error)
	// failure is the first error that came from a store. It fails the compile even if the code has rescued it.
	failure atomic.Pointer[error]
}

func (db *puppetDB) query(ctx context.Context, written value.Value) (answer value.Array, err error) {
	key := value.Key(written)
	answer, known := db.answers[key]
	if !known {
		if answer, err = pql.Run(ctx, db, written); err == nil {
			db.answers[key] = answer
		}
	}
	if isTransient(ctx, err) || inventory.IsDamage(err) {
		db.failure.CompareAndSwap(nil, &err)
	}
	return answer, err
}

// Nodes lists the inventory's nodes. It includes the node that is being compiled, even at its first compile.
func (db *puppetDB) Nodes(ctx context.Context) ([]pql.Node, error) {
	stored, err := db.inventory.Nodes(ctx)
	if err != nil {
		return nil, inventoryError(err)
	}
	// Its own row may be damaged, and only a good compile mends that.
	stored = slices.DeleteFunc(stored, func(n inventory.Node) bool { return n.Name == db.node && n.Unreadable != nil })
	if !slices.ContainsFunc(stored, func(n inventory.Node) bool { return n.Name == db.node }) {
		stored = append(stored, inventory.Node{Name: db.node, Environment: db.environment})
	}
	nodes := make([]pql.Node, len(stored))
	for i, n := range stored {
		nodes[i] = pql.Node{
			Name:        n.Name,
			Environment: n.Environment,
			Classes:     n.Classes,
			Compiled:    n.Compiled,
			Unreadable:  n.Unreadable,
		}
	}
	return nodes, nil
}

// EachFacts visits the facts of some nodes. For the node that is being compiled it gives the facts that it has just
// sent, since they may not be stored yet.
func (db *puppetDB) EachFacts(ctx context.Context, nodes []string, visit func(string, *value.Hash) error) error {
	if err := visit(db.node, withTrusted(db.node, db.facts, db.extensions)); err != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return node == db.node })
	return inventoryError(db.inventory.EachFacts(ctx, others, visit))
}

// Resources returns a node's exports and the resources of its catalog. One that is in both is listed once.
func (db *puppetDB) Resources(ctx context.Context, node string) (resources []pql.Resource, err error) {
	if db.exported == nil {
		if err := db.inventory.Whole(ctx); err != nil {
			return nil, inventoryError(err)
		}
		if db.exported, err = db.exports.Redacted(ctx); err != nil {
			return nil, err
		}
	}
	exported, err := db.exported(node)
	if err != nil {
		return nil, err
	}
	listed := map[catalog.Ref]bool{}
	for _, r := range exported {
		listed[r.Ref] = true
		resources = append(resources, toQueryResource(r, true))
	}
	c, err := db.inventory.Catalog(ctx, node)
	// The node's own last catalog is replaced only by a good compile, so damage to it must not stop this one.
	if errors.Is(err, inventory.ErrNotFound) || node == db.node && inventory.IsDamage(err) {
		return resources, nil
	}
	if err != nil {
		return nil, inventoryError(err)
	}
	for _, r := range c.Resources {
		if !listed[r.Ref] {
			resources = append(resources, toQueryResource(r, false))
		}
	}
	return resources, nil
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
