package function

import (
	"github.com/bunraku-project/bunraku/internal/valuetree"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// LegacyArguments returns a deep copy of args as Puppet hands them to its oldest
// functions: an argument that is undef becomes an empty string, rich scalars
// become their text, and references read as they do in a catalog.
func LegacyArguments(args value.Array) value.Array {
	converted := make(value.Array, len(args))
	for i, v := range args {
		if converted[i] = valuetree.Map(v, legacyScalar); value.IsUndef(v) {
			converted[i] = value.String("")
		}
	}
	return converted
}

func legacyScalar(v value.Value) value.Value {
	if reference, ok := v.(value.Reference); ok {
		reference.Passed = true
		return reference
	}
	switch v.TypeName() {
	case "Regexp", "SemVer", "SemVerRange", "Binary", "Timespan", "Timestamp":
		return value.String(v.String())
	}
	return v
}
