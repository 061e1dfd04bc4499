package function

import "github.com/bunraku-project/bunraku/pkg/value"

// LegacyArguments returns a deep copy of args as Puppet hands them to its oldest
// functions: an argument that is undef becomes an empty string, rich scalars
// become their text, and references read as they do in a catalog.
func LegacyArguments(args value.Array) value.Array {
	converted := make(value.Array, len(args))
	for i, v := range args {
		if converted[i] = legacyValue(v); value.IsUndef(v) {
			converted[i] = value.String("")
		}
	}
	return converted
}

func legacyValue(v value.Value) value.Value {
	switch v := v.(type) {
	case value.Array:
		converted := make(value.Array, len(v))
		for i, element := range v {
			converted[i] = legacyValue(element)
		}
		return converted
	case *value.Hash:
		converted := value.NewHash(v.Len())
		for key, element := range v.All() {
			converted.Set(legacyValue(key), legacyValue(element))
		}
		return converted
	case value.Reference:
		v.Passed = true
		return v
	}
	switch v.TypeName() {
	case "Regexp", "SemVer", "SemVerRange", "Binary", "Timespan", "Timestamp":
		return value.String(v.String())
	}
	return v
}
