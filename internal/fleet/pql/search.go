package pql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// maxRows bounds the answer to one query or subquery.
const maxRows = 1_000_000

// search holds the state while one query and its subqueries are answered.
type search struct {
	source Source
	nodes  []Node
	// undecided is the error of an unknown fact on which the current row depends.
	undecided error
}

// meetsUnknown reports whether v holds a fact that its node could not gather, and notes it if so.
func (s *search) meetsUnknown(v value.Value) bool {
	err := value.CheckKnown(v)
	s.undecided = cmp.Or(s.undecided, err)
	return err != nil
}

// match is what is kept of a row that passed the filter.
type match struct {
	node string
	// The values of the columns, of "group by" and of "order by". A missing one is nil.
	columns, group, order value.Array
	// whole is the row, if the query has no columns.
	whole *value.Hash
}

// plan is a query's fields, resolved.
type plan struct{ columns, group, order []field }

// planOf resolves a query's fields, and checks that they agree with its grouping.
func planOf(q *query) (p plan, err error) {
	if _, err := fieldsOf(q.entity); err != nil {
		return p, err
	}
	add := func(fields *[]field, name string) {
		f, failure := resolve(q.entity, name)
		if q.aggregates() && fields != &p.group && name != "node_state" && !slices.Contains(q.groupBy, name) && !slices.Contains(q.columns, column{field: name, count: true}) {
			failure = cmp.Or(failure, fmt.Errorf("the field %s must be in 'group by', since the query counts or groups", name))
		}
		*fields = append(*fields, f)
		err = cmp.Or(err, failure)
	}
	for _, c := range q.columns {
		add(&p.columns, cmp.Or(c.field, "node_state")) // which every row has
	}
	for _, name := range q.groupBy {
		add(&p.group, name)
	}
	for _, by := range q.orderBy {
		add(&p.order, by.field)
	}
	if err == nil && len(q.groupBy) > 0 && len(q.columns) == 0 {
		err = fmt.Errorf("a query with 'group by' must select its fields, as in %s[%s]", q.entity, q.groupBy[0])
	}
	return p, err
}

func (q *query) aggregates() bool {
	return len(q.groupBy) > 0 || slices.ContainsFunc(q.columns, func(c column) bool { return c.count })
}

func valuesOf(fields []field, row *value.Hash) value.Array {
	values := make(value.Array, len(fields))
	for i, f := range fields {
		values[i] = f.of(row)
	}
	return values
}

// run answers a query or a subquery: it filters the rows, then groups, orders and limits them.
func (s *search) run(ctx context.Context, q *query) ([]*value.Hash, error) {
	p, err := planOf(q)
	if err != nil {
		return nil, err
	}
	passes, err := s.compile(ctx, q.entity, q.filter)
	if err != nil {
		return nil, err
	}
	var matches []match
	var undecided error
	err = s.eachRow(ctx, q.entity, s.candidates(q), func(row *value.Hash) {
		if len(matches) > maxRows || undecided != nil {
			return
		}
		_, node := row.At(0)
		if passes(row) == yes {
			m := match{
				node:    node.String(),
				columns: valuesOf(p.columns, row),
				group:   valuesOf(p.group, row),
				order:   valuesOf(p.order, row),
				whole:   nil,
			}
			if len(q.columns) == 0 {
				m.whole = row
			}
			matches = append(matches, m)
			s.undecided = cmp.Or(s.undecided, m.checkKnown(row))
		}
		if s.undecided != nil {
			undecided = fmt.Errorf("the query cannot be answered for %s: %w", node, s.undecided)
		}
	})
	if err = cmp.Or(err, undecided); err != nil {
		return nil, err
	}
	if len(matches) > maxRows {
		return nil, fmt.Errorf("the query of %s finds more than %d rows, which is the limit", q.entity, maxRows)
	}
	slices.SortStableFunc(matches, func(a, b match) int { return strings.Compare(a.node, b.node) })
	if q.aggregates() {
		matches = aggregate(q, matches)
	}
	slices.SortStableFunc(matches, func(a, b match) int {
		for i, by := range q.orderBy {
			if order := compare(a.order[i], b.order[i]); order != 0 && by.descending {
				return -order
			} else if order != 0 {
				return order
			}
		}
		return 0
	})
	matches = matches[min(q.offset, len(matches)):]
	if q.limit >= 0 {
		matches = matches[:min(q.limit, len(matches))]
	}
	rows := make([]*value.Hash, len(matches))
	for i, m := range matches {
		rows[i] = m.row(q.columns)
	}
	return rows, nil
}

// checkKnown fails if the row is that of an unknown fact, or if one is selected, grouped or ordered by.
// One that lies deeper in a column stays in the answer, and fails only the code that reads it.
func (m match) checkKnown(row *value.Hash) error {
	fact, _ := row.Lookup("value")
	for _, v := range append(value.Array{fact}, m.columns...) {
		if missing, ok := v.(value.Unknown); ok {
			return missing.Err()
		}
	}
	return cmp.Or(value.CheckKnown(m.group), value.CheckKnown(m.order))
}

func (m match) row(columns []column) *value.Hash {
	if m.whole != nil {
		return m.whole
	}
	row := value.NewHash(len(columns))
	for i, c := range columns {
		if c.count {
			c.field = "count"
		}
		row.Put(c.field, nilToUndef(m.columns[i]))
	}
	return row
}

func nilToUndef(v value.Value) value.Value {
	if v == nil {
		return value.Undef{}
	}
	return v
}

// aggregate makes one match of each group. With no "group by" there is one, even of nothing.
func aggregate(q *query, matches []match) (groups []match) {
	places := map[string]int{}
	open := func(key string, first match) {
		first.columns = slices.Clone(first.columns)
		for i, c := range q.columns {
			if c.count {
				first.columns[i] = value.Integer(0)
			}
		}
		places[key] = len(groups)
		groups = append(groups, first)
	}
	if len(q.groupBy) == 0 {
		open("", match{columns: make(value.Array, len(q.columns))})
	}
	for _, m := range matches {
		var key strings.Builder
		for _, v := range m.group {
			key.WriteString(value.Key(value.Array{nilToUndef(v)}))
		}
		if _, known := places[key.String()]; !known {
			open(key.String(), m)
		}
		totals := groups[places[key.String()]].columns
		for i, c := range q.columns {
			if c.count && m.columns[i] != nil {
				totals[i] = totals[i].(value.Integer) + 1
			}
		}
	}
	return groups
}

// candidates leaves out nodes that cannot match, which spares reading their catalogs.
func (s *search) candidates(q *query) []Node {
	name, named := required(q.filter, "certname")
	kind, _ := required(q.filter, "type")
	title, titled := required(q.filter, "title")
	// The class main is never in a catalog's list of classes, so it cannot be used to leave nodes out.
	class := strings.ToLower(title)
	ofClass := kind == "Class" && titled && class != "main"
	return slices.DeleteFunc(slices.Clone(s.nodes), func(n Node) bool {
		return named && n.Name != name || ofClass && !slices.Contains(n.Classes, class)
	})
}

// required returns the text that a field must equal for a filter to pass, if there is one.
func required(f *filter, name string) (string, bool) {
	if f == nil {
		return "", false
	}
	if f.operator == "=" && f.fields[0] == name {
		return f.value.String(), true
	}
	for i := 0; f.operator == "and" && i < len(f.operands); i++ {
		if wanted, ok := required(f.operands[i], name); ok {
			return wanted, true
		}
	}
	return "", false
}
