package ruby

import (
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/rubyregexp"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/erb/internal/parse"
)

func (in *interp) eval(node parse.Node, e *env) object {
	if node == nil {
		return nil
	}
	in.steps++
	if in.depth++; in.depth > maxDepth {
		in.stop("Ruby calls nest too deeply, past the limit of %d expressions; does a method call itself without end?", maxDepth)
	}
	v := in.evalNode(node, e)
	in.depth--
	return v
}

func (e *env) slot(local *parse.Local) *object {
	for range local.Depth {
		e = e.outer
	}
	return &e.slots[local.Slot]
}

func (in *interp) evalNode(node parse.Node, e *env) (result object) {
	switch node := node.(type) {
	case *parse.Output:
		return in.output(node, e)
	case *parse.Sequence:
		for _, statement := range node.Body {
			result = in.eval(statement, e)
		}
		return result
	case *parse.Call:
		return in.evalCall(node, e)
	case *parse.Literal:
		return node.Value
	case *parse.Text:
		in.spend(1)
		return in.strs.hold(str{text: node.Text})
	case *parse.Local:
		return *e.slot(node)
	case *parse.Instance:
		in.at = node.Offset()
		v, _ := in.instance(node.Name)
		return v
	case *parse.If:
		if truthy(in.eval(node.Condition, e)) {
			return in.eval(node.Then, e)
		}
		return in.eval(node.Else, e)
	case *parse.Logic:
		if left := in.eval(node.Left, e); truthy(left) != node.And {
			return left
		}
		return in.eval(node.Right, e)
	case *parse.Not:
		return !truthy(in.eval(node.Value, e))
	case *parse.Assign:
		return in.evalAssign(node, e)
	}
	in.at = node.Offset()
	return in.evalRarer(node, e)
}

func (in *interp) evalRarer(node parse.Node, e *env) object {
	switch node := node.(type) {
	case *parse.Interpolation:
		return in.interpolate(node, e)
	case *parse.Array:
		return in.array(in.list(node.Elements, e)...)
	case *parse.Splat:
		return in.array(in.list([]parse.Node{node}, e)...)
	case *parse.Hash:
		return in.evalHash(node, e)
	case *parse.Range:
		return in.newSpan(in.eval(node.From, e), in.eval(node.To, e), node.Exclusive)
	case *parse.Global:
		return in.global(node.Name)
	case *parse.Constant:
		return in.constant(node.Name)
	case *parse.Self:
		return wrapper{}
	case *parse.Capture:
		result := in.eval(node.Match, e)
		for i, target := range node.Targets {
			in.assign(target, in.group(in.frame.match, symbol(node.Names[i])), e)
		}
		return result
	case *parse.Defined:
		if kind := in.defined(node.Value, e); kind != "" {
			return in.str(kind)
		}
		return nil
	case *parse.Case:
		return in.evalCase(node, e)
	case *parse.While:
		first := node.BodyFirst
		return in.loop(node.Body, e, nil, func() bool {
			again := first || truthy(in.eval(node.Condition, e))
			first = false
			return again
		})
	case *parse.For:
		return in.evalFor(node, e)
	case *parse.Begin:
		return in.begin(node, e)
	case *parse.Jump:
		return in.evalJump(node, e)
	case *parse.Yield:
		if in.frame.block == nil {
			in.raise("LocalJumpError", "there is no block to yield to")
		}
		return in.invoke(in.frame.block, in.list(node.Args, e), endsInKeywords(node.Args), nil)
	case *parse.Def:
		return in.define(node, e)
	case *parse.Unsupported:
		return in.refuse("%s", node.What)
	}
	return in.refuse("this construct")
}

func (in *interp) output(node *parse.Output, e *env) object {
	in.at = node.Offset()
	buffer, ok := in.eval(node.Buffer, e).(*str)
	if !ok {
		in.refuse("an _erbout that is not a string")
	}
	if text, ok := node.Value.(*parse.Text); ok {
		in.appendText(buffer, text.Text)
	} else {
		in.appendText(buffer, in.toS(in.eval(node.Value, e)))
	}
	return buffer
}

func (in *interp) interpolate(node *parse.Interpolation, e *env) object {
	var out strings.Builder
	out.Grow(8 * len(node.Parts))
	for _, part := range node.Parts {
		if text, ok := part.(*parse.Text); ok {
			in.write(&out, text.Text)
		} else {
			in.write(&out, in.toS(in.eval(part, e)))
		}
	}
	switch in.at = node.Offset(); {
	case node.Symbol:
		return symbol(out.String())
	case node.Regexp:
		return in.compile(out.String(), node.Flags)
	}
	return in.strs.hold(str{text: out.String()})
}

// list evaluates nodes, and spreads the splats among them.
func (in *interp) list(nodes []parse.Node, e *env) []object {
	items := in.objects.take(len(nodes))[:0]
	for _, node := range nodes {
		if splat, ok := node.(*parse.Splat); ok {
			items = in.concat(items, in.toArray(in.eval(splat.Value, e)).items)
		} else {
			items = append(items, in.eval(node, e))
		}
	}
	return items
}

func (in *interp) evalHash(node *parse.Hash, e *env) *hash {
	h := &hash{}
	for _, pair := range node.Pairs {
		if pair.Key != nil {
			in.store(h, in.eval(pair.Key, e), in.eval(pair.Value, e))
		} else {
			in.merge(h, need[*hash](in, in.eval(pair.Value, e)), nil)
		}
	}
	return h
}

func (in *interp) evalCase(node *parse.Case, e *env) object {
	subject := in.eval(node.Subject, e)
	fits := truthy
	if node.Subject != nil {
		fits = func(pattern object) bool { return in.matches(pattern, subject) }
	}
	for _, clause := range node.Clauses {
		for i := range clause.Patterns {
			if slices.ContainsFunc(in.list(clause.Patterns[i:i+1], e), fits) {
				return in.eval(clause.Body, e)
			}
		}
	}
	return in.eval(node.Else, e)
}

func (in *interp) evalFor(node *parse.For, e *env) object {
	list := in.eval(node.List, e)
	items, ok := list.(*array)
	if !ok {
		items = in.array()
		in.send(list, "each", nil, native(func(args ...object) object {
			in.push(items, in.packed(args))
			return nil
		}))
	}
	i := -1
	return in.loop(node.Body, e, list, func() bool {
		if i++; i < len(items.items) {
			in.assign(node.Target, items.items[i], e)
		}
		return i < len(items.items)
	})
}

func (in *interp) loop(body parse.Node, e *env, result object, again func() bool) object {
	inner := &env{e.slots, e.outer, &label{}, &label{}, e.returnsTo}
	return in.landing(inner.breakTo, func() object {
		for again() {
			in.spend(stepsPerCall)
			in.landing(inner.nextTo, func() object { return in.eval(body, inner) })
		}
		return result
	})
}

func (in *interp) evalJump(node *parse.Jump, e *env) object {
	to := e.returnsTo
	switch node.Keyword {
	case "next":
		to = e.nextTo
	case "break":
		to = e.breakTo
	}
	v := in.eval(node.Value, e)
	if in.at = node.Offset(); to == nil || !to.live {
		in.refuse("'%s' where there is nothing for it to leave", node.Keyword)
	}
	in.spend(4 * stepsPerCall)
	in.throw(&jump{to, v})
	return nil
}

// global reads a global variable. Those that Ruby itself sets are refused, but for the last match and error.
func (in *interp) global(name string) object {
	match := in.frame.match
	if v, found := in.globals[name]; found {
		return v
	}
	if n, err := strconv.Atoi(name); err == nil && n > 0 {
		return in.group(match, n)
	}
	switch {
	case name == "!":
		return in.handling
	case name == "/":
		return in.str("\n")
	case name == "~" || name == "&" || name == "`" || name == "'":
		if match == nil {
			return nil
		}
		return in.matchPart(match, name)
	case isSpecialGlobal(name):
		return in.refuse("the global variable $%s", name)
	}
	return nil
}

func (in *interp) matchPart(match *rubyregexp.Match, name string) object {
	switch name {
	case "&":
		return in.group(match, 0)
	case "`":
		return in.str(match.Before())
	case "'":
		return in.str(match.After())
	}
	return match
}

func isSpecialGlobal(name string) bool {
	return name[0] < 'a' || name[0] > 'z' || strings.HasPrefix(name, "std")
}

// defined gives the answer of defined?, or "".
func (in *interp) defined(node parse.Node, e *env) string {
	known, kind := true, "expression"
	switch node := node.(type) {
	case *parse.Sequence:
		if len(node.Body) == 1 {
			return in.defined(node.Body[0], e)
		}
	case *parse.Instance:
		_, known = in.instance(node.Name)
		kind = "instance-variable"
	case *parse.Local:
		kind = "local-variable"
	case *parse.Global:
		_, known = in.globals[node.Name]
		known, kind = known || in.global(node.Name) != nil || node.Name == "~" || node.Name == "!", "global-variable"
	case *parse.Constant:
		in.constant(node.Name)
		kind = "constant"
	case *parse.Assign:
		kind = "assignment"
	case *parse.Self:
		kind = "self"
	case *parse.Yield:
		known, kind = in.frame.block != nil, "yield"
	case *parse.Array:
		known = in.allDefined(node.Elements, e)
	case *parse.Not:
		known, kind = in.defined(node.Value, e) != "", "method"
	case *parse.Call:
		if node.Block == nil {
			known, kind = in.allDefined(node.Args, e) && in.methodDefined(node, e), "method"
		}
	case *parse.Literal:
		if node.Value == nil || is[bool](node.Value) {
			kind = in.inspect(node.Value)
		}
	case *parse.Unsupported:
		in.eval(node, e)
	}
	if !known {
		return ""
	}
	return kind
}

func (in *interp) allDefined(nodes []parse.Node, e *env) bool {
	return !slices.ContainsFunc(nodes, func(node parse.Node) bool { return in.defined(node, e) == "" })
}

func (in *interp) methodDefined(node *parse.Call, e *env) bool {
	if node.Receiver == nil {
		return in.respondsTo(wrapper{}, node.Name)
	}
	if in.defined(node.Receiver, e) == "" {
		return false
	}
	receiver, thrown := in.catch(is[*exception], func() object { return in.eval(node.Receiver, e) })
	return thrown == nil && in.respondsTo(receiver, node.Name)
}
