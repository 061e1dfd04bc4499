package stdlib

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func hashFunctions(r release) []function.Function {
	const hashOrBlank = "Variant[Hash, String[0, 0]]"
	return slices.Concat([]function.Function{
		legacy("deep_merge", hashOrBlank+" $hash, "+hashOrBlank+" +$more", "Merges hashes, and the hashes within them; later values win.",
			func(c *function.Call) (value.Value, error) {
				merged := value.NewHash(0)
				for i := range c.Args {
					merged = deepMerge(merged, arg[*value.Hash](c, i))
				}
				return merged, nil
			}),
		legacy("delete_values", "Hash $hash, Any $unwanted", "Returns a hash without the entries that have a value.",
			func(c *function.Call) (value.Value, error) {
				return without(c.Args[0], func(_, element value.Value) bool { return same(element, c.Args[1]) }), nil
			}),
		legacy("join_keys_to_values", "Hash $hash, String $separator", "Returns a string of key, separator and value for each entry, or for each element of an entry's array.", joinKeysToValues),
	},
		r.namespaced(function.Function{Name: "merge", Doc: "Merges hashes, or those that a lambda gives for each element; later values win.", Overloads: []function.Overload{
			{Signature: "Variant[Hash[Scalar, Any], Undef, String[0, 0]] *$hashes", Run: merge},
			{Signature: "Iterable $iterable, &block(2, 3)", Run: mergeResults},
		}}),
		r.namespaced(r.since(9, 0, function.Define("nested_values", "Hash $hash", "Returns the values of a hash and of the hashes within it.",
			func(c *function.Call) (value.Value, error) { return appendLeaves(value.Array{}, c.Args[0]), nil }))...),
		r.before(9, 0,
			legacy("has_key", "Hash $hash, Any $key", "Tells whether a hash has a key.",
				func(c *function.Call) (value.Value, error) {
					_, found := arg[*value.Hash](c, 0).Get(c.Args[1])
					return value.Boolean(found), nil
				}),
			legacy("hash", "Array $array"+ignored, "Makes a hash of an array in which keys and values alternate.",
				func(c *function.Call) (value.Value, error) {
					flat := value.Flatten(c.Args[0])
					if len(flat)%2 != 0 {
						return nil, failf(c, "needs an even number of elements, and was given %d", len(flat))
					}
					return hashOf(flat), nil
				}),
			legacy("dig44", "Variant[Array, Hash] $data, Array $path, Any $default?"+ignored, "Follows keys and indexes into a collection, and gives a default if they lead nowhere.",
				func(c *function.Call) (value.Value, error) {
					return digOr(c.Args[0], arg[value.Array](c, 1), c.Arg(2)), nil
				}),
			deprecated(legacy("try_get_value", "Any $data, String $path?, Any $default?, String $separator?"+ignored,
				"Follows a path such as 'a/0/b' into a collection, and gives a default if it leads nowhere.", tryGetValue), "dig()", false),
		),
	)
}

// hashOf pairs alternating keys and values.
func hashOf(flat value.Array) *value.Hash {
	hash := value.NewHash(len(flat) / 2)
	for pair := range slices.Chunk(flat, 2) {
		hash.Set(pair[0], pair[1])
	}
	return hash
}

func merge(c *function.Call) (value.Value, error) {
	merged := value.NewHash(arg[*value.Hash](c, 0).Len())
	for i := range c.Args {
		for key, element := range arg[*value.Hash](c, i).All() {
			merged.Set(key, element)
		}
	}
	return merged, nil
}

func mergeResults(c *function.Call) (value.Value, error) {
	elements, _ := types.Iterate(c.Args[0])
	_, arity := c.Block.Arity()
	isHash := is[*value.Hash](c.Args[0])
	merged, index := value.NewHash(0), value.Integer(0)
	for element := range elements {
		args := value.Array{merged, element}
		if arity > 2 && isHash {
			args = append(args[:1], listOf(element)...)
		} else if arity > 2 {
			args = value.Array{merged, index, element}
		}
		result, err := c.Block.Call(args...)
		// Only this form of the function stops for break().
		if errors.Is(err, function.ErrBreak) && arity > 2 && !isHash {
			break
		}
		if err = cmp.Or(err, c.Scope.Spend(merged.Len()/16)); err != nil {
			return nil, err
		}
		if hash, ok := result.(*value.Hash); ok {
			merged = merged.Merge(hash)
		}
		index++
	}
	return merged, nil
}

func deepMerge(earlier, later *value.Hash) *value.Hash {
	merged := earlier.Clone()
	for key, element := range later.All() {
		old, _ := earlier.Get(key)
		if is[*value.Hash](old) && is[*value.Hash](element) {
			element = deepMerge(old.(*value.Hash), element.(*value.Hash))
		}
		merged.Set(key, element)
	}
	return merged
}

func joinKeysToValues(c *function.Call) (value.Value, error) {
	lines, size := value.Array{}, 0
	for key, entry := range arg[*value.Hash](c, 0).All() {
		name := rubytext.ToS(key)
		// stdlib looks for the word, which undef itself no longer turns into.
		if same(entry, value.String("undef")) {
			lines = append(lines, value.String(name))
			continue
		}
		for _, element := range listOf(entry) {
			line := name + c.Text(1) + rubytext.ToS(element)
			size += len(line)
			if err := checkSize(c, 1, size); err != nil {
				return nil, err
			}
			lines = append(lines, value.String(line))
		}
	}
	return lines, nil
}

func appendLeaves(leaves value.Array, v value.Value) value.Array {
	hash, ok := v.(*value.Hash)
	if !ok {
		return append(leaves, v)
	}
	for _, element := range hash.All() {
		leaves = appendLeaves(leaves, element)
	}
	return leaves
}

// digOr follows a path, in which an index may be written as a string.
func digOr(v value.Value, path value.Array, fallback value.Value) value.Value {
	for _, key := range path {
		switch collection := v.(type) {
		case *value.Hash:
			v, _ = collection.Get(key)
		case value.Array:
			index, ok := strictInteger(key)
			if !ok {
				return fallback
			}
			v = elementAt(collection, index)
		default:
			return fallback
		}
	}
	if value.IsUndef(v) {
		return fallback
	}
	return v
}

func tryGetValue(c *function.Call) (value.Value, error) {
	data, fallback, separator := c.Args[0], c.Arg(2), "/"
	if !is[*value.Hash](data) && !is[value.Array](data) || c.Text(1) == "" {
		if value.Truthy(fallback) {
			return fallback, nil
		}
		return data, nil
	}
	if len(c.Args) > 3 {
		separator = c.Text(3)
	}
	path := value.Strings(split(c.Text(1), separator)...)
	for i, key := range path {
		if n, err := strconv.ParseInt(key.String(), 10, 64); err == nil && isDigits(key.String()) {
			path[i] = value.Integer(n)
		}
	}
	return digOr(data, path, fallback), nil
}
