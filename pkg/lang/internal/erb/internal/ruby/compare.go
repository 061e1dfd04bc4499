package ruby

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/rubyregexp"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func (in *interp) equal(a, b object) bool { return in.equalAt(a, b, 0) }

func (in *interp) equalAt(a, b object, depth int) bool {
	depth = in.descend(depth)
	switch a := a.(type) {
	case *str:
		b, ok := b.(*str)
		in.spend(len(a.text) / scannedPerStep)
		return ok && a.text == b.text
	case int, float64, *big.Int:
		order, ok := compareNumbers(a, b)
		return ok && order == 0
	case *array:
		b, ok := b.(*array)
		return ok && slices.EqualFunc(a.items, b.items, func(x, y object) bool { return in.equalAt(x, y, depth) })
	case *hash:
		b, ok := b.(*hash)
		return ok && len(a.entries) == len(b.entries) && !slices.ContainsFunc(a.entries, func(e entry) bool {
			i := b.find(e.id)
			return i < 0 || !in.equalAt(e.value, b.entries[i].value, depth)
		})
	case span:
		b, ok := b.(span)
		return ok && a.exclusive == b.exclusive && in.equalAt(a.from, b.from, depth) && in.equalAt(a.to, b.to, depth)
	case address:
		order, ok := in.compare(a, b, depth)
		return ok && order == 0
	}
	return classOf(a) == classOf(b) && in.identity(a, depth) == in.identity(b, depth)
}

// composite stands for a hash key that Go cannot compare as it is.
type composite string

// identity returns a Go value that is equal for objects that are eql?.
func (in *interp) identity(v object, depth int) any {
	switch v := v.(type) {
	case *str:
		in.spend(len(v.text) / scannedPerStep)
		return value.String(v.text)
	case *big.Int:
		return composite("i" + v.Text(16))
	case *array:
		return in.combined("a", mapped(v.items, func(item object) string { return in.identityText(item, depth) }))
	case *hash:
		parts := mapped(v.entries, func(e entry) string { return in.identityText(e.key, depth) + in.identityText(e.value, depth) })
		slices.Sort(parts)
		return in.combined("h", parts)
	case set:
		return in.combined("s", []string{in.identityText(v.members, depth)})
	case span:
		return in.combined("r", []string{in.identityText(in.array(v.from, v.to, v.exclusive), depth)})
	case *rubyregexp.Regexp:
		return composite(inspectRegexp(v))
	case *instant:
		return composite(fmt.Sprint("t", v.Unix(), v.Nanosecond()))
	case opaque:
		return composite("o" + value.Key(v.Value))
	}
	return v
}

func (in *interp) identityText(v object, depth int) string {
	id := in.identity(v, in.descend(depth))
	text := fmt.Sprintf("%T %[1]v", id)
	return in.str(fmt.Sprint(len(text), ":", text)).text
}

func (in *interp) combined(kind string, parts []string) composite {
	return composite(in.str(kind + strings.Join(parts, "")).text)
}

func isNaN(v object) bool {
	f, ok := v.(float64)
	return ok && math.IsNaN(f)
}

func compareNumbers(a, b object) (int, bool) {
	if x, ok := a.(int); ok {
		if y, ok := b.(int); ok {
			return cmp.Compare(x, y), true
		}
	}
	if !isNumber(b) || isNaN(a) || isNaN(b) {
		return 0, false
	}
	exact := func(v object) *big.Float {
		if f, ok := v.(float64); ok {
			return big.NewFloat(f)
		}
		return new(big.Float).SetInt(toBig(v))
	}
	return exact(a).Cmp(exact(b)), true
}

// compare is <=>.
func (in *interp) compare(a, b object, depth int) (int, bool) {
	depth = in.descend(depth)
	switch a := a.(type) {
	case int, float64, *big.Int:
		return compareNumbers(a, b)
	case *str:
		if b, ok := b.(*str); ok {
			in.spend(len(a.text) / scannedPerStep)
			return strings.Compare(a.text, b.text), true
		}
	case symbol:
		b, ok := b.(symbol)
		return cmp.Compare(a, b), ok
	case *array:
		if b, ok := b.(*array); ok {
			for i := range min(len(a.items), len(b.items)) {
				if order, ok := in.compare(a.items[i], b.items[i], depth); !ok || order != 0 {
					return order, ok
				}
			}
			return cmp.Compare(len(a.items), len(b.items)), true
		}
	case *instant:
		if b, ok := b.(*instant); ok {
			return a.Compare(b.Time), true
		}
	case address:
		other, thrown := in.catch(is[*exception], func() object { return in.toAddress(a, b) })
		if b, ok := other.(address); thrown == nil && ok && a.ip.Is4() == b.ip.Is4() {
			return a.ip.Compare(b.ip), true
		}
		return 0, false
	case opaque, class, set:
		in.refuse("ordering %s", describe(a))
	}
	return 0, in.equalAt(a, b, depth)
}

// order is compare where no order is an error.
func (in *interp) order(a, b object) int {
	order, ok := in.compare(a, b, 0)
	if !ok {
		in.raise("ArgumentError", "%s cannot be compared with %s", describe(a), describe(b))
	}
	return order
}
