package types

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/semver"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/timedata"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Parameterize returns t[args...]. Parameters that t already has are replaced.
func Parameterize(t value.Type, args []value.Value) (value.Type, error) {
	result, err := parameterize(t, args)
	if err == nil {
		err = CheckSize(result)
	}
	if err != nil {
		return nil, fmt.Errorf("invalid parameters for the type %s: %w", Name(t), err)
	}
	return result, nil
}

func parameterize(t value.Type, args value.Array) (value.Type, error) {
	switch t := t.(type) {
	case *Alias:
		if object, ok := Unalias(t).(*objectType); ok {
			return parameterize(object, args)
		}
	case *callableType:
		return newCallable(args)
	case *initType:
		return newInit(args)
	}
	args = value.Flatten(args...)
	if len(args) == 0 {
		return nil, errors.New("there are none")
	}
	switch t := t.(type) {
	case *booleanType:
		only, err := single[value.Boolean](args, "true or false")
		return &booleanType{only}, err
	case *integerType:
		b, err := parseBounds(args)
		return &integerType{b}, err
	case *floatType:
		return newFloat(args)
	case *stringType:
		size, err := parseSize(args)
		return &stringType{size: size}, err
	case *enumType:
		return parseEnum(args)
	case *patternType:
		return newPattern(args)
	case *regexpType:
		pattern, err := single[value.Value](args, "a pattern")
		if err == nil {
			pattern, err = asRegexp(pattern)
		}
		return &regexpType{pattern}, err
	case *timeType:
		return newTime(t.name, args)
	case *semVerType:
		return newSemVer(args)
	case *uriType:
		return newURIType(args)
	case *runtimeType:
		if _, err := each[value.String](args, "a string"); err != nil || len(args) != 2 {
			return nil, errors.New("expected the names of a runtime and of a class")
		}
		return &runtimeType{args}, nil
	case *collectionType:
		size, err := parseSize(args)
		return &collectionType{size}, err
	case *arrayType:
		elements, size, err := typesAndSize(args, 1)
		return newArray(elements[0], size), err
	case *hashType:
		elements, size, err := typesAndSize(args, 2)
		return newHash(elements[0], elements[1], size), err
	case *tupleType:
		tuple, err := newTuple(args)
		if err == nil && len(tuple.elements) == 0 {
			err = errors.New("expected at least one type")
		}
		return tuple, err
	case *structType:
		return newStruct(args)
	case *variantType:
		choices, err := each[value.Type](args, "a type")
		return variantOf(choices...), err
	case *wrapperType:
		if text, ok := args[0].(value.String); ok && (t.kind == optional || t.kind == notUndef) {
			args[0] = literalString(text)
		}
		inner, err := single[value.Type](args, "a type")
		return wrap(t.kind, inner), err
	case *objectType:
		return t.parameterize(args)
	case value.Reference:
		return newReference(t, args)
	}
	if t == typeSet {
		return nil, errors.New("type sets are not supported")
	}
	return nil, errors.New("it takes none")
}

func expected(what string, got value.Value) error {
	return fmt.Errorf("expected %s, got %s", what, Describe(got))
}

// each returns the arguments as values of type T. what describes that type in the error.
func each[T value.Value](args value.Array, what string) ([]T, error) {
	items := make([]T, len(args))
	for i, arg := range args {
		var ok bool
		if items[i], ok = arg.(T); !ok {
			return nil, expected(what, arg)
		}
	}
	return items, nil
}

// single is each for exactly one argument.
func single[T value.Value](args value.Array, what string) (item T, err error) {
	if len(args) != 1 {
		return item, fmt.Errorf("expected one parameter, got %d", len(args))
	}
	item, ok := args[0].(T)
	if !ok {
		return item, expected(what, args[0])
	}
	return item, nil
}

// parseRange reads a minimum and a maximum into ends, leaving those that are missing or default.
func parseRange[T value.Value](args value.Array, ends *[2]T, convert func(value.Value) (T, error)) error {
	if len(args) > len(ends) {
		return fmt.Errorf("a range is a minimum and a maximum, not %d values", len(args))
	}
	for i, arg := range args {
		if is[value.Default](arg) {
			continue
		}
		var err error
		if ends[i], err = convert(arg); err != nil {
			return err
		}
	}
	low, high := value.Value(ends[0]), value.Value(ends[1])
	if low != nil && high != nil && !inOrder(low, high) {
		return fmt.Errorf("the minimum %s is above the maximum %s", low, high)
	}
	return nil
}

func parseBounds(args value.Array) (bounds, error) {
	ends := [2]value.Integer{value.Integer(unbounded.min), value.Integer(unbounded.max)}
	err := parseRange(args, &ends, func(v value.Value) (value.Integer, error) {
		return single[value.Integer](value.Array{v}, "an integer or default")
	})
	return bounds{min: int64(ends[0]), max: int64(ends[1])}, err
}

// parseSize reads a minimum and a maximum size, or an Integer type that stands for both. A negative size counts as 0.
func parseSize(args value.Array) (bounds, error) {
	if len(args) == 0 {
		return unbounded, nil
	}
	if integer, ok := args[0].(*integerType); ok && len(args) == 1 {
		args = integer.parameters()
	}
	size, err := parseBounds(args)
	return bounds{min: max(size.min, 0), max: max(size.max, 0)}, err
}

func newFloat(args value.Array) (value.Type, error) {
	ends := [2]value.Float{value.Float(anyFloat().min), value.Float(anyFloat().max)}
	err := parseRange(args, &ends, func(v value.Value) (value.Float, error) {
		if n, ok := v.(value.Integer); ok {
			return value.Float(n), nil
		}
		return single[value.Float](value.Array{v}, "a number or default")
	})
	return &floatType{min: float64(ends[0]), max: float64(ends[1])}, err
}

func newTime(name string, args value.Array) (value.Type, error) {
	construct := timedata.NewTimespan
	if name == "Timestamp" {
		construct = timedata.NewTimestamp
	}
	var ends [2]value.Value
	err := parseRange(args, &ends, func(v value.Value) (value.Value, error) {
		if v.TypeName() == name {
			return v, nil
		}
		if err := checkArguments(&timeType{name: name}, parseSignatures(name), value.Array{v}); err != nil {
			return nil, err
		}
		return construct(value.Array{v})
	})
	return &timeType{name: name, min: ends[0], max: ends[1]}, err
}

func parseEnum(args value.Array) (value.Type, error) {
	// A Boolean after the strings says whether to ignore case.
	ignoreCase, flagged := args[len(args)-1].(value.Boolean)
	if flagged && len(args) > 1 {
		args = args[:len(args)-1]
	}
	if _, err := each[value.String](args, "a string"); err != nil {
		return nil, err
	}
	enum := enumOf(args)
	enum.ignoreCase = bool(ignoreCase)
	return enum, nil
}

func asRegexp(v value.Value) (value.Regexp, error) {
	if source, ok := v.(value.String); ok {
		return value.NewRegexp(string(source))
	}
	return single[value.Regexp](value.Array{v}, "a regular expression or a string")
}

func newPattern(args value.Array) (value.Type, error) {
	t := &patternType{}
	for _, arg := range args {
		nested, _ := arg.(value.Type)
		patterns, ok := Patterns(nested)
		if !ok {
			re, err := asRegexp(arg)
			if err != nil {
				return nil, err
			}
			patterns = []value.Regexp{re}
		}
		for _, re := range patterns {
			if !slices.ContainsFunc(t.patterns, func(other value.Regexp) bool { return other.Source() == re.Source() }) {
				t.patterns = append(t.patterns, re)
			}
		}
	}
	return t, nil
}

func newSemVer(args value.Array) (value.Type, error) {
	for i, arg := range args {
		if text, ok := arg.(value.String); ok {
			var err error
			if args[i], err = semver.ParseRange(string(text)); err != nil {
				return nil, err
			}
		}
	}
	ranges, err := each[*semver.Range](args, "a range of versions")
	return &semVerType{ranges}, err
}

// typesAndSize reads count types and perhaps a size, or only a minimum and a maximum.
func typesAndSize(args value.Array, count int) ([]value.Type, bounds, error) {
	elements := []value.Type{Any, Any}
	if len(args) != 2 || is[value.Type](args[0]) {
		if len(args) < count {
			return elements, unbounded, errors.New("expected a type for the keys and one for the values")
		}
		leading, err := each[value.Type](args[:count], "a type")
		if err != nil {
			return elements, unbounded, err
		}
		elements = leading
		args = args[count:]
	}
	size, err := parseSize(args)
	return elements, size, err
}

func newTuple(args value.Array) (*tupleType, error) {
	// Integers and defaults at the end give the size.
	count := len(args)
	for count > 0 && (is[value.Integer](args[count-1]) || is[value.Default](args[count-1])) {
		count--
	}
	elements, err := each[value.Type](args[:count], "a type")
	if err != nil {
		return nil, err
	}
	size, err := parseSize(args[count:])
	return &tupleType{elements, size}, err
}

func newStruct(args value.Array) (value.Type, error) {
	spec, err := single[*value.Hash](args, "a hash")
	if err != nil {
		return nil, err
	}
	t := &structType{make([]member, 0, spec.Len())}
	for key, v := range spec.All() {
		element, ok := v.(value.Type)
		if !ok {
			return nil, expected("a type for the key "+Literal(key), v)
		}
		m := member{element: element}
		name, _ := key.(value.String)
		if keyType, ok := key.(value.Type); ok {
			if w, ok := key.(*wrapperType); ok && (w.kind == optional || w.kind == notUndef) {
				keyType = w.inner
				m.optional = w.kind == optional
			}
			if names, _ := literalsOf(keyType); len(names) == 1 {
				name = value.String(names[0].String())
			}
		} else {
			m.optional = Assignable(element, Undef)
		}
		m.name = string(name)
		if name == "" {
			return nil, expected("a key such as 'name', Optional['name'] or NotUndef['name']", key)
		}
		t.members = append(t.members, m)
	}
	return t, nil
}

func newCallable(args value.Array) (_ value.Type, err error) {
	t := &callableType{}
	if len(args) == 2 && is[value.Array](args[0]) {
		if t.result, err = single[value.Type](args[1:], "a return type"); err != nil {
			return nil, err
		}
		args = value.Flatten(args[0])
		if t.result == Any {
			t.result = nil
		}
	}
	if last := len(args) - 1; last >= 0 {
		block, isType := args[last].(value.Type)
		// A last parameter that is a Callable, optional or not, is the type of the block.
		if isType && block != Undef && Assignable(wrap(optional, &callableType{}), block) {
			t.block = block
			args = args[:last]
		}
	}
	if t.parameters, err = newTuple(args); err != nil {
		return nil, err
	}
	if len(args) == 0 {
		t.parameters.size = exactly(0)
	} else if len(t.parameters.elements) == 0 && t.parameters.size.max > 0 {
		t.parameters.elements = []value.Type{unit}
	}
	return t, nil
}

// newReference covers the references that a type expression can hold. Lists of
// titles and the parameters of resources are the evaluator's business.
func newReference(t value.Reference, args value.Array) (value.Type, error) {
	if t.Type == "" {
		if other, ok := args[0].(value.Reference); ok {
			t = other
		} else if name, ok := args[0].(value.String); ok {
			t = value.NewReference(string(name), "")
		} else {
			return nil, expected("a resource type", args[0])
		}
		args = args[1:]
		if len(args) == 0 {
			return t, nil
		}
	}
	title, err := single[value.String](args, "a title")
	return value.NewReference(t.Type, string(title)), err
}
