package ruby

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/erb/internal/parse"
)

// proc is a block, a lambda or a template's method; or a Go function that stands for a block.
type proc struct {
	code *parse.Function
	// outer is nil for a method.
	outer   *env
	frame   *frame
	breakTo *label
	strict  bool
	run     func(args ...object) object
}

func native(run func(args ...object) object) *proc { return &proc{run: run} }

func (in *interp) define(node *parse.Def, e *env) object {
	if node.Name == "" {
		return &proc{code: node.Function, outer: e, frame: in.frame, strict: true}
	}
	put(&in.methods, node.Name, &proc{code: node.Function, frame: in.frame, strict: true})
	return symbol(node.Name)
}

func (in *interp) toProc(v object) *proc {
	switch v := v.(type) {
	case nil:
		return nil
	case symbol:
		return native(func(args ...object) object {
			if len(args) == 0 {
				in.raise("ArgumentError", "&:%s is given nothing to call it on", v)
			}
			return in.send(args[0], string(v), args[1:], nil)
		})
	case *hash:
		return native(func(args ...object) object { return in.send(v, "[]", args, nil) })
	}
	return need[*proc](in, v)
}

func (in *interp) run(p *proc, args ...object) object { return in.invoke(p, args, false, nil) }

// invoke calls a proc. If keywords is set, the last argument holds them.
func (in *interp) invoke(p *proc, args []object, keywords bool, block *proc) object {
	in.spend(stepsPerCall)
	if p.run != nil {
		return p.run(slices.Clone(args)...) // so that the callers' arguments can stay on the stack
	}
	e := in.newEnv(p.code, p.outer)
	if p.outer != nil {
		e.breakTo, e.returnsTo = p.breakTo, p.outer.returnsTo
	}
	in.checkArity(p, args, keywords)
	outerFrame, at := in.frame, in.at
	if in.frame = p.frame; p.outer == nil {
		in.frame = &frame{source: p.frame.source, block: block}
	}
	in.bind(p, args, keywords, e)
	if block != nil {
		in.assign(p.code.Block, block, e)
	}
	var result object
	if p.code.Jumps {
		if e.nextTo = (&label{}); p.strict {
			e.breakTo, e.returnsTo = e.nextTo, e.nextTo
		}
		result = in.landing(e.nextTo, func() object { return in.eval(p.code.Body, e) })
	} else {
		result = in.eval(p.code.Body, e)
	}
	in.frame, in.at = outerFrame, at
	return result
}

func takesKeywords(f *parse.Function) bool { return len(f.Keywords) > 0 || f.RestKeywords != nil }

func (in *interp) checkArity(p *proc, args []object, keywords bool) {
	given := len(args)
	if keywords && takesKeywords(p.code) {
		given--
	}
	if p.strict && (given < p.code.Required || given > len(p.code.Positional) && !p.code.HasRest) {
		in.raise("ArgumentError", "the number of arguments, %d, does not fit the parameters", given)
	}
}

func (in *interp) bind(p *proc, args []object, keywords bool, e *env) {
	f := p.code
	var named *hash
	if keywords && takesKeywords(f) {
		named, args = args[len(args)-1].(*hash), args[:len(args)-1]
	}
	if len(args) == 1 && f.Spreads && !p.strict {
		if a, ok := args[0].(*array); ok {
			args = a.items
		}
	}
	spare := max(len(args)-f.Required, 0)
	for _, parameter := range f.Positional {
		switch {
		case parameter.Rest:
			in.assign(parameter.Target, in.array(slices.Clone(args[:spare])...), e)
			args, spare = args[spare:], 0
		case parameter.Default != nil && spare == 0:
			in.assign(parameter.Target, in.eval(parameter.Default, e), e)
		default:
			in.assign(parameter.Target, itemAt(args, 0), e)
			if args = args[min(1, len(args)):]; parameter.Default != nil {
				spare--
			}
		}
	}
	if takesKeywords(f) {
		in.bindKeywords(f, named, e)
	}
}

func (in *interp) bindKeywords(f *parse.Function, named *hash, e *env) {
	if named == nil {
		named = &hash{}
	}
	for _, parameter := range f.Keywords {
		v, given := in.remove(named, symbol(parameter.Name))
		if !given && parameter.Default == nil {
			in.raise("ArgumentError", "the keyword %s: is needed", parameter.Name)
		} else if !given {
			v = in.eval(parameter.Default, e)
		}
		in.assign(parameter.Target, v, e)
	}
	if f.RestKeywords == nil && len(named.entries) > 0 {
		in.raise("ArgumentError", "there is no keyword %s", in.inspect(named.entries[0].key))
	}
	in.assign(f.RestKeywords, named, e)
}

func (c *call) procMethod(p *proc) object {
	switch c.name {
	case "call", "[]", "yield", "===":
		return c.invoke(p, c.rest(0), c.keywords, c.optionalBlock())
	case "to_proc":
		return p
	case "lambda?":
		return p.strict || p.run != nil
	}
	return missing
}

// packed is what a block with one parameter makes of several values.
func (in *interp) packed(args []object) object {
	if len(args) > 1 {
		return in.array(slices.Clone(args)...)
	}
	return itemAt(args, 0)
}
