package stdlib

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/rubyregexp"
	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func arrayFunctions(r release) []function.Function {
	const (
		collection = "Variant[Array, Hash] $collection"
		affixed    = collection + ", Variant[String, Boolean[false]] $text?" + ignored
	)
	return slices.Concat([]function.Function{
		legacy("pick", "Any *$values", "Returns the first argument that is neither undef nor an empty string.", pick),
		legacy("pick_default", "Any +$values", "Returns the first argument that is neither undef nor an empty string, or else the last.", pickDefault),
		legacy("concat", "Array $array, Any +$more", "Returns an array followed by further arrays or single elements.", concat),
		legacy("union", "Array $array, Array +$more", "Returns the elements of all the arrays, each once.", union),
		legacy("intersection", "Array $array, Array $other", "Returns the elements that both arrays have, each once.", intersection),
		legacy("difference", "Array $array, Array $other", "Returns the elements of an array that another lacks.",
			func(c *function.Call) (value.Value, error) {
				return difference(arg[value.Array](c, 0), arg[value.Array](c, 1)), nil
			}),
		legacy("member", "Array $array, Variant[String, Integer, Array[Any, 1]] $wanted"+ignored, "Tells whether an array has an element, or all of several.",
			func(c *function.Call) (value.Value, error) {
				return value.Boolean(len(difference(listOf(c.Args[1]), arg[value.Array](c, 0))) == 0), nil
			}),
		legacy("count", "Variant[Array, Hash, String] $collection, Any $wanted?", "Counts the elements that equal a value, or else those that are not undef or empty strings.", count),
		legacy("delete", "Variant[Array, Hash, String] $collection, Any $unwanted", "Returns an array, hash or string without the given elements, keys or substrings.", deleteItems),
		legacy("delete_at", "Array $array, Variant[Numeric, String] $index"+ignored, "Returns an array without the element at an index.", deleteAt),
		legacy("delete_regex", collection+", Any $patterns", "Returns an array or hash without the elements or keys in which a pattern matches whole words.", deleteRegex),
		legacy("grep", "Array $array, String $pattern", "Returns the strings of an array that match a pattern.",
			func(c *function.Call) (value.Value, error) { return withoutMatches(c.Args[0], c.Text(1), false) }),
		legacy("reject", collection+", String $pattern", "Returns an array or hash without the strings or keys that match a pattern.",
			func(c *function.Call) (value.Value, error) { return withoutMatches(c.Args[0], c.Text(1), true) }),
		legacy("prefix", affixed, "Puts a text before each element of an array, or each key of a hash.",
			affix(func(text, added string) string { return added + text })),
		legacy("suffix", affixed, "Puts a text after each element of an array, or each key of a hash.",
			affix(func(text, added string) string { return text + added })),
		legacy("reverse", "Variant[Array, String] $sequence"+ignored, "Returns an array or string backwards.",
			func(c *function.Call) (value.Value, error) {
				return rearranged(c.Args[0], slices.Reverse[value.Array]), nil
			}),
		legacy("zip", "Array $array, Array $other, Variant[Boolean, String] $flatten?"+ignored, "Pairs each element of an array with the one at its place in another.", zip),
	},
		r.since(5, 1, legacy("delete_undef_values", collection+ignored, "Returns an array or hash without its undef values.",
			func(c *function.Call) (value.Value, error) { return withoutUndef(c.Args[0]), nil })),
		r.since(9, 5, function.Function{Name: "stdlib::sort_by", Doc: "Sorts an array, string or hash by what a lambda gives for each element.", Overloads: []function.Overload{
			{Signature: "Variant[Array, String] $sequence, &block(1)", Run: sortBy},
			{Signature: "Hash $hash, &block(1, 2)", Run: sortBy},
		}}),
	)
}

func pick(c *function.Call) (value.Value, error) {
	for _, v := range c.Args {
		if !isBlank(v) {
			return v, nil
		}
	}
	return nil, failf(c, "needs an argument that is neither undef nor an empty string")
}

func pickDefault(c *function.Call) (value.Value, error) {
	if v, err := pick(c); err == nil {
		return v, nil
	}
	return c.Args[len(c.Args)-1], nil
}

func concat(c *function.Call) (value.Value, error) {
	joined := value.Array{}
	for _, v := range c.Args {
		more := listOf(v)
		if len(joined)+len(more) > function.MaxElements {
			return nil, tooMany(c)
		}
		joined = append(joined, more...)
	}
	return joined, nil
}

func setOf(elements value.Value) *value.Hash {
	set := value.NewHash(0)
	for _, element := range listOf(elements) {
		set.Set(element, value.Undef{})
	}
	return set
}

// inSet never finds a reference: Ruby's sets tell those apart by identity, and each is a new object.
func inSet(set *value.Hash, v value.Value) bool {
	_, found := set.Get(v)
	return found && !is[value.Reference](v)
}

func distinct(array value.Array) value.Value {
	seen := value.NewHash(len(array))
	return without(array, func(element, _ value.Value) bool {
		repeated := inSet(seen, element)
		seen.Set(element, value.Undef{})
		return repeated
	})
}

func union(c *function.Call) (value.Value, error) {
	all, err := concat(c)
	if err != nil {
		return nil, err
	}
	return distinct(listOf(all)), nil
}

func intersection(c *function.Call) (value.Value, error) {
	wanted := setOf(c.Args[1])
	return without(distinct(listOf(c.Args[0])), func(element, _ value.Value) bool { return !inSet(wanted, element) }), nil
}

func difference(array, other value.Array) value.Array {
	unwanted := setOf(other)
	return listOf(without(array, func(element, _ value.Value) bool { return inSet(unwanted, element) }))
}

// elementsOf is Ruby's Array(): a hash gives its pairs.
func elementsOf(v value.Value) value.Array {
	if hash, ok := v.(*value.Hash); ok {
		return hash.Pairs()
	}
	return listOf(v)
}

func count(c *function.Call) (value.Value, error) {
	wanted, n := c.Arg(1), value.Integer(0)
	if text, ok := c.Args[0].(value.String); ok {
		if !is[value.String](wanted) {
			return nil, needs(c, "the characters to count in a string", wanted)
		}
		has, err := characterSet(c, wanted.String())
		for _, character := range text {
			if err == nil && has(character) {
				n++
			}
		}
		return n, err
	}
	for _, element := range elementsOf(c.Args[0]) {
		if value.Truthy(wanted) && same(element, wanted) || !value.Truthy(wanted) && !isBlank(element) {
			n++
		}
	}
	return n, nil
}

func deleteItems(c *function.Call) (value.Value, error) {
	unwanted, equal := elementsOf(c.Args[1]), same
	switch collection := c.Args[0].(type) {
	case value.String:
		text := string(collection)
		for _, part := range unwanted {
			if !is[value.String](part) {
				return nil, needs(c, "a String to delete from a string", part)
			}
			text = strings.ReplaceAll(text, part.String(), "")
		}
		return value.String(text), nil
	case *value.Hash:
		equal = value.Identical
	}
	var err error
	kept := without(c.Args[0], func(key, _ value.Value) bool {
		err = cmp.Or(err, c.Scope.Spend(len(unwanted)/16))
		return err == nil && slices.ContainsFunc(unwanted, func(v value.Value) bool { return equal(key, v) })
	})
	return kept, err
}

func deleteAt(c *function.Call) (value.Value, error) {
	array := arg[value.Array](c, 0)
	index, err := toInteger(c, c.Args[1])
	if err != nil || is[value.String](c.Args[1]) && !anyLine(c.Text(1), isDigits) || index >= int64(len(array)) {
		return nil, needs(c, fmt.Sprintf("an index below %d", len(array)), c.Args[1])
	}
	if index < 0 {
		index += int64(len(array))
	}
	if index < 0 {
		return array, nil
	}
	return slices.Delete(slices.Clone(array), int(index), int(index)+1), nil
}

func deleteRegex(c *function.Call) (_ value.Value, err error) {
	collection := c.Args[0]
	for _, source := range elementsOf(c.Args[1]) {
		if collection, err = withoutMatches(collection, `\b`+rubytext.ToS(source)+`\b`, true); err != nil {
			return nil, err
		}
	}
	return collection, nil
}

// withoutMatches drops the keys that match a pattern, or those that do not. Only a string can match.
func withoutMatches(collection value.Value, source string, dropMatching bool) (value.Value, error) {
	re, err := rubyregexp.Compile(source, 0)
	if err != nil {
		return nil, err
	}
	kept := without(collection, func(key, _ value.Value) bool {
		matches := false
		if text, ok := key.(value.String); ok && err == nil {
			matches, err = re.MatchString(string(text))
		}
		return matches == dropMatching
	})
	return kept, err
}

func affix(join func(text, added string) string) run {
	return func(c *function.Call) (value.Value, error) {
		added := string(arg[value.String](c, 1))
		hash, isHash := c.Args[0].(*value.Hash)
		names := arg[value.Array](c, 0)
		if isHash {
			names = hash.Keys()
		}
		if err := checkSize(c, len(names), len(added)); err != nil {
			return nil, err
		}
		joined := make(value.Array, len(names))
		for i, name := range names {
			joined[i] = value.String(join(rubytext.ToS(name), added))
		}
		if !isHash {
			return joined, nil
		}
		renamed := value.NewHash(len(joined))
		for i, element := range hash.Values() {
			renamed.Set(joined[i], element)
		}
		return renamed, nil
	}
}

func zip(c *function.Call) (value.Value, error) {
	array, other := arg[value.Array](c, 0), arg[value.Array](c, 1)
	pairs := make(value.Array, len(array))
	for i, element := range array {
		pairs[i] = value.Array{element, elementAt(other, int64(i))}
	}
	if len(c.Args) < 3 {
		return pairs, nil
	}
	if flatten, err := toBoolean(c, c.Args[2]); err != nil || !flatten {
		return pairs, err
	}
	return value.Flatten(pairs...), nil
}

// elementAt counts a negative index from the end, and gives undef outside the array.
func elementAt(array value.Array, index int64) value.Value {
	if index < 0 {
		index += int64(len(array))
	}
	if index < 0 || index >= int64(len(array)) {
		return value.Undef{}
	}
	return array[index]
}

func sortBy(c *function.Call) (value.Value, error) {
	iterator, _ := types.NewIterator(c.Args[0])
	elements, err := iterator.Collect()
	if err != nil {
		return nil, err
	}
	_, arity := c.Block.Arity()
	isHash := is[*value.Hash](c.Args[0])
	// Each rank is paired with its place, which keeps equal ones in order.
	ranks := make(value.Array, len(elements))
	for i, element := range elements {
		args := value.Array{element}
		if isHash && arity > 1 {
			args = listOf(element)
		}
		rank, err := c.Block.Call(args...)
		if err != nil {
			return nil, err
		}
		ranks[i] = value.Array{rank, value.Integer(i)}
	}
	sorted, err := c.Scope.Call(c.Pos, "sort", value.Array{ranks}, nil)
	if err != nil {
		return nil, err
	}
	ordered := make(value.Array, len(elements))
	for i, rank := range listOf(sorted) {
		ordered[i] = elements[listOf(rank)[1].(value.Integer)]
	}
	switch {
	case isHash:
		return hashOf(slices.Concat(arraysOf(ordered)...)), nil
	case is[value.String](c.Args[0]):
		return value.String(rubytext.Join(ordered, "")), nil
	}
	return ordered, nil
}

func arraysOf(array value.Array) []value.Array {
	arrays := make([]value.Array, len(array))
	for i, element := range array {
		arrays[i] = listOf(element)
	}
	return arrays
}
