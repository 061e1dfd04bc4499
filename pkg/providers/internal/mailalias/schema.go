// Package mailalias is the mailalias resource type.
package mailalias

import (
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:   "mailalias",
	Doc:    "An entry in the mail aliases file.",
	Module: "puppetlabs-mailalias_core",
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "The alias."},
		{Name: "ensure", Property: true, Doc: "Whether the alias is present or absent."},
		{Name: "recipient", Property: true, Doc: "Where its mail goes."},
		{Name: "file", Property: true, Doc: "A file that lists the recipients, in place of recipient."},
		{Name: "target", Property: true, Doc: "The aliases file; /etc/aliases by default."},
		{Name: "provider", Doc: "The implementation: aliases."},
	},
}
