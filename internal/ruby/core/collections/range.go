package collections

import (
	"math"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func rangeDefinition() vm.Definition {
	return vm.Definition{
		Name: "Range",
		Methods: merged(rangeWalks(), vm.Methods{
			"initialize":   vm.Method(2, 3, initializeRange),
			"begin":        vm.Method(0, 0, func(_ vm.Call, r *vm.Range) vm.Value { return r.From }),
			"end":          vm.Method(0, 0, func(_ vm.Call, r *vm.Range) vm.Value { return r.To }),
			"exclude_end?": vm.Method(0, 0, func(_ vm.Call, r *vm.Range) vm.Value { return r.Exclusive }),
			"==":           comparingRanges((*vm.Machine).Equal),
			"eql?":         comparingRanges((*vm.Machine).Eql),
			"hash":         vm.Func(0, 0, hashCode),
			"to_s":         vm.Method(0, 0, rangeText),
			"inspect":      vm.Method(0, 0, inspectRange),
			"===":          vm.Method(1, 1, func(c vm.Call, r *vm.Range) vm.Value { return covers(c, r, c.Args[0]) }),
			"cover?": vm.Method(1, 1, func(c vm.Call, r *vm.Range) vm.Value {
				if inner, ok := c.Args[0].(*vm.Range); ok {
					return coversRange(c, r, inner)
				}
				return covers(c, r, c.Args[0])
			}),
			"include? member?": vm.Method(1, 1, rangeIncludes),
			"size":             vm.Method(0, 0, rangeSize),
			"count":            vm.Method(0, 1, rangeCount),
			"min":              vm.Method(0, 1, rangeMin),
			"max":              vm.Method(0, 1, rangeMax),
			"minmax": vm.Func(0, 0, func(c vm.Call) vm.Value {
				if c.Block != nil {
					return minMax(c, byEach(c))
				}
				return vm.NewArray(c.Send(c.Self, "min"), c.Send(c.Self, "max"))
			}),
		}),
	}
}

func initializeRange(c vm.Call, r *vm.Range) vm.Value {
	c.Modify(r)
	if r.From != nil || r.To != nil {
		c.Refuse("initializing a range twice")
	}
	checked := c.NewRange(c.Args[0], c.Args[1], vm.Truthy(c.Arg(2)))
	r.From = checked.From
	r.To = checked.To
	r.Exclusive = checked.Exclusive
	r.Frozen = c.ClassOf(r) == c.Class("Range")
	return nil
}

func comparingRanges(same equality) vm.Builtin {
	return vm.Method(1, 1, func(c vm.Call, r *vm.Range) vm.Value {
		other, ok := c.Args[0].(*vm.Range)
		return ok && same(c.Machine, r.From, other.From) && same(c.Machine, r.To, other.To) && r.Exclusive == other.Exclusive
	})
}

func dots(r *vm.Range) string {
	if r.Exclusive {
		return "..."
	}
	return ".."
}

func rangeText(c vm.Call, r *vm.Range) vm.Value {
	w := newWriter(c, "")
	w.write(textOf(c, r.From))
	w.text.Append(dots(r))
	w.write(textOf(c, r.To))
	return w.text
}

func inspectRange(c vm.Call, r *vm.Range) vm.Value {
	w := newWriter(c, "")
	visited := c.Visit("inspect", r, nil, func() {
		if r.From != nil || r.To == nil {
			w.inspect("", r.From)
		}
		w.text.Append(dots(r))
		if r.To != nil || r.From == nil {
			w.inspect("", r.To)
		}
	})
	if !visited {
		return vm.NewString("(... " + dots(r) + " ...)")
	}
	return w.text
}

// unordered is the result of looseOrder for two values that have no order. It counts as greater.
const unordered = 2

// looseOrder compares two values, and never raises because they have no order.
func looseOrder(c vm.Call, a, b vm.Value) int {
	order := c.Send(a, "<=>", b)
	if order == nil {
		return unordered
	}
	return c.Order(order, a, b)
}

// isBeforeEnd reports whether a value has not passed the end of a range.
func isBeforeEnd(c vm.Call, r *vm.Range, v vm.Value) bool {
	if r.To == nil {
		return true
	}
	order := looseOrder(c, v, r.To)
	return order < 0 || order == 0 && !r.Exclusive
}

func covers(c vm.Call, r *vm.Range, v vm.Value) bool {
	return (r.From == nil || looseOrder(c, r.From, v) <= 0) && isBeforeEnd(c, r, v)
}

// coversRange is cover? for an argument that is a range.
func coversRange(c vm.Call, outer, inner *vm.Range) bool {
	endsLater := outer.To != nil && inner.To == nil
	startsEarlier := outer.From != nil && inner.From == nil
	if endsLater || startsEarlier {
		return false
	}
	if inner.From != nil && (!isBeforeEnd(c, inner, inner.From) || !covers(c, outer, inner.From)) {
		return false
	}
	order := looseOrder(c, outer.To, inner.To)
	if order == unordered && outer.To != nil {
		return false
	}
	switch {
	case outer.Exclusive == inner.Exclusive:
		return order >= 0
	case outer.Exclusive:
		return order > 0
	case order >= 0:
		return true
	}
	// The end of the inner range lies outside, but it is excluded, so that its last value decides.
	var last vm.Value
	c.Rescue("TypeError", func() { last = c.Send(inner, "max") })
	return last != nil && looseOrder(c, outer.To, last) >= 0
}

// isLinear reports whether a range's end is a number or a Time. Membership in such a range is tested by comparing with the
// ends, and not by iterating with succ.
func isLinear(c vm.Call, end vm.Value) bool {
	if _, isObject := end.(*vm.Object); !isObject {
		return isNumber(end)
	}
	for _, ancestor := range c.Ancestors(c.ClassOf(end)) {
		if ancestor.Name() == "Time" || ancestor.Name() == "Numeric" {
			return true
		}
	}
	return c.RespondsTo(end, "to_int")
}

func rangeIncludes(c vm.Call, r *vm.Range) vm.Value {
	if isLinear(c, r.From) || isLinear(c, r.To) {
		return covers(c, r, c.Args[0])
	}
	if r.From == nil || r.To == nil {
		c.Refuse("%s on an open range of anything but numbers", c.Name)
	}
	from, fromText := r.From.(*vm.String)
	to, toText := r.To.(*vm.String)
	if !fromText || !toText {
		return includes(c, byEach(c))
	}
	sought := c.TryString(c.Args[0])
	if sought == nil {
		return false
	}
	if len(from.Text()) == 1 && len(to.Text()) == 1 && vm.IsASCII(from.Text()+to.Text()) {
		// Ruby finds the end of a range of characters even if the range runs backwards.
		return len(sought.Text()) == 1 && covers(c, r, sought) || !r.Exclusive && sought.Text() == to.Text()
	}
	c.Args = []vm.Value{sought}
	return includes(c, rangeValues(c))
}

func rangeSize(c vm.Call, r *vm.Range) vm.Value {
	switch {
	case r.From == nil && !isNumber(r.To):
		return c.Refuse("the size of a range without a beginning")
	case r.From == nil || isNumber(r.From) && r.To == nil:
		return math.Inf(1)
	case !isNumber(r.From):
		return nil
	}
	return stepCount(c, r, 1)
}

func rangeCount(c vm.Call, r *vm.Range) vm.Value {
	switch {
	case len(c.Args) > 0 || c.Block != nil:
	case r.From == nil || r.To == nil:
		return math.Inf(1)
	case isInteger(r.From) && isInteger(r.To):
		return stepCount(c, r, 1)
	}
	return count(c, byEach(c))
}

func rangeMin(c vm.Call, r *vm.Range) vm.Value {
	switch {
	case r.From == nil:
		c.Raise("RangeError", "cannot get the minimum of beginless range")
	case c.Block != nil && r.To == nil:
		c.Raise("RangeError", "cannot get the minimum of endless range with custom comparison method")
	case c.Block != nil:
		return extreme(c, byEach(c), lowest)
	case len(c.Args) > 0:
		return rangeFirst(c, r)
	}
	return orNil(r.From, isBeforeEnd(c, r, r.From))
}

func rangeMax(c vm.Call, r *vm.Range) vm.Value {
	if r.To == nil {
		c.Raise("RangeError", "cannot get the maximum of endless range")
	}
	if c.Block != nil || len(c.Args) > 0 || r.Exclusive && !isNumber(r.To) {
		if r.From == nil {
			c.Raise("RangeError", "cannot get the maximum of beginless range with custom comparison method")
		}
		return extreme(c, byEach(c), highest)
	}
	order := -1
	if r.From != nil {
		order = c.Compare(r.From, r.To)
	}
	switch {
	case order > 0 || !r.Exclusive:
		return orNil(r.To, order <= 0)
	case !isInteger(r.To):
		c.Raise("TypeError", "cannot exclude non Integer end value")
	case order == 0:
		return nil
	case !isInteger(r.From):
		c.Raise("TypeError", "cannot exclude end value with non Integer begin value")
	}
	return c.Send(r.To, "-", 1)
}
