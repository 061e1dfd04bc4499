// Package acl is the acl resource type, for the access lists of Windows.
package acl

import (
	"github.com/bunraku-project/bunraku/pkg/providers/internal/originals"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:           "acl",
	Doc:            "The access list, owner and group of a Windows file or folder.",
	Module:         "puppetlabs-acl",
	Original:       originals.ACL,
	ModuleOptional: true,
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "A name for the resource, and the target if none is given."},
		{Name: "target", Doc: "The path of the file or folder. Several resources may share one."},
		{Name: "target_type", Doc: "There is only file, which includes folders."},
		{Name: "permissions", Property: true, Doc: "The entries in order, as hashes of identity, rights, and optionally perm_type, child_types, affects and mask."},
		{Name: "owner", Property: true, Doc: "The owner, by name or SID."},
		{Name: "group", Property: true, Doc: "The group, by name or SID."},
		{Name: "inherit_parent_permissions", Property: true, Doc: "Whether the parent's entries apply too. The default is true."},
		{Name: "purge", Doc: "Whether to remove the entries that are not listed (true), or those that are (listed_permissions)."},
		{Name: "provider", Doc: "There is only windows."},
	},
}
