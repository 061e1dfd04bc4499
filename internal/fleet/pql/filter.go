package pql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// truth is a value of SQL's three-valued logic. The values are ordered so that "not" is yes minus its operand.
type truth int

const (
	no truth = iota
	unknown
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

// test is a compiled filter.
type test func(row *value.Hash) truth

// compile checks a filter, and runs its subqueries.
func (s *search) compile(ctx context.Context, entity string, f *filter) (test, error) {
	if f == nil {
		return func(*value.Hash) truth { return yes }, nil
	}
	operands := make([]test, len(f.operands))
	fields := make([]field, len(f.fields))
	var err error
	for i := 0; i < len(operands) && err == nil; i++ {
		operands[i], err = s.compile(ctx, entity, f.operands[i])
	}
	for i := 0; i < len(fields) && err == nil; i++ {
		fields[i], err = resolveTested(entity, f.fields[i])
	}
	switch {
	case err != nil:
		return nil, err
	case f.operator == "not":
		return func(row *value.Hash) truth { return yes - operands[0](row) }, nil
	case f.operator == "and":
		return s.joined(operands, no), nil
	case f.operator == "or":
		return s.joined(operands, yes), nil
	case f.subquery != nil:
		return s.inSubquery(ctx, fields, f)
	case len(fields) != 1:
		return nil, invalid("'in' with a list of values takes one field")
	case len(fields[0].path) == 0 && value.Identical(f.value, value.String("any")):
		// This is node_state = "any", which every row passes.
		return s.compile(ctx, entity, nil)
	case f.operator != "in":
		return s.comparison(ctx, f.fields[0], fields[0], f.operator, f.value)
	}
	for _, item := range f.value.(value.Array) {
		equal, err := s.comparison(ctx, f.fields[0], fields[0], "=", item)
		if err != nil {
			return nil, err
		}
		operands = append(operands, equal)
	}
	return s.joined(operands, yes), nil
}

// joined combines tests by "and" or "or". decisive is the result of one operand that decides the whole: no for "and",
// and yes for "or".
func (s *search) joined(operands []test, decisive truth) test {
	return func(row *value.Hash) truth {
		result := yes - decisive
		undecided := s.undecided
		for _, operand := range operands {
			if t := operand(row); t == decisive {
				// This operand settles it, whatever an unknown fact in another would have given.
				s.undecided = undecided
				return t
			} else if t == unknown {
				result = unknown
			}
		}
		return result
	}
}

// inSubquery runs a subquery, and returns the test of whether a row's fields are among its results.
func (s *search) inSubquery(ctx context.Context, fields []field, in *filter) (test, error) {
	q := in.subquery
	if len(q.columns) != len(fields) {
		return nil, invalid("the subquery of %s must select as many fields as stand before 'in': %d", q.entity, len(fields))
	}
	answer, err := s.run(ctx, q)
	found := map[string]bool{}
	certname := slices.Index(in.fields, "certname")
	for _, row := range answer.Rows {
		values := row.(*value.Hash).Values()
		err = cmp.Or(err, value.CheckKnown(values))
		key := value.Key(values)
		// A subquery that selects one field twice has fewer values than fields, and matches no row.
		if certname >= 0 && len(values) == len(fields) && !found[key] {
			s.subqueryNodes[in] = append(s.subqueryNodes[in], values[certname].String())
		}
		found[key] = true
	}
	return func(row *value.Hash) truth {
		values := make(value.Array, len(fields))
		for i, f := range fields {
			values[i] = f.of(row)
			if values[i] == nil {
				return unknown
			}
		}
		if s.meetsUnknown(values) {
			return unknown
		}
		return truthOf(found[value.Key(values)])
	}, err
}

// comparison returns the test of one field against a value.
func (s *search) comparison(ctx context.Context, name string, f field, operator string, wanted value.Value) (test, error) {
	// In PuppetDB the result for a missing value depends on the operator, and on whether the field is a part of a
	// hash.
	isPart := len(f.path) > 1
	ifMissing := unknown
	var holds func(value.Value) bool
	var err error
	switch operator {
	case "null?":
		holds = func(v value.Value) bool { return value.IsUndef(v) == value.Truthy(wanted) }
		if !isPart {
			ifMissing = truthOf(value.Truthy(wanted))
		}
	case "~":
		holds, err = s.matcher(ctx, f.kind, wanted)
		if !isPart {
			ifMissing = no
		}
	default:
		holds, err = orderTest(f.kind, operator, wanted)
		if isPart && operator == "=" {
			ifMissing = no
		}
	}
	ordered := holds
	if f.kind == data && !isPart && strings.ContainsAny(operator, "<>") {
		// A fact's value is ordered only against values of its own JSON type. A part of a hash is ordered against all
		// types.
		holds = func(v value.Value) bool { return rank(v) == rank(wanted) && ordered(v) }
	}
	if err != nil {
		return nil, invalid("the field %s %v", name, err)
	}
	return func(row *value.Hash) truth {
		v := f.of(row)
		// Many tests of one large row can take long, so each gives up once the time is over.
		if ctx.Err() != nil || s.meetsUnknown(v) {
			return unknown
		}
		if items, ok := v.(value.Array); ok && (f.kind == tagList || f.kind == textList) {
			return truthOf(slices.ContainsFunc(items, holds))
		}
		if v == nil {
			return ifMissing
		}
		return truthOf(holds(v))
	}, nil
}

func (s *search) matcher(ctx context.Context, k kind, wanted value.Value) (func(value.Value) bool, error) {
	pattern, ok := wanted.(value.String)
	holdsText := k == text || k == tagList || k == textList || k == data
	if !ok || !holdsText {
		return nil, errors.New("takes ~ only if it holds text, and with a string")
	}
	re, err := s.compilePattern("(?s)" + string(pattern))
	if err != nil {
		return nil, fmt.Errorf("is matched with a pattern that cannot be used: %w", err)
	}
	return func(v value.Value) bool {
		if text, ok := v.(value.String); ok {
			return matches(ctx, re, string(text))
		}
		return !value.IsUndef(v) && matches(ctx, re, string(value.AppendJSON(nil, v)))
	}, nil
}

// orderTest returns the test for =, <, <=, > or >=. It fails if the value does not suit the field's kind.
func orderTest(k kind, operator string, wanted value.Value) (func(value.Value) bool, error) {
	if operator != "=" && k != number && k != timestamp && k != data {
		return nil, fmt.Errorf("has no order, and so takes no %s", operator)
	}
	written, isText := wanted.(value.String)
	t, err := time.Parse(time.RFC3339, string(written))
	fits := map[kind]bool{
		text:      isText,
		tagList:   isText,
		textList:  isText,
		timestamp: err == nil,
		data:      true,
		number:    rank(wanted) == rank(value.Integer(0)),
		flag:      rank(wanted) == rank(value.Boolean(true)),
	}
	switch {
	case k == tree:
		return nil, errors.New("is a hash: name a part of it, after a dot")
	case !fits[k]:
		return nil, fmt.Errorf("is compared with %.80s, and needs %s", value.AppendJSON(nil, wanted), k)
	case k == timestamp:
		wanted = timeValue(t)
	case k == tagList:
		wanted = value.String(strings.ToLower(string(written)))
	}
	return func(v value.Value) bool {
		switch order := compare(v, wanted); {
		case order < 0:
			return operator[0] == '<'
		case order > 0:
			return operator[0] == '>'
		default:
			return strings.Contains(operator, "=")
		}
	}, nil
}

// rank orders the kinds of JSON as PostgreSQL does, with a missing value last.
func rank(v value.Value) int {
	switch v.(type) {
	case value.Undef:
		return 0
	case value.String:
		return 1
	case value.Integer, value.Float:
		return 2
	case value.Boolean:
		return 3
	case value.Array:
		return 4
	case nil:
		return math.MaxInt
	default:
		return 5
	}
}

// compare orders any two values: first by their [rank], and then among values of one kind.
func compare(a, b value.Value) int {
	if order := cmp.Compare(rank(a), rank(b)); order != 0 || a == nil {
		return order
	}
	switch a := a.(type) {
	case value.String:
		return cmp.Compare(a, b.(value.String))
	case value.Integer, value.Float:
		order, _ := value.Compare(a, b)
		return order
	}
	if value.Identical(a, b) {
		return 0
	}
	return slices.Compare(value.AppendJSON(nil, a), value.AppendJSON(nil, b))
}
