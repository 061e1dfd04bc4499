package pql

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// search holds the state while one query and its subqueries are answered.
type search struct {
	source Source
	// wholeNodesHaveReports says that a node's row has the fields of its latest report even if the query does not name them.
	wholeNodesHaveReports bool
	// maxBytes bounds bytes, which is about the size as JSON of all the rows that are being held. Zero means no bound.
	maxBytes, bytes int

	// nodes are all nodes by name, once hasListed is set.
	nodes     []Node
	hasListed bool
	// subqueryNodes has the nodes that each subquery found, if it is compared with certname.
	subqueryNodes map[*filter][]string
	// patternSize is the size of all the patterns that have been compiled.
	patternSize int
	// undecided is the error of an unknown fact on which the current row depends.
	undecided error
}

func newSearch(source Source) *search {
	return &search{source: source, subqueryNodes: map[*filter][]string{}}
}

// meetsUnknown reports whether v holds a fact that its node could not gather, and notes it if so.
func (s *search) meetsUnknown(v value.Value) bool {
	err := value.CheckKnown(v)
	s.undecided = cmp.Or(s.undecided, err)
	return err != nil
}

// errPageFull ends a scan whose later rows would not be in the answer.
var errPageFull = errors.New("the page is full")

// run answers a query or a subquery: it filters the rows, then groups, orders and limits them.
func (s *search) run(ctx context.Context, q *query) (Answer, error) {
	if _, err := entityNamed(q.entity); err != nil {
		return Answer{}, err
	}
	bindSubqueries(q.entity, q.filter)
	p, err := planOf(q)
	if err != nil {
		return Answer{}, err
	}
	passes, err := s.compile(ctx, q.entity, q.filter)
	if err != nil {
		return Answer{}, err
	}
	found := newResults(s, q, p)
	testsCostly := p.testsCostly()
	err = s.eachRow(ctx, q, p, func(r row) error {
		if testsCostly {
			if err := r.complete(); err != nil {
				return err
			}
			r.complete = nil
		}
		hasPassed := passes(r.fields) == yes
		// A test that was cut short has no valid result.
		if err := ctx.Err(); err != nil {
			return err
		}
		if hasPassed {
			s.undecided = cmp.Or(s.undecided, p.checkKnown(r.fields))
		}
		if s.undecided != nil {
			node, _ := r.fields.Lookup("certname")
			return fmt.Errorf("the query cannot be answered for %s: %w", node, s.undecided)
		}
		if !hasPassed {
			return nil
		}
		return found.add(r)
	})
	if err != nil && !errors.Is(err, errPageFull) {
		return Answer{}, err
	}
	return found.answer()
}

// bindSubqueries turns each implicit subquery of a filter into an "in", on the fields that join the two entities.
func bindSubqueries(entity string, f *filter) {
	if f == nil {
		return
	}
	for _, operand := range f.operands {
		bindSubqueries(entity, operand)
	}
	if f.operator == "subquery" {
		outer, inner := joinFields(entity, f.subquery.entity)
		f.operator = "in"
		f.fields = []string{outer}
		f.subquery.columns = []column{{field: inner}}
	}
}

// checkKnown fails if a row stands for an unknown fact, or if the query selects, groups by or orders by an unknown fact. An
// unknown fact that is nested deeper in a column stays in the answer, and fails only the code that reads it.
func (p plan) checkKnown(fields *value.Hash) error {
	fact, _ := fields.Lookup("value")
	for _, v := range append(valuesOf(p.columns, fields), fact) {
		if missing, ok := v.(value.Unknown); ok {
			return missing.Err()
		}
	}
	groupErr := value.CheckKnown(valuesOf(p.group, fields))
	orderErr := value.CheckKnown(valuesOf(p.order, fields))
	return cmp.Or(groupErr, orderErr)
}

// valuesOf returns the values of some fields in a row. A missing one is nil.
func valuesOf(fields []field, row *value.Hash) value.Array {
	values := make(value.Array, len(fields))
	for i, f := range fields {
		values[i] = f.of(row)
	}
	return values
}
