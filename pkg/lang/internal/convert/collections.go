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
	if isArray && !slices.ContainsFunc(items, func(item value.Value) bool { pair, _ := item.(value.Array); return len(pair) != 2 }) {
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

// newTree builds a hash from [path, value] pairs, as tree_each gives them.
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
			leaf = byIndex(array, hashesOnly && len(path) > 0)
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
		text = strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(text, "="))
		encoding = base64.RawStdEncoding
	case "%b":
		text = base64Digits(text)
		encoding = base64.RawStdEncoding
	}
	bytes, err := encoding.DecodeString(text)
	if err != nil || strings.ContainsAny(text, "\r\n") {
		return nil, errors.New("the text for a Binary is not strict Base64; the format '%b' is lenient, and '%s' takes text as it is")
	}
	return value.Binary(bytes), nil
}

// base64Digits keeps the digits of text that spell whole bytes.
func base64Digits(text string) string {
	text, _, _ = strings.Cut(text, "=")
	digits := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '/' && r <= '9' || r == '+' {
			return r
		}
		return -1
	}, text)
	if len(digits)%4 == 1 {
		return digits[:len(digits)-1]
	}
	return digits
}
