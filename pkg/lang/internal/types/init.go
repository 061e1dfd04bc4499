package types

import (
	"errors"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// initType is Init. Its instances are the values from which one of the target type can be created.
type initType struct {
	// target is nil if it was not given.
	target value.Type
	// extra holds further arguments for new().
	extra value.Array
}

func newInit(args value.Array) (value.Type, error) {
	if len(args) == 0 || !is[value.Type](args[0]) {
		return nil, errors.New("expected a type first")
	}
	target, _ := args[0].(value.Type)
	return &initType{target: target, extra: slices.Clone(args[1:])}, nil
}

func (t *initType) expression() (string, value.Array) {
	return "Init", append(optionalParameter(t.target), t.extra...)
}

func (t *initType) IsInstance(v value.Value) bool { return t.creates(v, map[*initType]bool{}) }

// creates reports whether a value of the target type can be created from v. An object's attribute may be an Init of
// the same object, so tried holds the Init types that v has already been checked against, to end the recursion.
func (t *initType) creates(v value.Value, tried map[*initType]bool) bool {
	if t.target == nil {
		return RichData.IsInstance(v)
	}
	if tried[t] {
		return false
	}
	tried[t] = true
	if isInstanceOnce(t.target, v, tried) {
		return true
	}
	args, spread := t.arguments(v)
	if spread {
		return true
	}
	return slices.ContainsFunc(t.constructors(), func(tuple *tupleType) bool {
		if !tuple.sizes().holds(len(args)) {
			return false
		}
		for i, extra := range t.extra {
			if !tuple.at(i + 1).IsInstance(extra) {
				return false
			}
		}
		return isInstanceOnce(tuple.at(0), v, tried)
	})
}

// constructors returns the lists of arguments that new() takes for the target type.
func (t *initType) constructors() []*tupleType { return constructors(Constructed(t.target)) }

// isInstanceOnce is IsInstance, except that it checks v against each nested Init type only once.
func isInstanceOnce(t value.Type, v value.Value, tried map[*initType]bool) bool {
	switch t := Unalias(t).(type) {
	case *initType:
		return t.creates(v, tried)
	case *variantType:
		return slices.ContainsFunc(t.choices, func(choice value.Type) bool { return isInstanceOnce(choice, v, tried) })
	case *wrapperType:
		if t.inner != nil && (t.kind == optional || t.kind == notUndef) {
			if value.IsUndef(v) {
				return t.kind == optional
			}
			return isInstanceOnce(t.inner, v, tried)
		}
	}
	return t.IsInstance(v)
}

func (t *initType) accepts(from value.Type, c *comparison) bool {
	if other, ok := from.(*initType); ok {
		return t.target == nil || c.assignable(t.target, orAny(other.target))
	}
	if t.target == nil {
		return c.assignable(RichData, from)
	}
	if !c.begin(t, from) {
		return false
	}
	defer c.end()
	args := &tupleType{elements: append([]value.Type{from}, inferEach(t.extra)...), size: unbounded}
	if c.assignable(t.target, from) {
		return true
	}
	return slices.ContainsFunc(t.constructors(), func(tuple *tupleType) bool {
		return c.assignable(tuple, args) || len(t.extra) == 0 && c.assignable(tuple, from)
	})
}

// InitArguments returns, if t is Init[target, ...], the arguments with which v creates a target.
func InitArguments(t value.Type, v value.Value) (target value.Type, args value.Array, ok bool) {
	init, ok := Unalias(t).(*initType)
	if !ok || init.target == nil {
		return nil, nil, false
	}
	args, _ = init.arguments(v)
	return init.target, args, true
}

// arguments returns the arguments that new() is given for v. An array that is a valid list of arguments is spread.
func (t *initType) arguments(v value.Value) (args value.Array, spread bool) {
	if list, ok := v.(value.Array); ok && len(t.extra) == 0 {
		spreads := func(tuple *tupleType) bool { return tuple.sizes() != exactly(1) && tuple.IsInstance(list) }
		if slices.ContainsFunc(t.constructors(), spreads) {
			return list, true
		}
	}
	return append(value.Array{v}, t.extra...), false
}
