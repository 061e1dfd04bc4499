package types

import (
	"fmt"
	"iter"
	"math"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// MaxElements is the most elements that may be collected from something iterable.
const MaxElements = 10_000_000

// Iterator is a lazy view of a sequence, as reverse_each and step return. It can be walked any number of times.
type Iterator struct {
	// source is the array or hash that the sequence comes from, or nil.
	source value.Value
	// item returns the element at a position of the whole sequence.
	item func(i int64) value.Value
	// The view has length elements. It starts at the position first, and moves by stride.
	first, stride, length int64
	// element returns the type of the elements.
	element func() value.Type
}

func viewOf(source value.Value, length int64, item func(int64) value.Value, element func() value.Type) *Iterator {
	return &Iterator{source: source, item: item, stride: 1, length: length, element: element}
}

func (it *Iterator) at(i int64) value.Value { return it.item(it.first + i*it.stride) }

func isIterable(v value.Value) bool {
	switch v.(type) {
	case value.Array, *value.Hash, value.String:
		return true
	}
	_, ok := NewIterator(v)
	return ok
}

// NewIterator returns a view of v, or false if v is not Iterable. A hash gives
// [key, value] pairs, a string its characters, and an integer n gives 0 to n-1.
func NewIterator(v value.Value) (*Iterator, bool) {
	switch v := v.(type) {
	case *Iterator:
		return v, true
	case value.Array:
		item := func(i int64) value.Value { return v[i] }
		return viewOf(v, int64(len(v)), item, inferredElement(v)), true
	case *value.Hash:
		pair := func(i int64) value.Value {
			key, element := v.At(int(i))
			return value.Array{key, element}
		}
		return viewOf(v, int64(v.Len()), pair, inferredElement(v)), true
	case value.String:
		return stringIterator(strings.Split(string(v), ""), character), true
	case value.Integer:
		if v >= 0 {
			return integerIterator(bounds{min: 0, max: int64(v) - 1}), true
		}
	case value.Type:
		switch t := Unalias(v).(type) {
		case *enumType:
			return stringIterator(t.texts, t), true
		case *integerType:
			if t.finite() {
				return integerIterator(t.bounds), true
			}
		}
	}
	return nil, false
}

// inferredElement returns a function that infers the type of a collection's elements. That work is put off because few
// uses of an iterator need it.
func inferredElement(collection value.Value) func() value.Type {
	return func() value.Type {
		element, _ := elementOf(Infer(collection))
		return element
	}
}

func stringIterator(texts []string, element value.Type) *Iterator {
	item := func(i int64) value.Value { return value.String(texts[i]) }
	return viewOf(nil, int64(len(texts)), item, func() value.Type { return element })
}

func integerIterator(b bounds) *Iterator {
	length := b.max - b.min + 1
	if length < 0 {
		// The subtraction has overflowed.
		length = math.MaxInt64
	}
	item := func(i int64) value.Value { return value.Integer(b.min + i) }
	return viewOf(nil, length, item, func() value.Type { return &integerType{b} })
}

// Iterate yields the elements of v, as [NewIterator] sees them.
func Iterate(v value.Value) (iter.Seq[value.Value], bool) {
	it, ok := NewIterator(v)
	if !ok {
		return nil, false
	}
	return it.All(), true
}

// All yields the elements.
func (it *Iterator) All() iter.Seq[value.Value] {
	return func(yield func(value.Value) bool) {
		for i := range it.length {
			if !yield(it.at(i)) {
				return
			}
		}
	}
}

// Collect returns the elements in a new array, unless there are more than [MaxElements].
func (it *Iterator) Collect() (value.Array, error) {
	if it.length > MaxElements {
		return nil, fmt.Errorf("an array of %d elements is larger than the limit of %d", it.length, MaxElements)
	}
	elements := make(value.Array, it.length)
	for i := range elements {
		elements[i] = it.at(int64(i))
	}
	return elements, nil
}

// Reverse returns the same elements, last first.
func (it *Iterator) Reverse() *Iterator {
	reversed := *it
	reversed.first += (it.length - 1) * it.stride
	reversed.stride = -it.stride
	return &reversed
}

// Step returns the first element and then every nth, for an n of at least 1.
func (it *Iterator) Step(n int64) *Iterator {
	if it.length == 0 {
		return it
	}
	stepped := *it
	stepped.length = (it.length-1)/n + 1
	stepped.stride *= n
	return &stepped
}

// TypeName implements [value.Value].
func (*Iterator) TypeName() string { return iterator }

func (it *Iterator) String() string {
	own := wrap(iterator, it.element())
	return Generalize(own).String() + "-Value"
}

// Key implements [value.Keyed]: an iterator equals only itself.
func (it *Iterator) Key() string { return fmt.Sprintf("%p", it) }
