package ruby

import (
	"errors"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/erb/internal/parse"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// instance reads @name. A variable that is undef is not set.
func (in *interp) instance(name string) (object, bool) {
	var v object = missing
	if known := in.instances.Find(name); known != nil {
		v = *known
	} else {
		if original := in.visible(name); !value.IsUndef(original) {
			v = in.fromVariable(name, original)
		}
		in.instances.Set(name, v)
	}
	if v == missing {
		return nil, false
	}
	return v, true
}

// visible finds the variable behind @name. A fact's name may have other characters where that has "_".
func (in *interp) visible(name string) value.Value {
	v, found := in.scope.Variable(name)
	if found || !strings.Contains(name, "_") {
		return v
	}
	if in.oddFacts == nil {
		in.oddFacts = map[string]string{}
		facts, _ := in.scope.Variable("::facts")
		all, _ := facts.(*value.Hash)
		for key := range all.All() {
			if plain := instanceName(key.String()); plain != key.String() {
				in.oddFacts[plain] = key.String()
			}
		}
	}
	if fact, found := in.oddFacts[name]; found {
		v, _ = in.scope.Variable(fact)
	}
	return v
}

func instanceName(variable string) string {
	return strings.Map(func(r rune) rune {
		if isAlphanumeric(r) {
			return r
		}
		return '_'
	}, variable)
}

func (in *interp) log(level, message string) { in.scope.Log(in.position(), level, message) }

// wrapperMethod holds what Puppet gives a template besides Kernel.
func (c *call) wrapperMethod() object {
	switch c.name {
	case "scope":
		return scopeObject{}
	case "has_variable?":
		v, _ := c.scope.Variable(c.toS(c.arg(0)))
		return !value.IsUndef(v)
	case "classes":
		return c.strings(c.scope.Classes())
	case "all_tags":
		_, all := c.scope.Tags()
		return c.strings(all)
	case "tags":
		return c.raise("NotImplementedError", "Puppet has withdrawn tags; use all_tags")
	case "file", "__FILE__":
		if c.frame.source.Name != InlineName {
			return c.str(c.frame.source.Name)
		} else if c.name == "file" {
			return nil
		}
		return c.str("(erb)")
	case "debug", "info", "notice", "warning", "err":
		c.log(c.name, c.toS(c.arg(0)))
		return nil
	case "instance_variable_get", "instance_variable_defined?", "instance_variable_set":
		name, ok := strings.CutPrefix(c.word(0), "@")
		if !ok || name == "" || name != instanceName(name) || name[0] <= '9' {
			c.raise("NameError", "'%s' cannot name an instance variable", c.word(0))
		}
		if c.name == "instance_variable_set" {
			c.instances.Set(name, c.arg(1))
		}
		v, found := c.instance(name)
		if c.name == "instance_variable_defined?" {
			return found
		}
		return v
	}
	return missing
}

// InlineName stands for the file of an inline template.
const InlineName = "inline_template"

func (c *call) scopeMethod() object {
	switch c.name {
	case "[]", "lookupvar":
		return c.lookup()
	case "compiler":
		return compilerPart
	case "environment":
		return environmentPart
	case "catalog":
		return catalogPart
	case "source":
		return sourcePart
	case "include?":
		return c.as(wrapper{}, "has_variable?")
	case "exist?":
		_, found := c.scope.Variable(c.text(0))
		return found
	case "setvar", "[]=":
		return c.setVariable(c.text(0), c.arg(1))
	case "to_hash":
		all := &hash{}
		for name, v := range c.scope.VisibleVariables().All() {
			if !value.IsUndef(v) {
				c.store(all, c.str(name.String()), c.fromVariable(name.String(), v))
			}
		}
		return all
	case "call_function":
		if h, ok := c.arg(1).(*hash); ok {
			return c.refuse("scope.call_function with %s for its arguments", describe(h))
		}
		return c.callFunction(c.word(0), c.toArray(c.arg(1)).items, c.optionalBlock())
	case "debug", "info", "notice", "warning", "err":
		return c.as(wrapper{}, c.name)
	}
	name, ok := strings.CutPrefix(c.name, "function_")
	if !ok {
		return missing
	}
	args, ok := c.arg(0).(*array)
	if !ok {
		c.raise("ArgumentError", "scope.%s takes its arguments in one array", c.name)
	}
	return c.callFunction(name, args.items, nil)
}

func (c *call) lookup() object {
	name, ok := c.arg(0).(*str)
	if !ok {
		c.raise("Puppet::ParseError", "the name of a variable is a String, not %s", describe(c.arg(0)))
	}
	v, found := c.scope.Variable(name.text)
	if found {
		return c.fromVariable(name.text, v)
	}
	if name.text != "" && strings.Trim(name.text, "0123456789") == "" {
		c.refuse("reading the manifest's match variable $%s", name.text)
	}
	// As in Puppet, strict_variables has no say here.
	switch strict := c.scope.Environment().Strict; {
	case strings.HasSuffix(name.text, "module_name"):
	case strict == environment.StrictError:
		c.raise("ArgumentError", "there is no variable $%s", name.text)
	case strict == environment.StrictWarning && !c.unknown[name.text]:
		put(&c.unknown, name.text, true)
		c.log("warning", "there is no variable $"+name.text)
	}
	return nil
}

func (c *call) setVariable(name string, v object) object {
	// The template's own @variables were fixed when it started.
	c.instance(name)
	copied := c.toPuppet(v, false)
	if err := c.scope.SetVariable(name, copied); err != nil {
		c.raise("Puppet::ParseError", "%v", err)
	}
	c.effects++
	if id, identified := identify(copied); identified {
		put(&c.copies, copyKey{name, id}, v)
	}
	return v
}

func (in *interp) callFunction(name string, args []object, block *proc) object {
	var lambda function.Block
	if block != nil {
		lambda = blockForPuppet{in, block}
	}
	arguments := in.toPuppet(&array{items: args}, false).(value.Array)
	if name != "template" && name != "inline_template" && name != "versioncmp" {
		in.effects++
	}
	aborts := in.aborts
	result, err := in.scope.Call(in.position(), name, arguments, lambda)
	if err == nil {
		return in.fromPuppet(result, nil)
	}
	x := &exception{class: "StandardError", pos: in.position(), cause: err}
	if _, beyond := errors.AsType[*parse.UnsupportedError](err); beyond || in.aborts != aborts || errors.Is(err, function.ErrNeedsRuby) {
		in.unwinding = nil
		panic(abort{err})
	}
	if name == "fail" {
		x.class = "Puppet::ParseError"
	}
	in.throw(x)
	return nil
}

// blockForPuppet hands a Ruby block to a Puppet function.
type blockForPuppet struct {
	in    *interp
	block *proc
}

// Call implements [function.Block]. Nothing unwinds through the function: the render ends instead.
func (b blockForPuppet) Call(args ...value.Value) (value.Value, error) {
	in := b.in
	result, thrown := in.catch(func(any) bool { return true }, func() object {
		return in.run(b.block, mapped(args, func(arg value.Value) object { return in.fromPuppet(arg, nil) })...)
	})
	if x, raised := thrown.(*exception); raised {
		return nil, x.located()
	} else if thrown != nil {
		in.refuse("leaving a block that a Puppet function runs")
	}
	return in.toPuppet(result, false), nil
}

// Arity implements [function.Block].
func (b blockForPuppet) Arity() (least, most int) {
	if b.block.code == nil {
		return 1, 1
	}
	return b.block.code.Required, len(b.block.code.Positional)
}

// readsOneVariable recognises scope.to_hash[name] and its like, which templates
// do in loops, and for which copying every variable would be a waste.
func (in *interp) readsOneVariable(node *parse.Call) bool {
	toHash, ok := node.Receiver.(*parse.Call)
	if !ok || toHash.Name != "to_hash" || len(toHash.Args) > 0 || len(node.Args) != 1 || node.Block != nil || node.BlockArg != nil {
		return false
	}
	owner, ok := toHash.Receiver.(*parse.Call)
	return ok && owner.Bare && owner.Name == "scope" && slices.Contains([]string{"[]", "has_key?", "key?", "include?"}, node.Name) &&
		in.methods["scope"] == nil && !is[*parse.Splat](node.Args[0])
}

// oneVariable gives the result of a call that readsOneVariable.
func (in *interp) oneVariable(node *parse.Call, e *env) object {
	var v value.Value = value.Undef{}
	name, isText := in.eval(node.Args[0], e).(*str)
	if isText && !strings.Contains(name.text, "::") {
		v, _ = in.scope.Variable(name.text)
	}
	in.at = node.Offset()
	in.spend(3 * stepsPerCall)
	switch {
	case node.Name != "[]":
		return !value.IsUndef(v)
	case value.IsUndef(v):
		return nil
	}
	return in.fromVariable(name.text, v)
}
