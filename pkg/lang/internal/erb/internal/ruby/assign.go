package ruby

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/erb/internal/parse"
)

func (in *interp) evalAssign(node *parse.Assign, e *env) object {
	read := func() object { return in.eval(node.Target, e) }
	write := func(v object) { in.assign(node.Target, v, e) }
	switch target := node.Target.(type) {
	case *parse.Call:
		receiver := in.eval(target.Receiver, e)
		if receiver == nil && target.Safe {
			return nil
		}
		args := in.list(target.Args, e)
		read = func() object { return in.send(receiver, target.Name, args, nil) }
		write = func(v object) { in.send(receiver, target.Name+"=", append(args, v), nil) }
	case *parse.Constant:
		if node.Operator == "||" {
			read = func() object { return in.constants[target.Name] }
		}
	}
	var v object
	if in.at = node.Offset(); node.Operator != "" {
		v = read()
	}
	switch node.Operator {
	case "", "||", "&&":
		if node.Operator != "" && truthy(v) == (node.Operator == "||") {
			return v
		}
		v = in.eval(node.Value, e)
	default:
		operand := in.eval(node.Value, e)
		in.at = node.Offset()
		v = in.send(v, node.Operator, []object{operand}, nil)
	}
	in.at = node.Offset()
	write(v)
	return v
}

func put[K comparable, V any](table *map[K]V, key K, v V) {
	if *table == nil {
		*table = map[K]V{}
	}
	(*table)[key] = v
}

func (in *interp) assign(target parse.Node, v object, e *env) {
	switch target := target.(type) {
	case *parse.Local:
		*e.slot(target) = v
	case *parse.Instance:
		in.instances.Set(target.Name, v)
	case *parse.Global:
		if isSpecialGlobal(target.Name) {
			in.refuse("setting the global variable $%s", target.Name)
		}
		put(&in.globals, target.Name, v)
	case *parse.Constant:
		put(&in.constants, target.Name, v)
	case *parse.Call:
		in.send(in.eval(target.Receiver, e), target.Name+"=", append(in.list(target.Args, e), v), nil)
	case *parse.Array:
		in.takeApart(target.Elements, v, e)
	case *parse.Unsupported:
		in.eval(target, e)
	}
}

func (in *interp) takeApart(targets []parse.Node, v object, e *env) {
	items := []object{v}
	if a, ok := v.(*array); ok {
		items = a.items
	}
	for i, target := range targets {
		if splat, ok := target.(*parse.Splat); ok {
			n := max(len(items)-(len(targets)-i-1), 0)
			in.assign(splat.Value, in.array(slices.Clone(items[:n])...), e)
			items = items[n:]
			continue
		}
		in.assign(target, itemAt(items, 0), e)
		items = items[min(1, len(items)):]
	}
}
