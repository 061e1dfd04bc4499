package pql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/pkg/value"
)

var errTooDeep = invalid("the query nests more than %d deep", maxDepth)

// reader reads the array form, and keeps its first error.
type reader struct {
	depth int
	err   error
}

func parseArray(written value.Array) (*query, error) {
	r := &reader{}
	if operator, _ := r.clause(written); operator != "from" {
		return nil, invalid("a query as an array starts with 'from' and an entity, not with %.40q", operator)
	}
	q := r.from(written[1:])
	return q, r.err
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) malformed(v value.Value, want string) {
	r.fail(invalid("the query has %.80s where it needs %s", value.AppendJSON(nil, v), want))
}

func (r *reader) text(v value.Value) string {
	text, ok := v.(value.String)
	if !ok {
		r.malformed(v, "a string")
	}
	return string(text)
}

// oneOrMany returns a list as it is, and wraps any other value in a list of one item.
func oneOrMany(v value.Value) value.Array {
	if list, ok := v.(value.Array); ok {
		return list
	}
	return value.Array{v}
}

func (r *reader) texts(list value.Array) (texts []string) {
	for _, item := range list {
		texts = append(texts, r.text(item))
	}
	return texts
}

func (r *reader) clause(v value.Value) (operator string, arguments value.Array) {
	clause, ok := v.(value.Array)
	if !ok || len(clause) == 0 {
		r.malformed(v, "an array that starts with an operator")
		return "", nil
	}
	return r.text(clause[0]), clause[1:]
}

// has reports whether an operator has from least to most arguments, and fails the query if not. most may be noLimit.
func (r *reader) has(operator string, arguments value.Array, least, most int) bool {
	if len(arguments) < least || (most != noLimit && len(arguments) > most) {
		r.fail(invalid("the query gives '%s' the wrong number of arguments: %d", operator, len(arguments)))
	}
	return r.err == nil
}

func (r *reader) from(arguments value.Array) *query {
	q := &query{limit: noLimit}
	if r.has("from", arguments, 1, noLimit) {
		q.entity = r.text(arguments[0])
		r.clauses(q, arguments[1:])
	}
	return q
}

// clauses reads the clauses that may follow the entity of a query: its columns, its filter, its grouping, its order and its paging.
func (r *reader) clauses(q *query, clauses value.Array) {
	for _, clause := range clauses {
		switch operator, arguments := r.clause(clause); {
		case operator == "extract" && q.columns == nil && r.has(operator, arguments, 1, noLimit):
			q.columns = r.columns(arguments[0])
			r.clauses(q, arguments[1:])
		case operator == "group_by":
			q.groupBy = r.texts(arguments)
		case operator == "order_by" && r.has(operator, arguments, 1, 1):
			for _, by := range oneOrMany(arguments[0]) {
				words := r.texts(oneOrMany(by))
				hasDirection := len(words) == 2 && (words[1] == "asc" || words[1] == "desc")
				if len(words) != 1 && !hasDirection {
					r.malformed(by, "a field, or a field and asc or desc")
					return
				}
				descending := hasDirection && words[1] == "desc"
				q.orderBy = append(q.orderBy, api.Ordering{Field: words[0], Descending: descending})
			}
		case operator == "limit" && r.has(operator, arguments, 1, 1):
			q.limit = r.count(arguments[0])
		case operator == "offset" && r.has(operator, arguments, 1, 1):
			q.offset = r.count(arguments[0])
		case q.filter != nil:
			r.malformed(clause, "no second filter; join them with 'and'")
		default:
			q.filter = r.filter(clause)
		}
	}
}

func (r *reader) count(v value.Value) int {
	n, ok := v.(value.Integer)
	if !ok || n < 0 {
		r.malformed(v, "a whole number")
	}
	return int(n)
}

func (r *reader) columns(v value.Value) []column {
	columns := []column{}
	for _, item := range oneOrMany(v) {
		if name, ok := item.(value.String); ok {
			columns = append(columns, column{field: string(name)})
			continue
		}
		switch words := r.texts(oneOrMany(item)); {
		case len(words) < 2 || words[0] != "function":
			r.malformed(item, "a field or a function")
		case words[1] != "count" || len(words) > 3:
			r.fail(unsupported("the function %s()", words[1]))
		default:
			columns = append(columns, column{field: strings.Join(words[2:], ""), count: true})
		}
	}
	return columns
}

func (r *reader) filter(v value.Value) *filter {
	defer func() { r.depth-- }()
	r.depth++
	if r.depth > maxDepth {
		r.fail(errTooDeep)
	}
	operator, arguments := r.clause(v)
	f := &filter{operator: operator}
	switch operator {
	case "and", "or", "not":
		most := noLimit
		if operator == "not" {
			most = 1
		}
		if r.has(operator, arguments, 1, most) {
			for _, operand := range arguments {
				f.operands = append(f.operands, r.filter(operand))
			}
		}
	case "=", "~", "<", "<=", ">", ">=", "null?":
		if r.has(operator, arguments, 2, 2) {
			f.value = arguments[1]
			return r.setField(f, arguments[0])
		}
	case "in":
		if r.has(operator, arguments, 2, 2) {
			f.fields = r.texts(oneOrMany(arguments[0]))
			r.set(f, arguments[1])
		}
	case "subquery":
		return implicitSubquery(r.from(arguments))
	default:
		r.fail(unsupported("the operator %.40q", operator))
	}
	return f
}

// setField reads the field of a comparison, which may be in one of PuppetDB's older forms.
func (r *reader) setField(f *filter, field value.Value) *filter {
	switch words := r.texts(oneOrMany(field)); {
	case len(words) == 1:
		f.fields = words
	case len(words) == 2 && words[0] == "parameter":
		f.fields = []string{"parameters." + strconv.Quote(words[1])}
	case len(words) == 2 && words[0] == "fact":
		f.fields = []string{"value"}
		named := &filter{operator: "=", fields: []string{"name"}, value: value.String(words[1])}
		both := &filter{operator: "and", operands: []*filter{named, f}}
		return implicitSubquery(&query{entity: "facts", limit: noLimit, filter: both})
	case slices.Equal(words, []string{"node", "active"}) && f.operator == "=":
		f.fields = []string{"node_state"}
		if value.Truthy(f.value) {
			f.value = value.String("active")
		} else {
			f.value = value.String("inactive")
		}
	default:
		r.malformed(field, "a field")
	}
	return f
}

// set reads the right side of "in": a list of values or a subquery.
func (r *reader) set(f *filter, v value.Value) {
	switch operator, arguments := r.clause(v); {
	case operator == "array" && r.has(operator, arguments, 1, 1):
		f.value = oneOrMany(arguments[0])
	case operator == "from":
		f.subquery = r.from(arguments)
	case operator == "extract" && r.has(operator, arguments, 2, 2):
		selection, clauses := r.clause(arguments[1])
		f.subquery = &query{entity: strings.TrimPrefix(selection, "select_"), columns: r.columns(arguments[0]), limit: noLimit}
		r.clauses(f.subquery, clauses)
	default:
		r.malformed(v, "'array', 'from' or 'extract'")
	}
}
