package ruby

import (
	"math"
	"slices"
	"strings"
)

func (in *interp) newSpan(from, to object, exclusive bool) span {
	if _, ordered := in.compare(from, to, 0); !ordered && from != nil && to != nil {
		in.raise("ArgumentError", "no range runs from %s to %s", describe(from), describe(to))
	}
	if is[span](from) || is[span](to) {
		in.refuse("a range of ranges")
	}
	return span{from, to, exclusive}
}

func (r span) dots() string {
	if r.exclusive {
		return "..."
	}
	return ".."
}

func (in *interp) covers(r span, v object) bool {
	if order, ok := in.compare(r.from, v, 0); r.from != nil && (!ok || order > 0) {
		return false
	}
	order, ok := in.compare(v, r.to, 0)
	return r.to == nil || ok && (order < 0 || order == 0 && !r.exclusive)
}

// walkSpan visits the elements for as long as visit wants more.
func (in *interp) walkSpan(r span, visit func(object) bool) {
	switch from := r.from.(type) {
	case *str:
		in.walkStrings(from.text, need[*str](in, r.to).text, r.exclusive, visit)
	case float64, nil, *instant:
		in.raise("TypeError", "a range that starts at %s cannot be iterated", describe(from))
	case symbol:
		in.refuse("iterating over a range of symbols")
	default:
		for v := r.from; in.covers(r, v) && visit(v); {
			if !r.exclusive && in.equal(v, r.to) {
				break
			}
			v = in.send(v, "succ", nil, nil)
		}
	}
}

func (in *interp) walkStrings(from, to string, exclusive bool, visit func(object) bool) {
	numeric := func(text string) bool {
		return text != "" && strings.Trim(text, "0123456789") == "" && (text[0] != '0' || text == "0")
	}
	next, backwards := in.successor, from > to
	switch {
	case len(from) == 1 && len(to) == 1:
		next = func(text string) string { return string([]byte{text[0] + 1}) }
	case numeric(from) && numeric(to):
		backwards = len(from) > len(to) || len(from) == len(to) && backwards
	case from == "" || len(from) > len(to):
		in.refuse("iterating over this range of strings")
	}
	for text := from; !backwards && len(text) <= len(to); text = next(text) {
		if text == to && exclusive || !visit(in.str(text)) || text == to {
			break
		}
	}
}

func (in *interp) spanItems(r span, most int) (items []object) {
	if from, ok := r.from.(int); ok && most < 0 && (r.to == nil || is[int](r.to)) {
		to, bounded := r.to.(int)
		if !bounded {
			in.refuse("listing an endless range")
		}
		in.checkLength(max(to, from) - from)
	}
	in.walkSpan(r, func(v object) bool {
		if len(items) != most {
			items = in.concat(items, []object{v})
		}
		return len(items) != most
	})
	return items
}

func (c *call) spanMethod(r span) object {
	switch c.name {
	case "begin":
		return r.from
	case "end":
		return r.to
	case "exclude_end?":
		return r.exclusive
	case "first", "take":
		if !c.has(0) && c.name == "first" {
			return r.from
		}
		return c.array(c.spanItems(r, c.count(0))...)
	case "last":
		if !c.has(0) {
			return r.to
		}
		return c.as(c.array(c.spanItems(r, -1)...), c.name)
	case "cover?", "include?", "member?":
		if is[span](c.arg(0)) {
			return missing
		}
		if c.name == "cover?" || isNumber(r.from) || isNumber(r.to) || is[*instant](r.from) {
			return c.covers(r, c.arg(0))
		}
	case "size":
		if !isNumber(r.from) {
			return nil
		}
		if !is[int](r.from) || !is[int](r.to) {
			return missing
		}
		size := c.arithmetic("-", r.to, r.from)
		if !r.exclusive {
			size = c.arithmetic("+", size, 1)
		}
		return slices.MaxFunc([]object{size, 0}, c.order)
	case "min", "max", "minmax":
		if is[float64](r.from) || is[float64](r.to) || !isNumber(r.from) && !is[*str](r.from) {
			return missing
		}
	case "each", "step", "%":
		if !c.hasBlock() {
			return c.enumerator()
		}
		c.stepThrough(r)
		return r
	}
	return c.enumerableMethod(func() []object { return c.spanItems(r, -1) })
}

func (c *call) stepThrough(r span) {
	var step object = 1
	if c.name != "each" && c.has(0) {
		step = c.arg(0)
	}
	if c.order(step, 0) <= 0 {
		c.refuse("a range with a step that is not positive")
	}
	if c.name != "each" && isNumber(r.from) {
		c.countFrom(r.from, r.to, step, r.exclusive)
		return
	}
	i, every := 0, need[int](c.interp, step)
	c.walkSpan(r, func(v object) bool {
		if i++; (i-1)%every == 0 {
			c.yield(v)
		}
		return true
	})
}

// countFrom yields numbers up or down to a limit, which may be nil.
func (c *call) countFrom(from, to, step object, exclusive bool) {
	direction := c.order(step, 0)
	if direction == 0 {
		c.raise("ArgumentError", "a step cannot be 0")
	}
	if to != nil && (is[float64](from) || is[float64](step) || is[float64](to) && c.name != "upto" && c.name != "downto") {
		if exclusive {
			c.refuse("stepping through an exclusive range of floats")
		}
		first, last, unit := c.toFloat(from), c.toFloat(to), c.toFloat(step)
		slack := min((math.Abs(first)+math.Abs(last)+math.Abs(last-first))/math.Abs(unit)*0x1p-52, 0.5)
		for i := 0.0; i <= math.Floor((last-first)/unit+slack); i++ {
			v := float64(i*unit) + first
			if (v-last)*unit > 0 {
				v = last
			}
			c.yield(v)
		}
		return
	}
	for v := from; to == nil || c.order(v, to)*direction < 0 || !exclusive && c.equal(v, to); v = c.arithmetic("+", v, step) {
		c.yield(v)
	}
}
