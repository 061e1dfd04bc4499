// Package resources is the resources resource type.
package resources

import (
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name: "resources",
	Doc:  "A rule for all the resources of another type, such as removing those not declared.",
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "The type that the rule is about."},
		{Name: "purge", Doc: "Whether to remove the resources of that type that are not declared."},
		{Name: "unless_system_user", Doc: "Whether to spare system users, or the highest number to spare."},
		{Name: "unless_uid", Doc: "The numbers of further users to spare."},
	},
}
