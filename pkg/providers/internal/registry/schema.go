// Package registry is the registry_key and registry_value resource types.
package registry

import (
	"github.com/bunraku-project/bunraku/pkg/providers/internal/originals"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// KeySchema describes registry_key.
var KeySchema = &resource.Schema{
	Name:           "registry_key",
	Doc:            "A key in the Windows registry.",
	Module:         "puppetlabs-registry",
	Original:       originals.Registry,
	ModuleOptional: true,
	Attributes: []resource.Attribute{
		{Name: "path", Namevar: true, Doc: "The key, under HKLM, HKCR or HKU. The prefix 32: chooses the view of 32-bit programs."},
		{Name: "ensure", Property: true, Doc: "Whether the key is present or absent."},
		{Name: "purge_values", Doc: "Whether to remove the key's values that are not declared."},
		{Name: "provider", Doc: "There is only registry."},
	},
}

// ValueSchema describes registry_value.
var ValueSchema = &resource.Schema{
	Name:           "registry_value",
	Doc:            "A value in the Windows registry.",
	Module:         "puppetlabs-registry",
	Original:       originals.Registry,
	ModuleOptional: true,
	Attributes: []resource.Attribute{
		{Name: "path", Namevar: true, Doc: "The key, a backslash, and the value's name, which is empty for the default value. Two backslashes go before a name that has one."},
		{Name: "ensure", Property: true, Doc: "Whether the value is present or absent."},
		{Name: "type", Property: true, Doc: "The kind of data: string, expand, array, dword, qword or binary."},
		{Name: "data", Property: true, Doc: "What the value holds. Binary data is written as pairs of hexadecimal digits."},
		{Name: "provider", Doc: "There is only registry."},
	},
}
