package pql

import (
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	// maxRows bounds the rows that are held for one query or subquery.
	maxRows = 1_000_000
	// countField is the key under which an answer has count().
	countField = "count"
)

// match holds the data that is kept of a row that passed the filter.
type match struct {
	// row is kept if the answer needs it whole, or must complete it. Otherwise columns holds the selected values.
	row     row
	columns value.Array
	// order holds the values by which the query orders.
	order value.Array
	// bytes is the match's share of [search.bytes].
	bytes int
}

// results collects the rows that pass a filter. It holds as few as the query allows, so that counting or paging through
// a large fleet takes little memory.
type results struct {
	search *search
	query  *query
	plan   plan
	// isInOrder says that rows arrive in the order that the query wants, so only the rows of the requested page are kept.
	isInOrder bool
	// keepsRows says that matches keep their rows, and not only their columns.
	keepsRows bool
	// pageStart and pageEnd are the positions, among all rows, of the page's first row and of the first row after the page.
	pageStart, pageEnd int

	matches []match
	// groups has the position in matches of each group, by its values.
	groups map[string]int
	total  int
}

func newResults(s *search, q *query, p plan) *results {
	// No scan reaches this many rows, and twice as many still fit in an int.
	const endless = 1 << 29
	r := &results{search: s, query: q, plan: p, groups: map[string]int{}, pageEnd: endless}
	r.pageStart = min(q.offset, endless)
	if q.limit != noLimit {
		r.pageEnd = min(r.pageStart+min(q.limit, endless), endless)
	}
	hasEntityOrder := len(q.orderBy) == 0 || (len(q.orderBy) == 1 && q.orderBy[0] == p.entity.order)
	r.isInOrder = hasEntityOrder && !q.aggregates()
	r.keepsRows = p.isWhole || (p.returnsCostly() && !q.aggregates())
	return r
}

// add takes a row that has passed the filter. It returns errPageFull if no later row is needed.
func (r *results) add(found row) error {
	if r.query.aggregates() {
		return r.addToGroup(found.fields)
	}
	position := r.total
	r.total++
	if r.isInOrder && (position < r.pageStart || position >= r.pageEnd) {
		return r.checkPageFull()
	}
	m := match{order: valuesOf(r.plan.order, found.fields)}
	if r.keepsRows {
		m.row = found
	} else {
		m.columns = valuesOf(r.plan.columns, found.fields)
	}
	if err := r.keep(m); err != nil {
		return err
	}
	if r.isInOrder {
		return r.checkPageFull()
	}
	// Sorting only when the list has doubled keeps the work for each row small.
	if len(r.matches) > 2*r.pageEnd {
		r.sort()
		r.dropFrom(r.pageEnd)
	}
	return nil
}

func (r *results) checkPageFull() error {
	if r.total >= r.pageEnd && !r.query.includeTotal {
		return errPageFull
	}
	return nil
}

// addToGroup counts a row in its group, which it starts if need be.
func (r *results) addToGroup(fields *value.Hash) error {
	var key strings.Builder
	for _, v := range valuesOf(r.plan.group, fields) {
		key.WriteString(value.Key(nilToUndef(v)))
	}
	columns := valuesOf(r.plan.columns, fields)
	at, isKnown := r.groups[key.String()]
	if !isKnown {
		at = len(r.matches)
		r.groups[key.String()] = at
		// The groups' values are held in the keys even if they are not selected.
		r.search.bytes += key.Len()
		if err := r.startGroup(slices.Clone(columns), valuesOf(r.plan.order, fields)); err != nil {
			return err
		}
	}
	counts := r.matches[at].columns
	for i, c := range r.query.columns {
		if c.count && columns[i] != nil {
			counts[i] = counts[i].(value.Integer) + 1
		}
	}
	return nil
}

func (r *results) startGroup(columns, order value.Array) error {
	for i, c := range r.query.columns {
		if c.count {
			columns[i] = value.Integer(0)
		}
	}
	r.total++
	return r.keep(match{columns: columns, order: order})
}

// keep holds a match, unless that would exceed a limit.
func (r *results) keep(m match) error {
	if len(r.matches) == maxRows {
		return invalid("the query of %s finds more than %d rows, which is the limit", r.query.entity, maxRows)
	}
	err := r.measure(&m)
	r.matches = append(r.matches, m)
	return err
}

// measure brings the size of a match up to date, and fails if the search now holds too much.
func (r *results) measure(m *match) error {
	s := r.search
	if s.maxBytes == 0 {
		return nil
	}
	s.bytes -= m.bytes
	m.bytes = sizeOf(m.columns) + sizeOf(m.order)
	if m.row.fields != nil {
		m.bytes += sizeOf(m.row.fields)
	}
	// The answer repeats the names of the columns in every row.
	for _, c := range r.query.columns {
		m.bytes += len(c.field)
	}
	s.bytes += m.bytes
	if s.bytes > s.maxBytes {
		return invalid("the query of %s needs more than %d MiB of rows, which is the limit: select fewer fields, or page with limit and offset",
			r.query.entity, s.maxBytes>>20)
	}
	return nil
}

// sizeOf returns about how long a value is as JSON.
func sizeOf(v value.Value) int {
	// This stands for quotes, brackets and commas, and for the whole of a number.
	const punctuation = 4
	size := punctuation
	switch v := v.(type) {
	case nil, value.Undef, value.Boolean, value.Integer, value.Float:
	case value.Array:
		for _, element := range v {
			size += sizeOf(element)
		}
	case *value.Hash:
		for key, element := range v.All() {
			size += sizeOf(key) + sizeOf(element)
		}
	default:
		size += len(v.String())
	}
	return size
}

func (r *results) dropFrom(end int) {
	if end >= len(r.matches) {
		return
	}
	for _, m := range r.matches[end:] {
		r.search.bytes -= m.bytes
	}
	r.matches = slices.Delete(r.matches, end, len(r.matches))
}

// sort is stable, so rows that tie stay in the entity's order, and pages neither overlap nor leave gaps.
func (r *results) sort() {
	slices.SortStableFunc(r.matches, func(a, b match) int {
		for i, by := range r.query.orderBy {
			order := compare(a.order[i], b.order[i])
			if by.Descending {
				order = -order
			}
			if order != 0 {
				return order
			}
		}
		return 0
	})
}

// finishGroups puts the counts where the sort can see them. With no "group by" there is one group, even of no rows.
func (r *results) finishGroups() error {
	q := r.query
	if len(q.groupBy) == 0 && len(r.matches) == 0 {
		return r.startGroup(make(value.Array, len(q.columns)), make(value.Array, len(q.orderBy)))
	}
	count := slices.IndexFunc(q.columns, func(c column) bool { return c.count })
	for i, by := range q.orderBy {
		if by.Field != countField {
			continue
		}
		for _, m := range r.matches {
			m.order[i] = m.columns[count]
		}
	}
	return nil
}

// answer returns the rows of the page.
func (r *results) answer() (Answer, error) {
	if r.query.aggregates() {
		if err := r.finishGroups(); err != nil {
			return Answer{}, err
		}
	}
	page := r.matches
	if !r.isInOrder {
		r.sort()
		r.dropFrom(r.pageEnd)
		page = r.matches[min(r.pageStart, len(r.matches)):]
	}
	rows := make(value.Array, len(page))
	for i, m := range page {
		if m.row.complete != nil && r.plan.returnsCostly() {
			if err := m.row.complete(); err != nil {
				return Answer{}, err
			}
			if err := r.measure(&m); err != nil {
				return Answer{}, err
			}
		}
		rows[i] = r.shown(m)
	}
	return Answer{Rows: rows, Total: r.total}, nil
}

// shown returns a match as the answer has it.
func (r *results) shown(m match) *value.Hash {
	if r.plan.isWhole {
		m.row.fields.Delete(value.String(isLatestField))
		return m.row.fields
	}
	if r.keepsRows {
		m.columns = valuesOf(r.plan.columns, m.row.fields)
	}
	shown := value.NewHash(len(m.columns))
	for i, c := range r.query.columns {
		key := c.field
		if c.count {
			key = countField
		}
		shown.Put(key, nilToUndef(m.columns[i]))
	}
	return shown
}
