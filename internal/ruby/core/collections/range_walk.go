package collections

import (
	"math"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func rangeWalks() vm.Methods {
	return vm.Methods{
		"each":         orSizedEnumerator(sequenceMethod(rangeValues, 0, 0, yieldEach)),
		"step":         vm.Method(0, 1, step),
		"%":            vm.Method(1, 1, step),
		"first":        vm.Method(0, 1, rangeFirst),
		"last":         vm.Method(0, 1, rangeLast),
		"to_a entries": vm.Method(0, 0, func(c vm.Call, r *vm.Range) vm.Value { return rangeToArray(c, r) }),
	}
}

// sequenceDefinition defines the class of the object that step returns for numbers when it has no block.
func sequenceDefinition() vm.Definition {
	return vm.Definition{
		Name: "Enumerator::ArithmeticSequence", Superclass: "Enumerator",
		Methods: vm.Methods{
			"each":  returningSelf(vm.Method(0, 0, eachOfEnumerator)),
			"size":  vm.Method(0, 0, enumeratorSize),
			"first": sequenceMethod(byEach, 0, 1, first),
		},
	}
}

// rangeValues is the source of Range#each.
func rangeValues(c vm.Call) sequence {
	r := c.Self.(*vm.Range)
	switch from := r.From.(type) {
	case int:
		if to, ok := r.To.(int); ok {
			return integersOf(c, from, to, r.Exclusive)
		}
	case *vm.String:
		if r.To != nil {
			return yieldedBy(c, from, "upto", vm.Arguments{Args: []vm.Value{r.To, r.Exclusive}})
		}
		return successorsOf(c, r, vm.NewEncoded(from.Text(), from.Encoding))
	case vm.Symbol:
		names := &vm.Range{From: c.Stringify(from), Exclusive: r.Exclusive}
		if r.To != nil {
			names.To = c.Stringify(r.To)
		}
		c.Self = names
		return mapSequence(rangeValues(c), func(e element) vm.Value { return c.Send(e.value, "to_sym") })
	}
	if !c.RespondsTo(r.From, "succ") {
		c.Raise("TypeError", "can't iterate from %s", className(c, r.From))
	}
	return successorsOf(c, r, r.From)
}

func integersOf(c vm.Call, from, to int, exclusive bool) sequence {
	return func(yield func(element) bool) {
		for i := from; i < to; i++ {
			c.Spend(1)
			if !yield(element{value: i}) {
				return
			}
		}
		if !exclusive && from <= to {
			yield(element{value: to})
		}
	}
}

// successorsOf walks a range by calling succ, from the given value on.
func successorsOf(c vm.Call, r *vm.Range, from vm.Value) sequence {
	return func(yield func(element) bool) {
		for v := from; ; {
			order := -1
			if r.To != nil {
				order = looseOrder(c, v, r.To)
			}
			if order > 0 || order == 0 && r.Exclusive {
				return
			}
			yielded := v
			if text, ok := v.(*vm.String); ok {
				// The block may change the string that it gets.
				yielded = vm.NewEncoded(text.Text(), text.Encoding)
			}
			if !yield(element{value: yielded}) || order == 0 {
				return
			}
			v = c.Send(v, "succ")
		}
	}
}

func rangeToArray(c vm.Call, r *vm.Range) *vm.Array {
	if r.To == nil {
		c.Raise("RangeError", "cannot convert endless range to an array")
	}
	from, fromInteger := r.From.(int)
	to, toInteger := r.To.(int)
	if fromInteger && toInteger && from < to {
		c.CheckLength(to - from)
	}
	return gather(c, byEach(c))
}

func rangeFirst(c vm.Call, r *vm.Range) vm.Value {
	if r.From == nil {
		c.Raise("RangeError", "cannot get the first element of beginless range")
	}
	if len(c.Args) == 0 {
		return r.From
	}
	wanted := toCount(c, c.Args[0], "negative array size (or size too big)")
	// Even when no value is wanted the walk starts, and so raises for a range that cannot be walked.
	values := gather(c, firstOf(byEach(c), max(1, wanted)))
	values.Items = values.Items[:min(wanted, len(values.Items))]
	return values
}

func rangeLast(c vm.Call, r *vm.Range) vm.Value {
	if r.To == nil {
		c.Raise("RangeError", "cannot get the last element of endless range")
	}
	if len(c.Args) == 0 {
		return r.To
	}
	if isInteger(r.From) && isInteger(r.To) && c.IsBuiltinMethod(r, "each") {
		if stepCount(c, r, 1) == 0 {
			return vm.NewArray()
		}
		if c.Equal(r.From, r.To) {
			c.Refuse("the last elements of a range of one integer, which Ruby 3.1.2 loses")
		}
		// Only the end of a long range has to be walked.
		wanted := toCount(c, c.Args[0], "negative array size")
		start := c.Send(r.To, "-", wanted)
		if c.Compare(start, r.From) > 0 {
			r = c.NewRange(start, r.To, r.Exclusive)
			c.Self = r
		}
	}
	return lastItems(c, rangeToArray(c, r))
}

func step(c vm.Call, r *vm.Range) vm.Value {
	var by vm.Value = 1
	if len(c.Args) > 0 {
		by = c.Args[0]
	}
	if !isNumber(by) || isNaN(by) || r.From == nil {
		c.Refuse("this use of Range#%s", c.Name)
	}
	sign := c.Compare(by, 0)
	isNumeric := isNumber(r.From) && (r.To == nil || isNumber(r.To))
	switch {
	case sign == 0:
		c.Raise("ArgumentError", "step can't be 0")
	case c.Block == nil && isNumeric:
		return arithmeticSequence(c, r, by)
	case c.Block == nil:
		return enumeratorOf(c, nil)
	case sign < 0:
		c.Raise("ArgumentError", "step can't be negative")
	case isNumeric:
		return yieldEach(c, stepsOf(c, r, by))
	}
	every, ok := by.(int)
	if !ok || isLinear(c, r.From) {
		c.Refuse("this use of Range#%s", c.Name)
	}
	position := -1
	return yieldEach(c, filterSequence(rangeValues(c), func(element) bool {
		position++
		return position%every == 0
	}))
}

func arithmeticSequence(c vm.Call, r *vm.Range, by vm.Value) vm.Value {
	return vm.NewObject(c.Class("Enumerator::ArithmeticSequence"), &enumerator{
		size:         func() vm.Value { return stepCount(c, r, by) },
		isRepeatable: true,
		generate: func(block *vm.Proc) vm.Value {
			for e := range stepsOf(c, r, by) {
				c.Yield(block, e.value)
			}
			return r
		},
	})
}

func onlyIntegers(r *vm.Range, by vm.Value) bool {
	return isInteger(r.From) && isInteger(by) && (r.To == nil || isInteger(r.To))
}

// stepsOf walks a range of numbers in steps, which may be negative.
func stepsOf(c vm.Call, r *vm.Range, by vm.Value) sequence {
	if !onlyIntegers(r, by) {
		return floatStepsOf(c, r, by).all(c)
	}
	sign := c.Compare(by, 0)
	return func(yield func(element) bool) {
		for v := r.From; ; v = c.Send(v, "+", by) {
			order := -1
			if r.To != nil {
				order = sign * c.Compare(v, r.To)
			}
			isPastEnd := order > 0 || order == 0 && r.Exclusive
			if isPastEnd || !yield(element{value: v}) {
				return
			}
		}
	}
}

// stepCount returns how many values stepsOf gives.
func stepCount(c vm.Call, r *vm.Range, by vm.Value) vm.Value {
	if r.To == nil {
		return math.Inf(1)
	}
	if !onlyIntegers(r, by) {
		steps := floatStepsOf(c, r, by).count()
		if math.IsInf(steps, 1) {
			return steps
		}
		return c.Send(steps, "to_i")
	}
	distance := c.Send(r.To, "-", r.From)
	if r.Exclusive {
		distance = c.Send(distance, "-", c.Compare(by, 0))
	}
	quotient := c.Send(distance, "/", by)
	steps := c.Send(quotient, "+", 1)
	if c.Compare(steps, 0) < 0 {
		return 0
	}
	return steps
}

// floatSteps is a walk in steps of floats. Each value is a multiple of the step, so that errors do not add up.
type floatSteps struct {
	from, to, by float64
	exclusive    bool
}

func floatStepsOf(c vm.Call, r *vm.Range, by vm.Value) floatSteps {
	s := floatSteps{exclusive: r.Exclusive}
	s.from, _ = asFloat(c, r.From)
	s.by, _ = asFloat(c, by)
	s.to = math.Copysign(math.Inf(1), s.by)
	if r.To != nil {
		s.to, _ = asFloat(c, r.To)
	}
	if math.IsInf(s.from, 0) || math.IsInf(s.by, 0) || isNaN(s.from+s.to) {
		c.Refuse("stepping from or by a float that is not finite")
	}
	return s
}

// at returns the value after i steps. The conversion keeps the compiler from fusing the product with the sum,
// which would round differently.
func (s floatSteps) at(i float64) float64 { return float64(i*s.by) + s.from }

// count allows for the error that rounding may have put into the quotient.
func (s floatSteps) count() float64 {
	const epsilon = 0x1p-52
	steps := (s.to - s.from) / s.by
	magnitude := math.Abs(s.from) + math.Abs(s.to) + math.Abs(s.to-s.from)
	slack := min(0.5, magnitude/math.Abs(s.by)*epsilon)
	if steps < 0 || steps == 0 && s.exclusive {
		return 0
	}
	if !s.exclusive {
		return math.Floor(steps+slack) + 1
	}
	total := max(0, math.Floor(steps-slack)) + 1
	if math.Copysign(1, s.by)*(s.to-s.at(total)) > 0 {
		total++
	}
	return total
}

func (s floatSteps) all(c vm.Call) sequence {
	return func(yield func(element) bool) {
		total := s.count()
		for i := 0.0; i < total; i++ {
			c.Spend(1)
			v := s.at(i)
			if !s.exclusive && math.Copysign(1, s.by)*(v-s.to) > 0 {
				v = s.to
			}
			if !yield(element{value: v}) {
				return
			}
		}
	}
}
