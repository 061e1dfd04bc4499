package function

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// LegacyArguments returns args as Puppet hands them to its oldest
// functions: an argument that is undef becomes an empty string, rich scalars
// become their text, and references read as they do in a catalog.
func LegacyArguments(args value.Array) value.Array {
	converted := make(value.Array, len(args))
	for i, v := range args {
		switch {
		case value.IsUndef(v):
			converted[i] = value.String("")
		case isPlainData(v):
			converted[i] = v
		default:
			converted[i] = valuetree.Map(v, legacyScalar)
		}
	}
	return converted
}

// isPlainData reports whether v needs no conversion. Large arguments nearly always pass, and so are not copied.
func isPlainData(v value.Value) bool {
	switch v := v.(type) {
	case value.String, value.Integer, value.Float, value.Boolean, value.Undef:
		return true
	case value.Array:
		return !slices.ContainsFunc(v, func(element value.Value) bool { return !isPlainData(element) })
	case *value.Hash:
		for key, element := range v.All() {
			if !isPlainData(key) || !isPlainData(element) {
				return false
			}
		}
		return true
	}
	return false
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
