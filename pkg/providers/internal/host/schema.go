// Package host is the host resource type.
package host

import (
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:   "host",
	Doc:    "An entry in the hosts file.",
	Module: "puppetlabs-host_core",
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "The host's name."},
		{Name: "ensure", Property: true, Doc: "Whether the entry is present or absent."},
		{Name: "ip", Property: true, Doc: "The IPv4 or IPv6 address."},
		{Name: "host_aliases", Property: true, Doc: "Other names for the host."},
		{Name: "comment", Property: true, Doc: "A comment at the end of the line."},
		{Name: "target", Property: true, Doc: "The file; /etc/hosts by default."},
		{Name: "provider", Doc: "The implementation: parsed."},
	},
}
