// Package sshkey is the sshkey resource type.
package sshkey

import (
	"strings"

	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:       "sshkey",
	Doc:        "The public key of a host, in a file of known hosts.",
	ParseTitle: parseTitle,
	Module:     "puppetlabs-sshkeys_core",
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "The host's name."},
		{Name: "type", Namevar: true, Doc: "The key's algorithm, which a title can give after an @."},
		{Name: "ensure", Property: true, Doc: "Whether the key is present or absent."},
		{Name: "key", Property: true, Doc: "The key, in Base64."},
		{Name: "host_aliases", Property: true, Doc: "Other names for the host."},
		{Name: "target", Property: true, Doc: "The file; the system's ssh_known_hosts by default."},
		{Name: "provider", Doc: "The implementation: parsed."},
	},
}

// parseTitle reads "host" or "host@type". The type may itself hold an @.
func parseTitle(title string) *value.Hash {
	if title == "" {
		return nil
	}
	name, algorithm, typed := strings.Cut(title, "@")
	implied := value.NewHash(2).Put("name", value.String(name))
	if typed {
		implied.Put("type", value.String(algorithm))
	}
	return implied
}
