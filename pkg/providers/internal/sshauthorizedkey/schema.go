// Package sshauthorizedkey is the ssh_authorized_key resource type.
package sshauthorizedkey

import (
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:   "ssh_authorized_key",
	Doc:    "A public key that may log in as a user.",
	Module: "puppetlabs-sshkeys_core",
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "The comment that ends the key's line, and tells it from others."},
		{Name: "ensure", Property: true, Doc: "Whether the key is present or absent."},
		{Name: "type", Property: true, Doc: "The key's algorithm."},
		{Name: "key", Property: true, Doc: "The key, in Base64."},
		{Name: "user", Property: true, Doc: "The user that it logs in as."},
		{Name: "options", Property: true, Doc: "Restrictions on the key, such as from or command."},
		{Name: "target", Property: true, Doc: "The file; the user's .ssh/authorized_keys by default."},
		{Name: "drop_privileges", Doc: "Whether the file is written as the user."},
		{Name: "provider", Doc: "The implementation: parsed."},
	},
}
