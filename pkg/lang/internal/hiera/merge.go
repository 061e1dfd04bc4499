package hiera

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// strategy says how the values of one key from several places are put together.
type strategy struct {
	// name is first, unique, hash or deep; or reverse_deep, in which the lower level wins.
	name string
	// These are the options of a deep merge.
	knockoutPrefix              string
	sortArrays, mergeHashArrays bool
}

// parseStrategy reads a name, or a hash with the key "strategy". Undef gives nil.
func parseStrategy(v value.Value) (*strategy, error) {
	if value.IsUndef(v) {
		return nil, nil
	}
	s := &strategy{name: v.String()}
	options, isHash := v.(*value.Hash)
	if isHash {
		name, found := options.Lookup("strategy")
		s.name = name.String()
		if !found {
			return nil, errors.New("a merge given as a hash needs the key 'strategy'")
		}
	}
	switch s.name {
	case "default":
		s.name = "first"
	case "unconstrained_deep":
		s.name = "deep"
	case "first", "unique", "hash", "deep", "reverse_deep":
	default:
		return nil, fmt.Errorf("there is no merge '%s'; there are first, unique, hash and deep", s.name)
	}
	for name, option := range options.All() {
		deep := strings.HasSuffix(s.name, "deep")
		switch {
		case name.String() == "strategy", deep && name.String() == "merge_debug":
		case deep && name.String() == "knockout_prefix":
			s.knockoutPrefix = option.String()
		case deep && name.String() == "sort_merged_arrays":
			s.sortArrays = value.Truthy(option)
		case deep && name.String() == "merge_hash_arrays":
			s.mergeHashArrays = value.Truthy(option)
		default:
			return nil, fmt.Errorf("the merge '%s' has no option '%s'", s.name, name)
		}
	}
	return s, nil
}

// mergeAll reads a value from each of several sources, highest priority first, and merges them. It is used three times
// over: for the paths of a level, the levels of a layer, and the layers.
func (s *strategy) mergeAll(k key, count int, read func(int) (value.Value, error)) (value.Value, error) {
	var result value.Value
	for i := range count {
		v, err := read(i)
		switch {
		case err != nil:
			return nil, err
		case v == nil:
		case s.name == "first":
			return v, nil
		case result == nil:
			isOnlySource := count == 1
			result = s.start(v, isOnlySource)
		default:
			if result, err = s.merge(result, v); err != nil {
				return nil, fmt.Errorf("the data for '%s' cannot be merged: %w", k.root, err)
			}
		}
	}
	return result, nil
}

// start prepares the first value that was found, which only a unique merge changes. If there are other sources, it is
// flattened into an array. If its source is alone, an array only loses its duplicates.
func (s *strategy) start(v value.Value, alone bool) value.Value {
	array, isArray := v.(value.Array)
	switch {
	case s.name != "unique":
	case !alone:
		return value.Flatten(v)
	case isArray:
		return union(array)
	}
	return v
}

// merge combines the value of a higher level with the value of a lower one.
func (s *strategy) merge(high, low value.Value) (value.Value, error) {
	switch s.name {
	case "unique":
		if _, isHash := low.(*value.Hash); isHash || value.IsUndef(low) {
			return nil, fmt.Errorf("a unique merge takes arrays and scalars, and one value is of type %s", low.TypeName())
		}
		return union(value.Flatten(high), value.Flatten(low)), nil
	case "hash":
		upper, upperOK := high.(*value.Hash)
		lower, lowerOK := low.(*value.Hash)
		if !upperOK || !lowerOK {
			return nil, fmt.Errorf("a hash merge takes only hashes, and the values are of types %s and %s", high.TypeName(), low.TypeName())
		}
		return lower.Merge(upper), nil
	case "reverse_deep":
		return s.deep(low, high)
	}
	return s.deep(high, low)
}

// union returns the elements of the arrays in order, without duplicates.
func union(arrays ...value.Array) value.Array {
	seen := value.NewHash(0)
	for _, element := range slices.Concat(arrays...) {
		seen.Set(element, element)
	}
	return seen.Keys()
}

func (s *strategy) deep(high, low value.Value) (value.Value, error) {
	if value.IsUndef(high) {
		return low, nil
	}
	if !value.Truthy(low) {
		return high, nil
	}
	switch high := high.(type) {
	case *value.Hash:
		if lower, ok := low.(*value.Hash); ok {
			return s.deepHashes(high, lower)
		}
		if high.Len() == 0 {
			return low, nil
		}
	case value.Array:
		return s.deepArrays(high, low)
	case value.String:
		if _, knocksOut := s.knockedOut(high); knocksOut {
			return value.String(""), nil
		}
	}
	return high, nil
}

func (s *strategy) deepHashes(high, low *value.Hash) (value.Value, error) {
	merged := low.Clone()
	for key, upper := range high.All() {
		lower, _ := low.Get(key)
		if !value.Truthy(lower) {
			// A value that the lower level lacks is merged with itself, which removes its duplicates and knockouts.
			lower = upper
		}
		v, err := s.deep(upper, lower)
		if err != nil {
			return nil, err
		}
		merged.Set(key, v)
	}
	return merged, nil
}

// knockedOut returns the value that an element removes from the levels below it.
func (s *strategy) knockedOut(element value.Value) (string, bool) {
	text, ok := element.(value.String)
	if !ok || s.knockoutPrefix == "" {
		return "", false
	}
	return strings.CutPrefix(string(text), s.knockoutPrefix)
}

// deepArrays merges an array with the value of a lower level, after removing from the lower value whatever the array knocks out.
func (s *strategy) deepArrays(high value.Array, low value.Value) (value.Value, error) {
	lower, isArray := low.(value.Array)
	lower = slices.Clone(lower)
	kept := make(value.Array, 0, len(high))
	for _, element := range high {
		switch target, knocksOut := s.knockedOut(element); {
		case !knocksOut:
			kept = append(kept, element)
		case target == "":
			// The prefix by itself knocks out the whole lower array.
			lower = nil
		default:
			lower = slices.DeleteFunc(lower, func(v value.Value) bool {
				return value.Identical(v, value.String(target)) || value.Identical(v, element)
			})
		}
	}
	if !isArray {
		return kept, nil
	}
	merged := union(lower, kept)
	if s.mergeHashArrays && allHashes(kept) && allHashes(lower) {
		// Hashes at the same position are merged with each other, and the rest of the longer array is kept.
		paired := min(len(lower), len(kept))
		merged = append(lower, kept[paired:]...) //nolint:gocritic // lower is a copy
		for i := range paired {
			var err error
			if merged[i], err = s.deep(kept[i], merged[i]); err != nil {
				return nil, err
			}
		}
	}
	if s.sortArrays {
		return merged, sortElements(merged)
	}
	return merged, nil
}

func allHashes(array value.Array) bool {
	for _, element := range array {
		if _, isHash := element.(*value.Hash); !isHash {
			return false
		}
	}
	return true
}

func sortElements(array value.Array) (err error) {
	slices.SortStableFunc(array, func(a, b value.Value) int {
		order, ordered := value.Compare(a, b)
		// Unlike Puppet's own comparison, this sort does not ignore case.
		if _, isText := a.(value.String); isText && ordered {
			return strings.Compare(a.String(), b.String())
		}
		if !ordered {
			err = fmt.Errorf("sort_merged_arrays cannot order values of types %s and %s", a.TypeName(), b.TypeName())
		}
		return order
	})
	return err
}
