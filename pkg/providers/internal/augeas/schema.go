// Package augeas is the augeas resource type.
package augeas

import (
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:   "augeas",
	Doc:    "Changes to configuration files, made through Augeas.",
	Module: "puppetlabs-augeas_core",
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "A name for the changes."},
		{Name: "returns", Property: true, Doc: "The status that means success, which is not meant to be set."},
		{Name: "changes", Doc: "The Augeas commands."},
		{Name: "onlyif", Doc: "A test of the tree that must hold for the changes to be made."},
		{Name: "context", Doc: "The path that relative paths start from."},
		{Name: "incl", Doc: "The only file to load; it needs lens."},
		{Name: "lens", Doc: "The lens for incl."},
		{Name: "load_path", Doc: "Further directories of lenses."},
		{Name: "root", Doc: "The directory that stands for /."},
		{Name: "force", Doc: "Whether the changes are made even if they would alter nothing."},
		{Name: "type_check", Doc: "Whether lenses are checked as they load."},
		{Name: "show_diff", Doc: "Whether changes to the files may be shown."},
		{Name: "provider", Doc: "The implementation: augeas."},
	},
}
