package ruby

import (
	_ "embed"
	"math/big"
	"strings"

	"github.com/bunraku-project/bunraku/internal/rubyregexp"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/erb/internal/parse"
)

// call is one call of a method. It stays on the stack as long as no proc captures it.
type call struct {
	*interp
	self object
	name string
	args []object
	// keywords says that the last argument was written without braces.
	keywords bool
	given    *proc
	// argsRead and blockRead are what the method has looked at.
	argsRead  int
	blockRead bool
}

// missing is what a class's methods return for a name that they lack.
const missing = absence(0)

type absence int

func endsInKeywords(args []parse.Node) bool {
	if len(args) == 0 {
		return false
	}
	last, ok := args[len(args)-1].(*parse.Hash)
	return ok && last.Keywords
}

func (in *interp) evalCall(node *parse.Call, e *env) object {
	if in.readsOneVariable(node) {
		return in.oneVariable(node, e)
	}
	c := &call{interp: in, self: wrapper{}, name: node.Name, keywords: endsInKeywords(node.Args)}
	if node.Receiver != nil {
		if c.self = in.eval(node.Receiver, e); c.self == nil && node.Safe {
			return nil
		}
	}
	c.args = in.list(node.Args, e)
	if c.keywords && len(c.args[len(c.args)-1].(*hash).entries) == 0 {
		c.args, c.keywords = c.args[:len(c.args)-1], false
	}
	c.given = in.toProc(in.eval(node.BlockArg, e))
	in.at = node.Offset()
	if node.Bare && !in.respondsTo(wrapper{}, node.Name) && node.Name != "__FILE__" {
		in.unknownName(node.Name)
	}
	if node.Block != nil {
		if c.given = (&proc{code: node.Block, outer: e, frame: in.frame}); node.Block.Jumps {
			c.given.breakTo = &label{}
			return in.landing(c.given.breakTo, c.dispatch)
		}
	}
	return c.dispatch()
}

func (in *interp) unknownName(name string) {
	hint := ""
	if _, found := in.scope.Variable(name); found {
		hint = "; Puppet's $" + name + " is @" + name + " in a template"
	}
	in.raise("NameError", "there is no local variable or method '%s'%s", name, hint)
}

func (in *interp) send(self object, name string, args []object, block *proc) object {
	// Methods such as send and &:name call each other with no expression between.
	if in.depth++; in.depth > maxDepth {
		in.eval(&parse.Self{}, nil)
	}
	result := (&call{interp: in, self: self, name: name, args: args, given: block}).dispatch()
	in.depth--
	return result
}

func (c *call) dispatch() object {
	c.spend(stepsPerCall)
	result := c.ownMethod()
	if result == missing {
		result = c.objectMethod()
	}
	switch {
	case result == missing && (is[class](c.self) || !hasRecord(c.self) || c.respondsTo(c.self, c.name)):
		c.refuse("%s", c.title())
	case result == missing:
		c.raise("NoMethodError", "%s has no method '%s'", describe(c.self), c.name)
	case c.argsRead < len(c.args):
		c.refuse("%s with %d argument(s)", c.title(), len(c.args))
	case c.given != nil && !c.blockRead:
		c.refuse("%s with a block", c.title())
	}
	return result
}

func (c *call) ownMethod() object {
	switch self := c.self.(type) {
	case *str:
		return c.stringMethod(self)
	case *array:
		return c.arrayMethod(self)
	case *hash:
		return c.hashMethod(self)
	case nil, bool:
		return c.logicalMethod()
	case int, *big.Int, float64:
		return c.numberMethod()
	case symbol:
		return c.symbolMethod(self)
	case span:
		return c.spanMethod(self)
	case *rubyregexp.Regexp:
		return c.regexpMethod(self)
	case *rubyregexp.Match:
		return c.matchMethod(self)
	case *proc:
		return c.procMethod(self)
	case *enumerator:
		return c.enumeratorMethod(self)
	case set:
		return c.setMethod(self)
	case *instant:
		return c.timeMethod(self)
	case address:
		return c.addressMethod(self)
	case *exception:
		return c.exceptionMethod(self)
	case class:
		return c.classMethod(self)
	case wrapper:
		return c.kernelMethod()
	case scopeObject:
		return c.scopeMethod()
	case part:
		return c.partMethod(self)
	case opaque:
		return c.opaqueMethod(self)
	}
	return missing
}

func (c *call) title() string {
	switch self := c.self.(type) {
	case class:
		return string(self) + "." + c.name
	case wrapper:
		return "the method " + c.name
	case scopeObject:
		return "scope." + c.name
	}
	return string(classOf(c.self)) + "#" + c.name
}

// describe names the kind of a value, and never the value, which may be a secret.
func describe(v object) string {
	name := string(classOf(v))
	switch {
	case v == nil:
		return "nil"
	case is[wrapper](v):
		return "a template"
	case strings.ContainsAny(name[:1], "AEIO"):
		return "an " + name
	}
	return "a " + name
}

// realMethods tells a method that the engine lacks from one that Ruby lacks too.
//
//go:embed methods.txt
var realMethods string

func recorded(section, name string) bool {
	_, names, _ := strings.Cut(realMethods, "["+section+"]\n")
	// A list is sorted, so none of its lines but the first starts with "[" and a capital.
	for line := range strings.Lines(names) {
		if len(line) > 2 && line[0] == '[' && line[1] >= 'A' && line[1] <= 'Z' {
			break
		}
		if !strings.Contains(line, name) {
			continue
		}
		for known := range strings.FieldsSeq(line) {
			if known == name {
				return true
			}
		}
	}
	return false
}

func hasRecord(v object) bool {
	return !is[class](v) && !is[scopeObject](v) && !is[part](v) && (!is[opaque](v) || classOf(v) == sensitiveClass)
}

// respondsTo answers for real Ruby, whether or not the engine has the method.
func (in *interp) respondsTo(v object, name string) bool {
	section := string(classOf(v))
	switch {
	case is[wrapper](v) && (name == "scope" || in.methods[name] != nil):
		return true
	case is[wrapper](v):
		section = "Kernel"
	case is[*exception](v):
		section = "Exception"
	case section == sensitiveClass:
		section = "Sensitive"
	case is[scopeObject](v) && (name == "call_function" || name == "lookupvar"):
		return true
	case !hasRecord(v) && !recorded("Object", name):
		in.refuse("asking whether %s has the method '%s'", describe(v), name)
	}
	return recorded(section, name) || recorded("Object", name) || inherits(classOf(v), "Enumerable") && recorded("Enumerable", name)
}

func (c *call) has(i int) bool { return i < len(c.args) }

func (c *call) arg(i int) object {
	if !c.has(i) {
		c.raise("ArgumentError", "%s needs at least %d argument(s)", c.title(), i+1)
	}
	return c.optional(i)
}

// optional returns an argument, or nil.
func (c *call) optional(i int) object {
	c.argsRead = max(c.argsRead, i+1)
	return itemAt(c.args, i)
}

func (c *call) rest(from int) []object {
	c.argsRead = len(c.args)
	return c.args[min(from, len(c.args)):len(c.args):len(c.args)]
}

// need converts as Ruby does implicitly, which for these classes is not at all.
func need[T any](in *interp, v object) T {
	typed, ok := v.(T)
	if !ok {
		in.raise("TypeError", "%s is needed here, not %s", describe(typed), describe(v))
	}
	return typed
}

// text reads an argument that must be a String. Another type may be a form of the method that the engine lacks.
func (c *call) text(i int) string {
	if v := c.arg(i); is[*rubyregexp.Regexp](v) || is[*hash](v) && c.keywords || v == nil && i > 0 {
		c.refuse("%s with %s", c.title(), describe(v))
	}
	return need[*str](c.interp, c.arg(i)).text
}

func (c *call) textOr(i int, otherwise string) string {
	if !c.has(i) {
		return otherwise
	}
	return c.text(i)
}

// word reads a String or a Symbol.
func (c *call) word(i int) string {
	if name, ok := c.arg(i).(symbol); ok {
		return string(name)
	}
	return c.text(i)
}

func (c *call) int(i int) int {
	if v := c.arg(i); is[*hash](v) || is[span](v) || is[*enumerator](v) {
		c.refuse("%s with %s", c.title(), describe(v))
	}
	return c.toInt(c.arg(i))
}

func (in *interp) toInt(v object) int {
	if f, ok := v.(float64); ok {
		v = in.truncate(f)
	}
	if is[*big.Int](v) {
		in.raise("RangeError", "this integer is too large")
	}
	return need[int](in, v)
}

func (c *call) intOr(i, otherwise int) int {
	if !c.has(i) {
		return otherwise
	}
	return c.int(i)
}

// count reads an argument that cannot be negative.
func (c *call) count(i int) int {
	if c.int(i) < 0 {
		c.raise("ArgumentError", "%s cannot take a negative number", c.title())
	}
	return c.int(i)
}

func (c *call) items(i int) []object { return need[*array](c.interp, c.arg(i)).items }

// option takes a keyword out of the arguments. Any that is left is refused.
func (c *call) option(name symbol) object {
	options, ok := itemAt(c.args, -1).(*hash)
	if !ok || !c.keywords {
		return nil
	}
	v, _ := c.remove(options, name)
	if len(options.entries) == 0 {
		c.args, c.keywords = c.args[:len(c.args)-1], false
	}
	return v
}

func (c *call) optionalBlock() *proc {
	c.blockRead = true
	return c.given
}

func (c *call) hasBlock() bool { return c.optionalBlock() != nil }

func (c *call) yield(args ...object) object {
	if !c.hasBlock() {
		c.refuse("%s without a block", c.title())
	}
	return c.run(c.given, args...)
}

func (c *call) test(v object) bool { return truthy(c.yield(v)) }

// as makes the same call under another name, or of another object.
func (c *call) as(self object, name string) object {
	other := &call{interp: c.interp, self: self, name: name, args: c.rest(0), keywords: c.keywords, given: c.optionalBlock()}
	return other.dispatch()
}
