package ruby

import (
	"strings"

	"github.com/bunraku-project/bunraku/internal/rubyregexp"
	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/internal/rubyyaml"
)

// objectMethod holds the methods that every object has, and Comparable's.
func (c *call) objectMethod() object {
	switch c.name {
	case "==":
		return c.equal(c.self, c.arg(0))
	case "!=":
		return !c.equal(c.self, c.arg(0))
	case "!":
		return !truthy(c.self)
	case "===":
		return c.matches(c.self, c.arg(0))
	case "=~":
		c.arg(0)
		return nil
	case "eql?":
		return c.identity(c.self, 0) == c.identity(c.arg(0), 0)
	case "equal?":
		if stateOf(c.self) != nil && stateOf(c.self).origin != nil {
			return missing
		}
		return !is[opaque](c.self) && c.self == c.arg(0)
	case "nil?":
		return c.self == nil
	case "to_s":
		return c.str(c.toS(c.self))
	case "inspect":
		return c.str(c.inspect(c.self))
	case "class":
		if x, raised := c.self.(*exception); !hasRecord(c.self) || raised && x.cause != nil {
			return missing
		}
		return classOf(c.self)
	case "is_a?", "kind_of?":
		return c.matches(need[class](c.interp, c.arg(0)), c.self)
	case "instance_of?":
		return classOf(c.self) == need[class](c.interp, c.arg(0))
	case "respond_to?":
		if is[wrapper](c.self) && recorded("Kernel", c.word(0)) && c.word(0) != "scope" {
			return missing
		}
		return c.respondsTo(c.self, c.word(0))
	case "dup", "clone":
		duplicate := c.duplicate(c.self)
		if s := stateOf(duplicate); s != nil && c.name == "clone" {
			s.frozen = stateOf(c.self).frozen
		}
		return duplicate
	case "freeze":
		if s := stateOf(c.self); s != nil {
			s.frozen = true
		}
		return c.self
	case "frozen?":
		if s := stateOf(c.self); s != nil && (s.frozen || s.origin == nil) {
			return s.frozen
		} else if c.self == nil || is[bool](c.self) || is[symbol](c.self) || isNumber(c.self) {
			return true
		}
	case "itself":
		return c.self
	case "tap":
		c.yield(c.self)
		return c.self
	case "then", "yield_self":
		return c.yield(c.self)
	case "send", "public_send", "__send__":
		return c.send(c.self, c.word(0), c.rest(1), c.optionalBlock())
	case "method":
		in, self, name := c.interp, c.self, c.word(0)
		return native(func(args ...object) object { return in.send(self, name, args, nil) })
	case "to_json", "to_pson":
		return c.generateJSON(c.self, rubytext.JSONLayout{})
	case "to_yaml":
		return c.toYAML(c.self)
	case "to_enum", "enum_for":
		if !c.has(0) {
			return &enumerator{self: c.self, name: "each"}
		}
		return &enumerator{self: c.self, name: c.word(0), args: c.rest(1)}
	}
	return c.comparableMethod()
}

func (c *call) comparableMethod() object {
	if !inherits(classOf(c.self), "Comparable") && c.name != "<=>" {
		return missing
	}
	switch c.name {
	case "<=>":
		if order, ok := c.compare(c.self, c.arg(0), 0); ok {
			return order
		}
		return nil
	case "<", "<=", ">", ">=":
		if isNaN(c.self) || isNaN(c.arg(0)) {
			return false
		}
		order := c.order(c.self, c.arg(0))
		return order == 0 && len(c.name) == 2 || order < 0 && c.name[0] == '<' || order > 0 && c.name[0] == '>'
	case "between?":
		low, high := c.arg(0), c.arg(1)
		return c.order(c.self, low) >= 0 && c.order(c.self, high) <= 0
	case "clamp":
		bounds, ok := c.arg(0).(span)
		if !ok {
			bounds = span{from: c.arg(0), to: c.arg(1)}
		}
		switch {
		case bounds.exclusive || bounds.from != nil && bounds.to != nil && c.order(bounds.from, bounds.to) > 0:
			return c.raise("ArgumentError", "these are not bounds to clamp to")
		case bounds.from != nil && c.order(c.self, bounds.from) < 0:
			return bounds.from
		case bounds.to != nil && c.order(c.self, bounds.to) > 0:
			return bounds.to
		}
		return c.self
	}
	return missing
}

// logicalMethod holds the methods of nil, true and false.
func (c *call) logicalMethod() object {
	switch c.name {
	case "&":
		return truthy(c.arg(0)) && truthy(c.self)
	case "|":
		return truthy(c.arg(0)) || truthy(c.self)
	case "^":
		return truthy(c.arg(0)) != truthy(c.self)
	}
	if c.self != nil {
		return missing
	}
	switch c.name {
	case "to_a":
		return c.array()
	case "to_h":
		return &hash{}
	case "to_i":
		return 0
	case "to_f":
		return 0.0
	}
	return missing
}

func (c *call) symbolMethod(s symbol) object {
	switch c.name {
	case "to_sym":
		return s
	case "to_proc":
		return c.toProc(s)
	case "name", "id2name":
		return c.str(string(s))
	case "upcase", "downcase", "capitalize", "swapcase", "succ", "next":
		return symbol(c.toS(c.as(c.str(string(s)), c.name)))
	case "length", "size", "empty?", "[]", "slice", "start_with?", "end_with?", "=~", "match", "match?":
		return c.as(c.str(string(s)), c.name)
	}
	return missing
}

// matches is ===.
func (in *interp) matches(pattern, v object) bool {
	switch pattern := pattern.(type) {
	case class:
		if x, ok := v.(*exception); ok && x.cause != nil && pattern != "Exception" && pattern != "StandardError" && x.class == "StandardError" {
			in.refuse("telling the Ruby class of a function's error (%v)", x.cause)
		}
		return inherits(classOf(v), pattern)
	case *rubyregexp.Regexp:
		return (is[*str](v) || is[symbol](v)) && in.search(pattern, in.toS(v), 0) != nil
	case span:
		return in.covers(pattern, v)
	case *proc:
		return truthy(in.run(pattern, v))
	case set, address:
		return truthy(in.send(pattern, "include?", []object{v}, nil))
	}
	return in.equal(pattern, v)
}

// toArray is Array(), and what a splat does.
func (in *interp) toArray(v object) *array {
	switch v := v.(type) {
	case *array:
		return v
	case nil, *hash, span, *enumerator, set, *rubyregexp.Match, *instant:
		return need[*array](in, in.send(v, "to_a", nil, nil))
	}
	return in.array(v)
}

func (c *call) toYAML(v object) object {
	var options rubyyaml.DumpOptions
	for name, setting := range map[symbol]*int{"indentation": &options.Indentation, "line_width": &options.LineWidth} {
		if len(c.args) > c.argsRead {
			if given := c.option(name); given != nil {
				*setting = c.toInt(given)
			}
		}
	}
	text, err := options.Dump(c.toPuppet(v, true))
	if err != nil {
		c.refuse("this value as YAML: %v", err)
	}
	return c.str(text)
}

// kernelMethod holds what is called with no receiver.
func (c *call) kernelMethod() object {
	if method := c.methods[c.name]; method != nil {
		return c.invoke(method, c.rest(0), c.keywords, c.optionalBlock())
	}
	switch c.name {
	case "Array":
		return c.toArray(c.arg(0))
	case "String":
		return c.str(c.toS(c.arg(0)))
	case "Hash":
		if a, ok := c.arg(0).(*array); c.arg(0) == nil || ok && len(a.items) == 0 {
			return &hash{}
		}
		return need[*hash](c.interp, c.arg(0))
	case "Integer", "Float":
		if c.option("exception") != false {
			return c.strictNumber()
		}
		result, _ := c.catch(is[*exception], c.strictNumber)
		return result
	case "format", "sprintf":
		return c.format(c.text(0), c.rest(1))
	case "raise", "fail":
		c.throw(c.raised())
	case "require":
		if !strings.Contains(libraries, " "+c.text(0)+" ") {
			c.refuse("the library '%s'", c.text(0))
		}
		return false
	case "lambda", "proc":
		if c.hasBlock() {
			p := *c.given
			p.strict = p.strict || c.name == "lambda"
			return &p
		}
	case "block_given?":
		return c.frame.block != nil
	case "loop":
		_, _ = c.catch(func(thrown any) bool { return classOf(thrown) == "StopIteration" }, func() object {
			for {
				c.yield()
			}
		})
		return nil
	case "puts", "print", "warn":
		// Under Puppet this goes to the server's own output, and not into the text.
		c.log("debug", c.join(c.rest(0), "\n"))
		return nil
	}
	return c.wrapperMethod()
}

// raised is the exception that the arguments of raise describe.
func (c *call) raised() *exception {
	x := &exception{class: "RuntimeError", message: "the template raised an error", pos: c.position()}
	switch first := c.optional(0).(type) {
	case nil:
		if current, ok := c.handling.(*exception); ok {
			return current
		}
	case *exception:
		if x = first; c.has(1) {
			x = &exception{class: x.class, message: c.toS(c.arg(1)), pos: c.position(), own: true}
		}
	case class:
		return need[*exception](c.interp, c.send(first, "new", c.rest(1), nil))
	default:
		x.message, x.own = c.text(0), true
	}
	return x
}
