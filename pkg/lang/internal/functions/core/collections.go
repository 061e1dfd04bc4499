package core

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/dotted"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func collectionFunctions() []function.Function {
	const measurable = "Variant[Collection, String, Binary] $value"
	length := func(c *function.Call) (value.Value, error) { return value.Integer(lengthOf(c.Args[0])), nil }
	return []function.Function{
		function.Define("length", measurable,
			"Counts the elements of a collection, the characters of a string or the bytes of a Binary.", length),
		function.Define("size", measurable,
			"Counts the elements of a collection, the characters of a string or the bytes of a Binary, as length does.", length),
		function.Define("empty", "Variant[Collection, String, Undef, Numeric, Binary, Sensitive[String]] $value",
			"Tells whether a value is undef or has a length of zero.",
			func(c *function.Call) (value.Value, error) {
				if types.Numeric.IsInstance(c.Args[0]) {
					return value.Boolean(false), nil
				}
				count := lengthOf(unwrapped(c.Args[0]))
				return value.Boolean(count == 0), nil
			}),
		function.Define("flatten", "Any *$values", "Returns its arguments as one array, with nested arrays replaced by their elements.",
			func(c *function.Call) (value.Value, error) { return value.Flatten(c.Args...), nil }),
		function.Define("keys", "Hash $hash", "Returns the keys of a hash, in order.",
			func(c *function.Call) (value.Value, error) { return arg[*value.Hash](c, 0).Keys(), nil }),
		function.Define("values", "Hash $hash", "Returns the values of a hash, in order.",
			func(c *function.Call) (value.Value, error) { return arg[*value.Hash](c, 0).Values(), nil }),
		overloaded("unique", "Drops repeated elements or characters. For a hash, it groups the keys that have the same value.",
			overload("Hash $hash, &block(1)?", uniqueValues),
			overload("Iterable $values, &block(1)?", unique)),
		function.Define("dig", "Optional[Collection] $data, Any *$keys",
			"Follows keys and indexes into nested data, and returns undef if one of them is missing.",
			func(c *function.Call) (value.Value, error) { return dig(c.Args[0], c.Args[1:]) }),
		function.Define("get", "Any $data, String $path, Any $default?, &block(1)?",
			"Follows a dotted path into nested data, and returns a default if there is nothing at that path.", get),
	}
}

func lengthOf(v value.Value) int {
	switch v := v.(type) {
	case value.Array:
		return len(v)
	case *value.Hash:
		return v.Len()
	case value.Binary:
		return len(v)
	}
	return utf8.RuneCountInString(v.String())
}

func hashOfPairs(pairs value.Array) *value.Hash {
	hash := value.NewHash(len(pairs))
	for _, element := range pairs {
		pair, _ := element.(value.Array)
		hash.Set(pair[0], pair[1])
	}
	return hash
}

// addTo appends an element to the array that a key of groups holds.
func addTo(groups *value.Hash, key, element value.Value) {
	group, _ := groups.Get(key)
	members, _ := group.(value.Array)
	groups.Set(key, append(members, element))
}

// firstPerKey returns the first element for each distinct key. keys[i] is the key of elements[i].
func firstPerKey(elements, keys value.Array) value.Array {
	first := value.NewHash(len(elements))
	for i, key := range keys {
		if _, seen := first.Get(key); !seen {
			first.Set(key, elements[i])
		}
	}
	return first.Values()
}

func unique(c *function.Call) (value.Value, error) {
	elements, err := iteratorOf(c).Collect()
	if err != nil {
		return nil, err
	}
	keys, err := mapArray(elements, func(element value.Value) (value.Value, error) { return applyLambda(c, element) })
	return likeFirstArgument(c, firstPerKey(elements, keys)), err
}

// uniqueValues is unique() for a hash. Each group gives one entry, from an array of its keys to an array of its distinct values.
func uniqueValues(c *function.Call) (value.Value, error) {
	keys := value.NewHash(0)
	elements := value.NewHash(0)
	for key, element := range arg[*value.Hash](c, 0).All() {
		group, err := applyLambda(c, element)
		if err != nil {
			return nil, err
		}
		addTo(keys, group, key)
		addTo(elements, group, element)
	}
	result := value.NewHash(keys.Len())
	for i, members := range elements.Values() {
		_, groupKeys := keys.At(i)
		members, _ := members.(value.Array)
		result.Set(groupKeys, firstPerKey(members, members))
	}
	return result, nil
}

// pathError says that a path cannot be followed into the data. The lambda of get() receives it as an Error.
type pathError struct {
	message, code string
	details       *value.Hash
}

func (e *pathError) Error() string { return e.message }

func dig(data value.Value, keys value.Array) (value.Value, error) {
	for i, key := range keys {
		if value.IsUndef(data) || value.IsUndef(key) {
			return value.Undef{}, nil
		}
		switch collection := data.(type) {
		case *value.Hash:
			data, _ = collection.Get(key)
		case value.Unknown:
			return nil, collection.Err()
		case value.Array:
			index, ok := key.(value.Integer)
			if !ok {
				return nil, &pathError{
					message: fmt.Sprintf("the data at %s is an array, whose index must be an integer, not %s",
						types.Literal(keys[:i]), types.Describe(key)),
					code:    "EXPECTED_INTEGER_INDEX",
					details: value.NewHash(2).Put("walked_path", keys[:i+1]).Put("index_type", types.InferReduced(key)),
				}
			}
			if index < 0 {
				index += value.Integer(len(collection))
			}
			data = value.Undef{}
			if index >= 0 && index < value.Integer(len(collection)) {
				data = collection[index]
			}
		default:
			return nil, &pathError{
				message: fmt.Sprintf("the data at %s is of type %s, which has no keys", types.Literal(keys[:i]), data.TypeName()),
				code:    "EXPECTED_COLLECTION",
				details: value.NewHash(2).Put("walked_path", keys[:i]).Put("value_type", types.InferReduced(data)),
			}
		}
	}
	if unknown, ok := data.(value.Unknown); ok {
		return nil, unknown.Err()
	}
	return data, nil
}

func get(c *function.Call) (value.Value, error) {
	data := c.Args[0]
	path := c.Text(1)
	if path != "" && !value.IsUndef(data) {
		keys, err := dotted.Split(path)
		if err != nil {
			return nil, err
		}
		data, err = dig(data, keys)
		if failure, ok := errors.AsType[*pathError](err); ok && c.Block != nil {
			return c.Block.Call(types.NewError(failure.message, "SLICE_ERROR", failure.code, failure.details))
		}
		if err != nil {
			return nil, err
		}
	}
	if value.IsUndef(data) {
		fallback := c.Arg(2)
		return fallback, nil
	}
	return data, nil
}
