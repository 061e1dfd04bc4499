package convert

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/dotted"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// newArray is Array.new. With wrap, a value that is not an array becomes the only element, and is not iterated over.
func newArray(from value.Value, wrap bool) (value.Array, error) {
	if array, ok := from.(value.Array); ok {
		return array, nil
	}
	if wrap {
		return value.Array{from}, nil
	}
	if binary, ok := from.(value.Binary); ok {
		bytes := make(value.Array, len(binary))
		for i := range bytes {
			bytes[i] = value.Integer(binary[i])
		}
		return bytes, nil
	}
	it, ok := types.NewIterator(from)
	if !ok {
		return nil, fmt.Errorf("cannot make a collection from %s", types.Describe(from))
	}
	return it.Collect()
}

// isNotPair reports whether an item is anything but an array of two elements.
func isNotPair(item value.Value) bool {
	pair, _ := item.(value.Array)
	return len(pair) != 2
}

// newHash is Hash.new. It takes [key, value] pairs, or alternating keys and values, or the entries of a tree.
func newHash(args value.Array) (value.Value, error) {
	if hash, ok := args[0].(*value.Hash); ok {
		return hash, nil
	}
	items, err := newArray(args[0], false)
	if err != nil {
		return nil, err
	}
	if len(args) > 1 {
		return newTree(items, args[1].String() == "hash_tree")
	}
	_, isArray := args[0].(value.Array)
	if isArray && !slices.ContainsFunc(items, isNotPair) {
		pairs := items
		items = make(value.Array, 0, 2*len(pairs))
		for _, pair := range pairs {
			pair, _ := pair.(value.Array)
			items = append(items, pair...)
		}
	}
	if len(items)%2 != 0 {
		return nil, fmt.Errorf("cannot make a hash from %d values, as each key needs a value", len(items))
	}
	hash := value.NewHash(len(items) / 2)
	for pair := range slices.Chunk(items, 2) {
		hash.Set(pair[0], pair[1])
	}
	return hash, nil
}

// newTree builds a hash from [path, value] pairs, as tree_each gives them. With hashesOnly, arrays become hashes too.
func newTree(entries value.Array, hashesOnly bool) (value.Value, error) {
	root := value.NewHash(0)
	b := treeBuilder{root: true}
	for _, entry := range entries {
		pair, _ := entry.(value.Array)
		path, _ := pair[0].(value.Array)
		if len(path) > dotted.MaxKeys {
			return nil, fmt.Errorf("a path of the tree has more than %d keys, which is the limit", dotted.MaxKeys)
		}
		leaf := pair[1]
		if array, ok := leaf.(value.Array); ok && (hashesOnly || len(path) == 0) {
			deep := hashesOnly && len(path) > 0
			leaf = byIndex(array, deep)
		}
		if len(path) > 0 {
			if _, err := b.set(root, path, leaf); err != nil {
				return nil, err
			}
			continue
		}
		top, ok := leaf.(*value.Hash)
		if !ok {
			return nil, fmt.Errorf("the root of a tree must be a collection, not %s", types.Describe(leaf))
		}
		for key, element := range top.All() {
			root.Set(key, element)
		}
	}
	return root, nil
}

// byIndex turns an array into a hash whose keys are the indexes. With deep, it does the same to nested arrays.
func byIndex(array value.Array, deep bool) *value.Hash {
	hash := value.NewHash(len(array))
	for i, element := range array {
		if nested, ok := element.(value.Array); ok && deep {
			element = byIndex(nested, deep)
		}
		hash.Set(value.Integer(i), element)
	}
	return hash
}

// treeBuilder holds the hashes that it made. Any other collection is shared, so it is copied before a change.
type treeBuilder map[*value.Hash]bool

// set puts a leaf at a path below a node, and returns the node or its changed copy.
func (b treeBuilder) set(node value.Value, path value.Array, leaf value.Value) (_ value.Value, err error) {
	if len(path) == 0 {
		return leaf, nil
	}
	switch node := node.(type) {
	case value.Undef:
		return b.set(&value.Hash{}, path, leaf)
	case *value.Hash:
		if !b[node] {
			node = node.Clone()
			b[node] = true
		}
		child, _ := node.Get(path[0])
		if child, err = b.set(child, path[1:], leaf); err == nil {
			node.Set(path[0], child)
		}
		return node, err
	case value.Array:
		if i, ok := path[0].(value.Integer); ok && i >= 0 && i < types.MaxElements {
			node = padded(node, max(len(node), int(i)+1))
			node[i], err = b.set(node[i], path[1:], leaf)
			return node, err
		}
	}
	return nil, fmt.Errorf("a path of the tree leads to the key %s of %s", types.Literal(path[0]), types.Describe(node))
}

// newBinary is Binary.new. The formats %s and %r take the text as it is, %u reads the Base64 of URLs, and %b reads Base64
// leniently. Any other format reads strict Base64.
func newBinary(from value.Value, format string) (value.Value, error) {
	if array, ok := from.(value.Array); ok {
		bytes := make([]byte, len(array))
		for i, element := range array {
			n, _ := element.(value.Integer)
			bytes[i] = byte(n)
		}
		return value.Binary(bytes), nil
	}
	text := from.String()
	encoding := base64.StdEncoding.Strict()
	switch format {
	case "%s", "%r":
		return value.Binary(text), nil
	case "%u":
		unpadded := strings.TrimRight(text, "=")
		text = strings.NewReplacer("-", "+", "_", "/").Replace(unpadded)
		encoding = base64.RawStdEncoding
	case "%b":
		text = base64Digits(text)
		encoding = base64.RawStdEncoding
	}
	bytes, err := encoding.DecodeString(text)
	// Go's decoder skips line breaks even when it is strict.
	if err != nil || strings.ContainsAny(text, "\r\n") {
		return nil, errors.New("the text for a Binary is not strict Base64; the format '%b' is lenient, and '%s' takes text as it is")
	}
	return value.Binary(bytes), nil
}

// base64Digits keeps the digits of text that spell whole bytes.
func base64Digits(text string) string {
	text, _, _ = strings.Cut(text, "=")
	digits := strings.Map(func(r rune) rune {
		isLetter := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
		isDigit := r >= '0' && r <= '9'
		if isLetter || isDigit || r == '+' || r == '/' {
			return r
		}
		return -1
	}, text)
	// A last digit by itself holds only six bits, which make no byte.
	if len(digits)%4 == 1 {
		return digits[:len(digits)-1]
	}
	return digits
}
