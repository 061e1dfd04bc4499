// Package pql answers the queries of puppetdb_query, in PQL or as an array, over what is stored of each node. It knows
// the entities nodes, inventory, facts and resources, and gives an error for any form that it does not. text.go and
// array.go parse the two forms into a [query], and search.go runs it.
//
// Comparisons follow PuppetDB, and so PostgreSQL: a test of a missing value is as a rule neither true nor false, and
// stays so under "not".
package pql

import (
	"context"
	"fmt"
	"time"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// maxDepth bounds how deep a query nests.
const maxDepth = 100

// noLimit stands for a number of rows or of arguments that has no upper bound.
const noLimit = -1

// Node is what the rows of every entity need to know about a node.
type Node struct {
	Name, Environment string
	// Classes are those of its last catalog, in lower case.
	Classes []string
	// Compiled is zero if it has had no catalog.
	Compiled time.Time
	// Unreadable is set if only its name is known. A query that could match it fails.
	Unreadable error
}

// Resource is one resource of a node's catalog, or one that it exports. Its parameters are plain data.
type Resource struct {
	Type, Title, File string
	Line              int
	Exported          bool
	Tags              []string
	Parameters        *value.Hash
}

// Source is what is stored of a fleet.
type Source interface {
	Nodes(ctx context.Context) ([]Node, error)
	// EachFacts visits the facts of some nodes, and perhaps of others, with "trusted" among them, in any order.
	EachFacts(ctx context.Context, nodes []string, visit func(node string, facts *value.Hash) error) error
	Resources(ctx context.Context, node string) ([]Resource, error)
}

// query is a parsed query, from PQL or from the array form.
type query struct {
	entity string
	// columns are all of the entity's if there are none.
	columns []column
	// filter is nil if every row passes.
	filter  *filter
	groupBy []string
	orderBy []ordering
	// limit is noLimit if there is none.
	limit, offset int
}

// column is a field, or a count of the rows that have it. A count of all rows has no field.
type column struct {
	field string
	count bool
}

type ordering struct {
	field      string
	descending bool
}

// filter is an operator of the array form, with what it applies to.
type filter struct {
	operator string
	// operands are those of and, or and not.
	operands []*filter
	// fields has more than one only for "in" with a subquery.
	fields []string
	// value is an Array for "in" with no subquery.
	value    value.Value
	subquery *query
}

// Run answers a query, which is a String of PQL or an Array. Rows that it does not order come by node name.
func Run(ctx context.Context, source Source, written value.Value) (value.Array, error) {
	var q *query
	var err error
	switch written := written.(type) {
	case value.String:
		q, err = parseText(string(written))
	case value.Array:
		q, err = parseArray(written)
	default:
		err = fmt.Errorf("a query is a String or an Array, not %s", written.TypeName())
	}
	if err != nil {
		return nil, err
	}
	nodes, err := source.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := (&search{source: source, nodes: nodes}).run(ctx, q)
	answer := make(value.Array, len(rows))
	for i, row := range rows {
		answer[i] = row
	}
	return answer, err
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%s is not supported in a query here", fmt.Sprintf(format, args...))
}
