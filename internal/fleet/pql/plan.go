package pql

import (
	"slices"
)

// plan is a query's fields, resolved.
type plan struct {
	entity                entity
	columns, group, order []field
	// tested holds the keys of a row by which the query filters, groups, counts or orders, and selected holds the keys that
	// the query returns.
	tested, selected map[string]bool
	// filtered holds the path of each field that the filter reads.
	filtered [][]string
	// isWhole says that the query selects no fields, and so returns all.
	isWhole bool
}

// planOf resolves a query's fields, and checks that they agree with its grouping.
func planOf(q *query) (p plan, err error) {
	p = plan{tested: map[string]bool{}, selected: map[string]bool{}, isWhole: len(q.columns) == 0}
	if p.entity, err = entityNamed(q.entity); err != nil {
		return p, err
	}
	if p.isWhole && len(q.groupBy) > 0 {
		return p, invalid("a query with 'group by' must select its fields, as in %s[%s]", q.entity, q.groupBy[0])
	}
	for _, name := range q.groupBy {
		f, err := resolveTested(q.entity, name)
		if err != nil {
			return p, err
		}
		p.group = append(p.group, f)
		p.tested[f.key()] = true
	}
	for _, c := range q.columns {
		f, err := q.resolveColumn(c)
		if err != nil {
			return p, err
		}
		p.columns = append(p.columns, f)
		p.selected[f.key()] = true
		p.tested[f.key()] = p.tested[f.key()] || c.count
	}
	for _, by := range q.orderBy {
		f, err := q.resolveOrdering(by.Field)
		if err != nil {
			return p, err
		}
		p.order = append(p.order, f)
		p.tested[f.key()] = true
	}
	p.noteTested(q.filter)
	return p, nil
}

func (q *query) resolveColumn(c column) (field, error) {
	switch {
	case c.count && c.field == "":
		// Every row has this field, so every row is counted.
		return nodeState(), nil
	case c.count:
		return resolveTested(q.entity, c.field)
	}
	f, err := resolve(q.entity, c.field)
	if err != nil {
		return f, err
	}
	return f, q.checkGrouped(c.field)
}

func (q *query) resolveOrdering(name string) (field, error) {
	if name == countField && q.counts() {
		// The count takes this field's place once the rows are grouped.
		return nodeState(), nil
	}
	f, err := resolveTested(q.entity, name)
	if err != nil {
		return f, err
	}
	return f, q.checkGrouped(name)
}

// checkGrouped fails if a field could have several values in one row of the answer.
func (q *query) checkGrouped(name string) error {
	if q.aggregates() && name != "node_state" && !slices.Contains(q.groupBy, name) {
		return invalid("the field %s must be in 'group by', since the query counts or groups", name)
	}
	return nil
}

// noteTested adds the keys that a filter reads. It leaves out the keys that subqueries read, since those belong to other rows.
func (p *plan) noteTested(f *filter) {
	if f == nil {
		return
	}
	for _, name := range f.fields {
		if len(name) <= maxFieldName {
			path := splitField(name)
			p.tested[path[0]] = true
			p.filtered = append(p.filtered, path)
		}
	}
	for _, operand := range f.operands {
		p.noteTested(operand)
	}
}

// paths returns the path of every field that the query names.
func (p plan) paths() [][]string {
	paths := slices.Clone(p.filtered)
	for _, f := range slices.Concat(p.columns, p.group, p.order) {
		paths = append(paths, f.path)
	}
	return paths
}

// testsCostly reports whether each row must be completed before it is tested.
func (p plan) testsCostly() bool {
	return slices.ContainsFunc(p.entity.costly, func(key string) bool { return p.tested[key] })
}

// returnsCostly reports whether the rows of the answer must be completed.
func (p plan) returnsCostly() bool {
	return slices.ContainsFunc(p.entity.costly, func(key string) bool { return p.isWhole || p.selected[key] })
}

func (q *query) counts() bool {
	return slices.ContainsFunc(q.columns, func(c column) bool { return c.count })
}

func (q *query) aggregates() bool { return len(q.groupBy) > 0 || q.counts() }
