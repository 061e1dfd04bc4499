package core

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func sequenceFunctions() []function.Function {
	const treeOptions = "Struct[{container_type => Optional[Type[Variant[Array, Hash, Object]]], " +
		"order => Optional[Enum[depth_first, breadth_first]], include_root => Optional[Boolean], " +
		"include_containers => Optional[Boolean], include_values => Optional[Boolean], include_refs => Optional[Boolean]}]"
	return []function.Function{
		function.Define("reverse_each", "Iterable $values, &block(1)?", "Goes through the elements from the last to the first.",
			func(c *function.Call) (value.Value, error) { return walk(c, iteratorOf(c).Reverse()) }),
		function.Define("step", "Iterable $values, Integer[1] $stride, &block(1)?",
			"Goes through the elements in steps of a given size, starting with the first.",
			func(c *function.Call) (value.Value, error) {
				stride := int64(arg[value.Integer](c, 1))
				return walk(c, iteratorOf(c).Step(stride))
			}),
		function.Define("slice", "Iterable $values, Integer[1] $size, &block?", "Cuts the elements into arrays of a given size.", slice),
		function.Define("tree_each", "Variant[Iterator, Array, Hash, Object] $tree, "+treeOptions+" $options?, &block(1, 2)?",
			"Goes through nested data, with the path to each value.", treeEach),
	}
}

// walk calls the lambda with each element, or without a lambda returns the iterator.
func walk(c *function.Call, it *types.Iterator) (value.Value, error) {
	if c.Block == nil {
		return it, nil
	}
	for element := range it.All() {
		if _, err := c.Block.Call(element); err != nil {
			return value.Undef{}, ignoreBreak(err)
		}
	}
	return value.Undef{}, nil
}

func slice(c *function.Call) (value.Value, error) {
	elements, err := iteratorOf(c).Collect()
	if err != nil {
		return nil, err
	}
	wantedSize := arg[value.Integer](c, 1)
	size := int(min(wantedSize, function.MaxElements))
	var parts value.Array
	for part := range slices.Chunk(elements, size) {
		parts = append(parts, part)
	}
	if c.Block == nil {
		return parts, nil
	}
	least, most := c.Block.Arity()
	// The lambda gets either each slice as one array, or the slice's elements spread over its parameters.
	spread := size > 1 && (least != most || most == size)
	if !spread && !takes(c.Block, 1) {
		return nil, fmt.Errorf("the lambda of slice() must have one parameter, or as many as a slice has elements (%d)", size)
	}
	var filler value.Value = value.Undef{}
	if _, ok := c.Args[0].(*value.Hash); ok {
		filler = value.Array{}
	}
	for _, part := range parts {
		args := value.Array{part}
		if spread {
			args, _ = part.(value.Array)
			padding := slices.Repeat(value.Array{filler}, size-len(args))
			args = slices.Concat(args, padding)
		}
		if _, err := c.Block.Call(args...); err != nil {
			return c.Args[0], ignoreBreak(err)
		}
	}
	return c.Args[0], nil
}

type treeNode struct {
	path    value.Array
	content value.Value
}

// children returns the nodes in a container, and false for any other value.
func (n treeNode) children(containers value.Type) (nodes []treeNode, ok bool) {
	if containers != nil && !containers.IsInstance(n.content) {
		return nil, false
	}
	add := func(key, element value.Value) bool {
		nodes = append(nodes, treeNode{path: append(slices.Clip(n.path), key), content: element})
		return true
	}
	switch content := n.content.(type) {
	case value.Array:
		for i, element := range content {
			add(value.Integer(i), element)
		}
	case *value.Hash:
		content.All()(add)
	case *types.Instance:
		content.Attributes().All()(add)
	default:
		return nil, false
	}
	return nodes, true
}

// treeEntries lists the [path, value] pairs that the options of tree_each select.
func treeEntries(root value.Value, options *value.Hash) (value.Array, error) {
	option := func(name string) value.Value {
		v, _ := options.Lookup(name)
		return v
	}
	includes := func(what string) bool { return option("include_"+what) != value.Boolean(false) }
	if !includes("containers") && !includes("values") {
		return nil, errors.New("tree_each() needs include_containers or include_values to be true")
	}
	containers, _ := option("container_type").(value.Type)
	breadthFirst := option("order") == value.String("breadth_first")
	var found value.Array
	for pending := []treeNode{{value.Array{}, root}}; len(pending) > 0; {
		var node treeNode
		if breadthFirst {
			node = pending[0]
			pending = pending[1:]
		} else {
			node = pending[len(pending)-1]
			pending = pending[:len(pending)-1]
		}
		children, isContainer := node.children(containers)
		var isWanted bool
		if isContainer {
			isRoot := len(node.path) == 0
			isWanted = includes("containers") && (!isRoot || includes("root"))
		} else {
			isWanted = includes("values")
		}
		if isWanted {
			found = append(found, value.Array{node.path, node.content})
		}
		if !breadthFirst {
			slices.Reverse(children)
		}
		pending = append(pending, children...)
	}
	return found, nil
}

func treeEach(c *function.Call) (_ value.Value, err error) {
	root := c.Args[0]
	if it, ok := root.(*types.Iterator); ok {
		if root, err = it.Collect(); err != nil {
			return nil, err
		}
	}
	found, err := treeEntries(root, arg[*value.Hash](c, 1))
	if err != nil || c.Block == nil {
		it, _ := types.NewIterator(found)
		return it, err
	}
	for _, entry := range found {
		args, _ := entry.(value.Array)
		if !takes(c.Block, 2) {
			args = args[1:]
		}
		if _, err := c.Block.Call(args...); err != nil {
			return c.Args[0], ignoreBreak(err)
		}
	}
	return c.Args[0], nil
}
