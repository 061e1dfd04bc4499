package types

import (
	"fmt"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Limits on one type, in which an alias counts as a single part. A loop can
// double a type at each turn, and printing or comparing it would then never end.
const (
	maxNesting = 200
	maxParts   = 100_000
)

// CheckSize refuses a type that is past the limits.
func CheckSize(t value.Type) error {
	if parts := 0; !withinLimits(t, 0, &parts) {
		return fmt.Errorf("the type is past the limit of %d levels of nesting or %d parts", maxNesting, maxParts)
	}
	return nil
}

func withinLimits(v value.Value, depth int, parts *int) bool {
	if *parts++; *parts > maxParts || depth > maxNesting {
		return false
	}
	nested := func(v value.Value) bool { return withinLimits(v, depth+1, parts) }
	switch v := v.(type) {
	case value.Array:
		return all(v, nested)
	case *value.Hash:
		return all(v.Values(), nested)
	case *structType:
		return all(v.members, func(m member) bool { return nested(m.element) })
	case *enumType, *patternType:
		return true
	case dataType:
		_, parameters := v.expression()
		return all(parameters, nested)
	}
	return true
}
