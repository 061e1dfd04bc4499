package core

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func iterationFunctions() []function.Function {
	const overIterable = "Iterable $values, &block(1, 2)"
	const overCollection = "Collection $values, &block(1, 2)"
	return []function.Function{
		function.Define("each", overIterable, "Calls a lambda with each element, and returns the value that it went through.",
			func(c *function.Call) (value.Value, error) {
				err := visit(c, func(_, _ value.Value) bool { return true })
				return c.Args[0], ignoreBreak(err)
			}),
		function.Define("map", overIterable, "Returns an array of what a lambda gives for each element.", mapElements),
		function.Define("filter", overIterable, "Returns the elements for which a lambda is true.", filter),
		function.Define("any", overIterable, "Tells whether a lambda is true for some element.", quantifier(true)),
		function.Define("all", overIterable, "Tells whether a lambda is true for every element.", quantifier(false)),
		function.Define("group_by", overCollection,
			"Returns a hash of arrays that groups the elements by what a lambda gives for each.", groupBy),
		function.Define("partition", overCollection,
			"Returns the elements for which a lambda is true, and then the others, as two arrays.", partition),
		function.Define("reduce", "Iterable $values, Any $start?, &block(2)",
			"Combines the elements into one value, by calling a lambda with the result so far and the next element.", reduce),
		overloaded("index", "Returns the position or key of the first element that equals a value or satisfies a lambda, or else undef.",
			overload(overIterable, index),
			overload("String $text, Variant[String, Regexp] $wanted", indexInString),
			overload("Iterable $values, Any $wanted", index)),
		function.Define("with", "Any *$values, &block", "Calls a lambda with the given values, and returns its result.",
			func(c *function.Call) (value.Value, error) { return c.Block.Call(c.Args...) }),
		function.Define("then", "Any $value, &block(1)", "Calls a lambda with a value, unless the value is undef.",
			func(c *function.Call) (value.Value, error) {
				if value.IsUndef(c.Args[0]) {
					return c.Args[0], nil
				}
				return c.Block.Call(c.Args[0])
			}),
		function.Define("lest", "Any $value, &block(0)", "Returns a value. If the value is undef, it returns a lambda's result instead.",
			func(c *function.Call) (value.Value, error) {
				if value.IsUndef(c.Args[0]) {
					return c.Block.Call()
				}
				return c.Args[0], nil
			}),
	}
}

// iteratorOf returns the elements of the first argument, which the signature has found Iterable.
func iteratorOf(c *function.Call) *types.Iterator {
	it, _ := types.NewIterator(c.Args[0])
	return it
}

// takes reports whether a lambda can be called with the given number of arguments.
func takes(block function.Block, count int) bool {
	least, most := block.Arity()
	return least <= count && count <= most
}

func ignoreBreak(err error) error {
	if errors.Is(err, function.ErrBreak) {
		return nil
	}
	return err
}

// entries calls f with each key and value of a hash, or each index and element of anything else, until f returns false.
func entries(c *function.Call, f func(key, element value.Value) bool) {
	if hash, ok := c.Args[0].(*value.Hash); ok {
		hash.All()(f)
		return
	}
	i := value.Integer(0)
	for element := range iteratorOf(c).All() {
		if !f(i, element) {
			return
		}
		i++
	}
}

// visit calls the lambda for each element, and passes the element and the result to use, until use returns false. The
// elements of a hash are [key, value] pairs. A lambda that can take two arguments gets the key or index first.
func visit(c *function.Call, use func(element, result value.Value) bool) (err error) {
	_, isHash := c.Args[0].(*value.Hash)
	keyed := takes(c.Block, 2)
	entries(c, func(key, content value.Value) bool {
		var result value.Value
		element := content
		if isHash {
			element = value.Array{key, content}
		}
		if keyed {
			result, err = c.Block.Call(key, content)
		} else {
			result, err = c.Block.Call(element)
		}
		return err == nil && use(element, result)
	})
	return err
}

func mapElements(c *function.Call) (value.Value, error) {
	results := make(value.Array, 0, len(arg[value.Array](c, 0)))
	err := visit(c, func(_, result value.Value) bool {
		results = append(results, result)
		return len(results) <= function.MaxElements
	})
	if len(results) > function.MaxElements {
		return nil, fmt.Errorf("the result of map() is larger than the limit of %d elements", function.MaxElements)
	}
	return results, ignoreBreak(err)
}

// splitByLambda sorts the elements into those for which the lambda is true and, if wanted, the others.
func splitByLambda(c *function.Call, keepOthers bool) (chosen, others value.Array, err error) {
	err = visit(c, func(element, result value.Value) bool {
		if value.Truthy(result) {
			chosen = append(chosen, element)
		} else if keepOthers {
			others = append(others, element)
		}
		return true
	})
	return chosen, others, err
}

func filter(c *function.Call) (value.Value, error) {
	const keepOthers = false
	chosen, _, err := splitByLambda(c, keepOthers)
	if _, ok := c.Args[0].(*value.Hash); ok {
		return hashOfPairs(chosen), ignoreBreak(err)
	}
	return chosen, ignoreBreak(err)
}

func partition(c *function.Call) (value.Value, error) {
	const keepOthers = true
	chosen, others, err := splitByLambda(c, keepOthers)
	return value.Array{chosen, others}, err
}

// quantifier returns any() if decisive is true, and all() if it is false. Each stops at the first element for which
// the lambda's truth equals decisive.
func quantifier(decisive bool) run {
	return func(c *function.Call) (value.Value, error) {
		found := false
		err := visit(c, func(_, result value.Value) bool {
			found = value.Truthy(result) == decisive
			return !found
		})
		return value.Boolean(found == decisive), err
	}
}

func groupBy(c *function.Call) (value.Value, error) {
	groups := value.NewHash(0)
	err := visit(c, func(element, result value.Value) bool {
		addTo(groups, result, element)
		return true
	})
	return groups, err
}

func reduce(c *function.Call) (value.Value, error) {
	memo := c.Arg(1)
	started := len(c.Args) > 1
	for element := range iteratorOf(c).All() {
		if !started {
			memo = element
			started = true
			continue
		}
		next, err := c.Block.Call(memo, element)
		if err != nil {
			return memo, ignoreBreak(err)
		}
		memo = next
	}
	return memo, nil
}

func index(c *function.Call) (found value.Value, err error) {
	found = value.Undef{}
	entries(c, func(key, element value.Value) bool {
		var result value.Value
		switch {
		case c.Block == nil:
			// Values that cannot be compared are simply not equal.
			order, compareErr := naturalOrder(element, c.Args[1])
			result = value.Boolean(order == 0 && compareErr == nil)
			err = c.Scope.Spend(1)
		case takes(c.Block, 2):
			result, err = c.Block.Call(key, element)
		default:
			result, err = c.Block.Call(element)
		}
		if err == nil && value.Truthy(result) {
			found = key
			return false
		}
		return err == nil
	})
	return found, err
}

func indexInString(c *function.Call) (value.Value, error) {
	text := c.Text(0)
	before, _, found := strings.Cut(text, c.Text(1))
	if re, ok := c.Args[1].(value.Regexp); ok {
		m, err := re.Find(text, 0)
		if m == nil {
			return value.Undef{}, err
		}
		before = m.Before()
		found = true
	}
	if !found {
		return value.Undef{}, nil
	}
	return value.Integer(utf8.RuneCountInString(before)), nil
}
