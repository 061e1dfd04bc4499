package eval

// This file keeps code from looking at a fact that could not be gathered.
//
// No expression ever gives a value.Unknown. A collection that holds one, such as $facts, may be
// passed on, and its other parts read. Whatever takes such a collection as a whole checks it first.

import (
	"cmp"
	"context"
	"fmt"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// watchForUnknowns turns the checks on if the node has an unknown fact, or once a query brings an unknown fact of another node.
func (c *compiler) watchForUnknowns() {
	c.top.seesUnknowns = value.CheckKnown(c.node.Facts) != nil
	query := c.node.Query
	if query == nil {
		return
	}
	c.node.Query = func(ctx context.Context, written value.Value) (value.Array, error) {
		rows, err := query(ctx, written)
		if value.CheckKnown(rows) != nil {
			c.top.seesUnknowns = true
		}
		return rows, err
	}
}

// notUnknown fails if v itself is unknown.
func notUnknown(v value.Value) error {
	if unknown, ok := v.(value.Unknown); ok {
		return unknown.Err()
	}
	return nil
}

// noUnknownElement fails if v, or an element directly in it, is unknown.
func noUnknownElement(v value.Value) error {
	elements, _ := v.(value.Array)
	if hash, ok := v.(*value.Hash); ok {
		elements = hash.Values()
	}
	for _, element := range elements {
		if err := notUnknown(element); err != nil {
			return err
		}
	}
	return notUnknown(v)
}

// checkFullyKnown fails if any of the values holds an unknown fact at any depth.
func (c *compiler) checkFullyKnown(values ...value.Value) error {
	if !c.top.seesUnknowns {
		return nil
	}
	for _, v := range values {
		if err := value.CheckKnown(v); err != nil {
			return err
		}
	}
	return nil
}

// checkMatch fails if an unknown fact could decide whether a subject fits a pattern.
// If the pattern is a type that accepts the subject as it is, as Hash accepts $facts, the unknown fact does not
// matter.
func (c *compiler) checkMatch(subject, pattern value.Value) error {
	if !c.top.seesUnknowns {
		return nil
	}
	if t, isType := pattern.(value.Type); isType && t.IsInstance(subject) {
		return nil
	}
	return c.checkFullyKnown(subject, pattern)
}

// checkOperands fails if an unknown fact could decide an operator's result.
func (c *compiler) checkOperands(operator syntax.Operator, left, right value.Value) error {
	if !c.top.seesUnknowns {
		return nil
	}
	_, leftIsHash := left.(*value.Hash)
	rightHash, rightIsHash := right.(*value.Hash)
	switch {
	// These operators do not look inside their operands. Nor does + between two hashes or two other values, nor a test for undef.
	case operator == "and" || operator == "or" || operator == "<<":
		return nil
	case operator == "=~" || operator == "!~":
		return c.checkMatch(left, right)
	case operator == "+" && leftIsHash == rightIsHash:
		return nil
	case operator == "-" && leftIsHash:
		return c.checkFullyKnown(right)
	case operator == "in" && rightIsHash:
		return c.checkKeys(rightHash, left)
	case (operator == "==" || operator == "!=") && (value.IsUndef(left) || value.IsUndef(right)):
		return nil
	}
	return c.checkFullyKnown(left, right)
}

// checkKeys fails if `needle in hash` would match the name of an unknown fact, since that fact may not exist.
func (c *compiler) checkKeys(hash *value.Hash, needle value.Value) error {
	for key, v := range hash.All() {
		unknown, isUnknown := v.(value.Unknown)
		if !isUnknown {
			continue
		}
		// The search runs in a scope of its own, so that it sets no match variables.
		apart := &scope{compiler: c}
		found, err := apart.contains(value.Array{key}, needle)
		if err != nil {
			return err
		}
		if found {
			return unknown.Err()
		}
	}
	return c.checkFullyKnown(needle)
}

// CheckArguments implements [function.FactGuard]. Unless a function is named here, it is assumed to look at every part of
// its arguments.
func (s *scope) CheckArguments(call *function.Call) error {
	if !s.top.seesUnknowns {
		return nil
	}
	var check func(value.Value) error
	switch call.Name {
	case "dig", "get", "getvar", "with", "then", "lest", "call", "epp", "inline_epp":
		// These pick out one part, or hand the value to code that is checked in its turn.
		check = notUnknown
	case "each", "reverse_each", "map", "filter", "reduce", "any", "all", "keys", "values", "size", "length", "empty":
		// These need to know which elements there are, and not what is inside each.
		check = noUnknownElement
	default:
		check = value.CheckKnown
	}
	for _, argument := range call.Args {
		if err := check(argument); err != nil {
			return err
		}
	}
	return nil
}

// checkParametersKnown keeps unknown facts out of the catalog and the exports, however a parameter came by its value.
func (c *compiler) checkParametersKnown() error {
	if !c.top.seesUnknowns {
		return nil
	}
	for _, r := range c.resources {
		if r.virtual && !r.exported {
			continue
		}
		for _, entry := range r.parameters.Entries() {
			if err := value.CheckKnown(entry.Value.value); err != nil {
				err = fmt.Errorf("the parameter '%s' of %s cannot go into the catalog: %w", entry.Name, r.ref, err)
				return locate(cmp.Or(entry.Value.pos, r.pos), err)
			}
		}
	}
	return nil
}
