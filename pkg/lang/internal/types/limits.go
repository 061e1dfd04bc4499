package types

import (
	"fmt"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Limits on one type, in which a named type counts as a single part. A loop can double a type's size in each
// iteration, and printing or comparing it would then never end.
const (
	maxNesting = 200
	maxParts   = 100_000
)

// maxAliasNesting bounds the depth of a type when its aliases are followed.
const maxAliasNesting = 2000

// ComparisonTooDeepError is the panic of a comparison of recursive types that does not come to an end in time.
type ComparisonTooDeepError struct{}

func (ComparisonTooDeepError) Error() string {
	return fmt.Sprintf("comparing these types goes more than %d aliases deep, which is the limit", maxAliasNesting)
}

// CheckSize refuses a type that is past the limits.
func CheckSize(t value.Type) error {
	parts := 0
	if !withinLimits(t, 0, &parts) {
		return fmt.Errorf("the type is past the limit of %d levels of nesting or %d parts", maxNesting, maxParts)
	}
	return nil
}

// CheckTypesIn refuses a value that is or holds a type that is past the limits.
// The type inferred from v contains those types, so a loop could make it grow without end.
func CheckTypesIn(v value.Value) error {
	if t, ok := v.(value.Type); ok {
		return CheckSize(t)
	}
	for _, part := range partsOf(v) {
		if err := CheckTypesIn(part); err != nil {
			return err
		}
	}
	return nil
}

func withinLimits(v value.Value, depth int, parts *int) bool {
	*parts++
	if *parts > maxParts || depth > maxNesting {
		return false
	}
	// A named type counts as a single part.
	object, isObject := v.(*objectType)
	if isObject && !object.inline || is[*Alias](v) {
		return true
	}
	return all(partsOf(v), func(part value.Value) bool { return withinLimits(part, depth+1, parts) })
}

// checkDefinition refuses an alias for which checking a value could exhaust the stack.
func (a *Alias) checkDefinition() error {
	parts := walkParts(a)
	if parts.depth > maxAliasNesting {
		return fmt.Errorf("the type alias %s nests more than %d deep, which is the limit", a.name, maxAliasNesting)
	}
	if parts.found(isRecursiveInitWithArguments) {
		return fmt.Errorf("the type alias %s has an Init with further arguments that leads back to itself", a.name)
	}
	return nil
}

// isRecursiveInitWithArguments reports whether t is a recursive Init with extra arguments. Checking one would never
// end, since it adds values to check at each level. Other recursive types end when the value does.
func isRecursiveInitWithArguments(t value.Type) bool {
	init, ok := t.(*initType)
	return ok && len(init.extra) > 0 && IsObject(init.target) && walkParts(init).seen[init]
}
