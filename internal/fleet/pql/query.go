// Package pql answers PuppetDB's queries over what is stored of each node, for puppetdb_query and for the query API.
// It gives an error for any entity or form that it does not know.
//
// text.go and array.go parse PQL and the array form into a [query]. entities.go lists what can be asked, and search.go
// runs it: candidates.go picks the nodes that could match, rows.go, catalogs.go and history.go make their rows from a
// [Source], filter.go tests each, and results.go groups, orders and pages those that pass.
//
// Comparisons follow PuppetDB, and so PostgreSQL: a test of a missing value is as a rule neither true nor false, and
// stays so under "not".
package pql

import (
	"context"
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// maxDepth bounds how deep a query nests.
const maxDepth = 100

// noLimit stands for a number of rows or of arguments that has no upper bound.
const noLimit = -1

// query is a parsed query, from PQL or from the array form.
type query struct {
	entity string
	// columns lists the selected columns. If it is empty, the query selects all of the entity's fields.
	columns []column
	// filter is nil if every row passes.
	filter  *filter
	groupBy []string
	orderBy []api.Ordering
	// limit is noLimit if there is none.
	limit, offset int
	// includeTotal asks for the number of rows on all pages.
	includeTotal bool
}

// column is a field, or a count of the rows that have it. A count of all rows has no field.
type column struct {
	field string
	count bool
}

// filter is an operator of the array form, with its operands.
type filter struct {
	operator string
	// operands are the subfilters of "and", "or" and "not".
	operands []*filter
	// fields has more than one entry only for "in" with a subquery.
	fields []string
	// value is an Array for "in" with no subquery.
	value    value.Value
	subquery *query
}

// InvalidError says that a query is malformed, uses a feature that is not implemented, or exceeds a limit. Any other error
// comes from the fleet's data or its stores.
type InvalidError struct{ Reason string }

func (e *InvalidError) Error() string { return e.Reason }

func invalid(format string, args ...any) error {
	return &InvalidError{Reason: fmt.Sprintf(format, args...)}
}

func unsupported(format string, args ...any) error {
	return invalid("%s is not supported in a query here", fmt.Sprintf(format, args...))
}

// Answer is the rows of one page, each a hash.
type Answer struct {
	Rows value.Array
	// Total is the number of rows on all pages, if the query asked for that.
	Total int
}

// Run answers puppetdb_query, whose argument is a String of PQL or an Array.
//
// A node's row has the fields of its latest report only if the query names one. Otherwise every compile that lists
// nodes would depend on the reporter.
func Run(ctx context.Context, source Source, written value.Value) (value.Array, error) {
	var q *query
	var err error
	switch written := written.(type) {
	case value.String:
		q, err = parseText(string(written))
	case value.Array:
		q, err = parseArray(written)
	default:
		err = invalid("a query is a String or an Array, not %s", written.TypeName())
	}
	if err != nil {
		return nil, err
	}
	answer, err := newSearch(source).run(ctx, q)
	return answer.Rows, err
}

// Serve answers a request of the query API. It fails rather than hold rows of more than about maxBytes as JSON.
func Serve(ctx context.Context, source Source, request api.Query, maxBytes int) (Answer, error) {
	q, err := parseRequest(request)
	if err != nil {
		return Answer{}, err
	}
	for _, equal := range request.Equal {
		condition := &filter{operator: "=", fields: []string{equal.Field}, value: value.String(equal.Value)}
		if q.filter != nil {
			condition = &filter{operator: "and", operands: []*filter{condition, q.filter}}
		}
		q.filter = condition
	}
	if len(request.OrderBy) > 0 {
		q.orderBy = request.OrderBy
	}
	if request.Limit != nil {
		q.limit = max(*request.Limit, 0)
	}
	if request.Offset != nil {
		q.offset = max(*request.Offset, 0)
	}
	q.includeTotal = request.IncludeTotal
	s := newSearch(source)
	s.maxBytes = maxBytes
	s.wholeNodesHaveReports = true
	return s.run(ctx, q)
}

func parseRequest(request api.Query) (*query, error) {
	text := strings.TrimSpace(request.Text)
	isArray := strings.HasPrefix(text, "[")
	switch {
	case request.Entity == "" && !isArray:
		return parseText(request.Text)
	case text == "":
		return &query{entity: request.Entity, limit: noLimit}, nil
	case !isArray:
		return nil, invalid("a query of %s must be a JSON array; PQL goes to /pdb/query/v4", request.Entity)
	}
	parsed, err := value.ParseJSON([]byte(text))
	written, isArray := parsed.(value.Array)
	if err != nil || !isArray {
		return nil, invalid("the query is not a JSON array: %v", err)
	}
	if request.Entity != "" {
		written = value.Array{value.String("from"), value.String(request.Entity), written}
	}
	return parseArray(written)
}
