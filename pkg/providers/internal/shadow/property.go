package shadow

import (
	"slices"
	"strconv"

	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Present is the ensure of an account that exists.
const Present = value.String("present")

// Ensure returns the property ensure. wanted is empty if ensure is not managed.
func Ensure(exists bool, wanted string) resource.Property {
	p := resource.Property{Name: "ensure", Current: resource.Absent, Message: "created"}
	if exists {
		p.Current = Present
		p.Message = "removed"
	}
	if wanted != "" {
		p.Desired = value.String(wanted)
	}
	return p
}

// Number returns text as an Integer if it spells one, and otherwise as it is.
func Number(text string) value.Value {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return value.Integer(n)
	}
	return value.String(text)
}

// Membership returns a property whose value is a set of names. Unless exactly is set, wanted only adds to the current set.
func Membership(name string, current, wanted []string, managed, exactly bool) resource.Property {
	set := func(names []string) value.Array {
		sorted := slices.Sorted(slices.Values(names))
		return value.Strings(slices.Compact(sorted)...)
	}
	p := resource.Property{Name: name, Current: set(current)}
	switch {
	case managed && exactly:
		p.Desired = set(wanted)
	case managed:
		p.Desired = set(slices.Concat(current, wanted))
	}
	return p
}

// Parameters returns the current values of properties, leaving out any that are absent or empty lists.
func Parameters(properties []resource.Property) *value.Hash {
	parameters := value.NewHash(len(properties))
	for _, p := range properties {
		if !value.Identical(p.Current, resource.Absent) && !value.Identical(p.Current, value.Array{}) {
			parameters.Put(p.Name, p.Current)
		}
	}
	return parameters
}
