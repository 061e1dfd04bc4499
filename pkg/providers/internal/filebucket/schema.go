// Package filebucket is the filebucket resource type.
package filebucket

import (
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name: "filebucket",
	Doc:  "A place for the old content of files, which they name in backup.",
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "The name that a file gives in its backup attribute."},
		{Name: "path", Doc: "The directory of a bucket on the node, or false for the server's bucket."},
		{Name: "server", Doc: "Accepted and not used: the server is the one that the agent works with."},
		{Name: "port", Doc: "Accepted and not used, like server."},
	},
}
