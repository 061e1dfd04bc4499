// Package group is the group resource type.
package group

import (
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:      "group",
	Doc:       "A local group.",
	Providers: []string{"groupadd", "windows_adsi"},
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "The group's name."},
		{Name: "ensure", Property: true, Doc: "Whether the group is present or absent."},
		{Name: "gid", Property: true, Doc: "The group's number."},
		{Name: "members", Property: true, Doc: "The users in the group."},
		{Name: "attributes", Property: true, Doc: "Further key=value settings, on AIX."},
		{Name: "auth_membership", Doc: "Whether members is the whole list."},
		{Name: "attribute_membership", Doc: "Whether attributes is the whole list (inclusive) or a part of it (minimum)."},
		{Name: "system", Doc: "Whether a new group takes a number from the system's range."},
		{Name: "allowdupe", Doc: "Whether the number may be shared with another group."},
		{Name: "forcelocal", Doc: "Whether to look only at local files, and not at a directory service."},
		{Name: "ia_load_module", Doc: "The module that stores the group, on AIX."},
		{Name: "provider", Doc: "The tools that manage groups."},
	},
}
