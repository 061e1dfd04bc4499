package numbers

import (
	"math"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// numericMethods are the methods that Integer or Float inherit.
func numericMethods() vm.Methods {
	return vm.Methods{
		"+@ dup real": vm.Func(0, 0, itself),
		"clone": vm.Func(0, 1, func(c vm.Call) vm.Value {
			if len(c.Args) > 0 {
				c.Refuse("the options of Numeric#clone")
			}
			return c.Self
		}),
		"integer?":      always(false),
		"finite? real?": always(true),
		"infinite?":     always(nil),
		"positive?":     vm.Func(0, 0, func(c vm.Call) vm.Value { return vm.Truthy(c.Send(c.Self, ">", 0)) }),
		"negative?":     vm.Func(0, 0, func(c vm.Call) vm.Value { return vm.Truthy(c.Send(c.Self, "<", 0)) }),
		"div":           vm.Func(1, 1, floorDivide),
		"step":          vm.Func(0, 3, step),
		"nonzero?": vm.Func(0, 0, func(c vm.Call) vm.Value {
			if vm.Truthy(c.Send(c.Self, "zero?")) {
				return nil
			}
			return c.Self
		}),
		"eql?": vm.Func(1, 1, func(c vm.Call) vm.Value {
			return c.ClassOf(c.Self) == c.ClassOf(c.Args[0]) && c.Equal(c.Self, c.Args[0])
		}),
	}
}

func step(c vm.Call) vm.Value {
	options := c.Options("by", "to")
	c.CheckArity(len(c.Args), 0, 2)
	limit, hasLimit := options["to"]
	stride, hasStride := options["by"]
	if hasLimit && len(c.Args) > 0 || hasStride && len(c.Args) > 1 {
		c.Refuse("an argument of step that is given twice")
	}
	if !hasLimit {
		limit = c.Arg(0)
	}
	if len(c.Args) > 1 {
		stride = c.Args[1]
	} else if !hasStride {
		stride = 1
	}
	if !isNumber(c.Self) || !isNumber(stride) || limit != nil && !isNumber(limit) {
		c.Refuse("stepping with anything but integers and floats")
	}
	if asFloat(stride) == 0 {
		c.Raise("ArgumentError", "step can't be 0")
	}
	if c.Block == nil {
		return c.Send(&vm.Range{From: c.Self, To: limit}, "step", stride)
	}
	endless := math.Copysign(math.Inf(1), asFloat(stride))
	_, startIsSmall := c.Self.(int)
	_, strideIsSmall := stride.(int)
	// Small integers stay integers on their way to infinity.
	if limit == endless && startIsSmall && strideIsSmall && math.Abs(asFloat(c.Self)) < 1<<62 {
		limit = nil
	}
	inFloats := isFloat(c.Self) || isFloat(limit) || isFloat(stride)
	if limit == nil {
		limit = endless
	}
	if !inFloats {
		return count(c, c.Self, limit, stride)
	}
	stepInFloats(c, asFloat(c.Self), asFloat(limit), asFloat(stride))
	return c.Self
}

// stepInFloats counts the steps beforehand, so that errors of rounding neither add up nor lose the last one.
func stepInFloats(c vm.Call, first, limit, stride float64) {
	if !isFinite(first) || !isFinite(stride) || math.IsNaN(limit) {
		c.Refuse("stepping with floats that are not finite")
	}
	steps := (limit - first) / stride
	magnitude := math.Abs(first) + math.Abs(limit) + math.Abs(limit-first)
	slack := min(magnitude/math.Abs(stride)*epsilon, 0.5)
	if steps < 0 {
		return
	}
	for i := 0.0; i <= steps+slack; i++ {
		// The conversion keeps the compiler from fusing the two operations, which would round differently.
		x := float64(i*stride) + first
		if stride > 0 && x > limit || stride < 0 && x < limit {
			x = limit
		}
		c.Yield(c.Block, x)
	}
}
