// Package selboolean is the selboolean resource type.
package selboolean

import "github.com/bunraku-project/bunraku/pkg/resource"

// Schema describes the type.
var Schema = &resource.Schema{
	Name:   "selboolean",
	Doc:    "A switch in the SELinux policy.",
	Module: "puppetlabs-selinux_core",
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "The name of the boolean."},
		{Name: "value", Property: true, Doc: "Whether it is on or off; true and false mean the same."},
		{Name: "persistent", Doc: "Whether a change is also stored in the policy, and so outlasts a reboot."},
		{Name: "provider", Doc: "The implementation: getsetsebool."},
	},
}
