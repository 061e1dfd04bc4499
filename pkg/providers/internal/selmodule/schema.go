// Package selmodule is the selmodule resource type.
package selmodule

import "github.com/bunraku-project/bunraku/pkg/resource"

// Schema describes the type.
var Schema = &resource.Schema{
	Name:   "selmodule",
	Doc:    "A compiled module of the SELinux policy.",
	Module: "puppetlabs-selinux_core",
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "The name of the module, without .pp."},
		{Name: "ensure", Property: true, Doc: "Whether the module is present in the policy, or absent."},
		{Name: "selmoduledir", Doc: "The directory that holds NAME.pp; /usr/share/selinux/targeted by default."},
		{Name: "selmodulepath", Doc: "The path of the module's file, in place of selmoduledir."},
		{Name: "syncversion", Property: true, Doc: "Whether the module is loaded again when its file has another version."},
		{Name: "provider", Doc: "The implementation: semodule."},
	},
}
