package vm

import "math"

// Ruby shares some objects that the interpreter makes anew each time: frozen strings that have the same text, and literal
// regular expressions and ranges. Code that could observe the difference is refused.

// isSameObject is equal?.
func isSameObject(c Call) Value {
	other := c.Args[0]
	if Identical(c.Self, other) {
		return true
	}
	if mayBeShared(c.Self) && mayBeShared(other) && c.Eql(c.Self, other) {
		c.Refuse("asking whether two equal values of the class %s are one object", c.ClassName(c.ClassOf(other)))
	}
	return false
}

func mayBeShared(v Value) bool {
	switch v := v.(type) {
	case *String:
		return v.Frozen && v.class == nil
	case *Range:
		return v.Frozen && v.class == nil
	case *Regexp:
		return v.class == nil
	}
	return false
}

// checkNotBothNaN guards a comparison that starts with identity. In Ruby each NaN is an object of its own.
func (m *Machine) checkNotBothNaN(a, b Value) {
	x, _ := a.(float64)
	y, _ := b.(float64)
	if math.IsNaN(x) && math.IsNaN(y) {
		m.Refuse("asking whether two NaNs are one object")
	}
}
