package eval

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/text/rawtext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// access evaluates the [] operator.
func (s *scope) access(node *syntax.Access) (value.Value, error) {
	target, err := s.evaluate(node.Target)
	if err != nil {
		return nil, err
	}
	// One key of a hash needs no list of keys, which saves an allocation.
	if hash, ok := target.(*value.Hash); ok && len(node.Keys) == 1 && !isSplat(node.Keys[0]) {
		key, err := s.evaluate(node.Keys[0])
		if err != nil {
			return nil, err
		}
		v, _ := hash.Get(key)
		return v, nil
	}
	keys, err := s.list(node.Keys)
	if err != nil {
		return nil, err
	}
	if err := s.checkFullyKnown(keys...); err != nil {
		return nil, err
	}
	switch target := target.(type) {
	case *value.Hash:
		found := valuesAt(target, keys)
		return found, noUnknownElement(found)
	case value.Array:
		return sliceArray(target, value.Flatten(keys...))
	case value.String:
		length := utf8.RuneCountInString(string(target))
		from, to, err := span(length, value.Flatten(keys...), "a String")
		return value.String(rawtext.Slice(string(target), from, to)), err
	case value.Binary:
		from, to, err := span(len(target), value.Flatten(keys...), "a Binary")
		return target[from:to], err
	case value.Reference:
		return s.accessReference(target, keys)
	case value.Type:
		return types.Parameterize(target, keys)
	}
	return nil, fmt.Errorf("[] does not apply to %s", describe(target))
}

// valuesAt returns the value of a single key, or else an array of the keys' values that are not undef.
func valuesAt(hash *value.Hash, keys value.Array) value.Value {
	values := value.Array{}
	for _, key := range keys {
		v, _ := hash.Get(key)
		if len(keys) == 1 {
			return v
		}
		if !value.IsUndef(v) {
			values = append(values, v)
		}
	}
	return values
}

func sliceArray(array, keys value.Array) (value.Value, error) {
	from, to, err := span(len(array), keys, "an Array")
	switch {
	case err != nil:
		return nil, err
	case len(keys) == 2:
		return array[from:to:to], nil
	case from == to:
		return value.Undef{}, nil
	}
	return array[from], nil
}

// span resolves [index] or [index, count]. A negative index counts from the end, and a negative count names the last position.
func span(length int, keys value.Array, what string) (from, to int, err error) {
	if len(keys) == 0 || len(keys) > 2 {
		return 0, 0, fmt.Errorf("[] on %s takes an index, or an index and a count", what)
	}
	// The count is 1 unless it is given.
	numbers := [2]int{0, 1}
	for i, key := range keys {
		number, ok := key.(value.Integer)
		if !ok {
			return 0, 0, fmt.Errorf("[] on %s takes an Integer, not %s", what, describe(key))
		}
		// Clamping does not change the result, and keeps the sums below from overflowing.
		numbers[i] = int(min(max(number, -1<<30), 1<<30))
	}
	index, count := numbers[0], numbers[1]
	from = index
	if from < 0 {
		from += length
	}
	to = from + count
	if count < 0 {
		to = length + count + 1
	}
	from = min(max(from, 0), length)
	return from, min(max(to, from), length), nil
}

// accessReference applies [] to a resource type, as in File['/a'] or Resource['file', '/a'], or to a whole reference.
func (s *scope) accessReference(target value.Reference, keys value.Array) (value.Value, error) {
	if target.Title != "" {
		return s.readParameters(target, keys)
	}
	if target.Type == "" && len(keys) > 0 {
		kind, err := s.resourceTypeOf(keys[0])
		if err != nil {
			return nil, err
		}
		target = value.Reference{Type: kind.name}
		keys = keys[1:]
		if len(keys) == 0 {
			return target, nil
		}
	}
	titles := withoutUndef(value.Flatten(keys...))
	references := make(value.Array, len(titles))
	for i, title := range titles {
		switch title := title.(type) {
		case value.String:
			isBadClassName := target.Type == "Class" && strings.ContainsAny(string(title), " []/")
			if title == "" || isBadClassName {
				return nil, fmt.Errorf("'%s' cannot be the title of a %s", title, target.Type)
			}
			references[i] = value.NewReference(target.Type, string(title))
		case value.Reference:
			if target.Type != "Class" || title.Title != "" {
				return nil, errors.New("the title in a reference is a String, not another reference")
			}
			references[i] = value.NewReference("Class", title.Type)
		default:
			return nil, fmt.Errorf("the title in a reference to a %s is a String, not %s", target.Type, describe(title))
		}
	}
	if len(keys) == 1 {
		if value.IsUndef(keys[0]) {
			// Service[undef] is undef, which lets code name a resource that may be absent.
			return value.Undef{}, nil
		}
		if _, several := keys[0].(value.Array); !several {
			return references[0], nil
		}
	}
	return references, nil
}

// readParameters reads parameters of a declared resource, as in File['/a']['mode'].
func (s *scope) readParameters(target value.Reference, keys value.Array) (value.Value, error) {
	r := s.find(refOf(target))
	if r == nil {
		return nil, fmt.Errorf("%s has not been declared, so its parameters cannot be read", refOf(target))
	}
	values := value.Flatten(keys...)
	for i, key := range values {
		if name := key.String(); name == "title" {
			values[i] = r.title()
		} else if !r.kind.accepts(name) {
			return nil, r.unknownParameter(name)
		} else {
			values[i] = r.get(name)
		}
	}
	if len(values) == 1 {
		return values[0], nil
	}
	return values, nil
}
