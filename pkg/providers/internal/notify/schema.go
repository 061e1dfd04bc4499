// Package notify is the notify resource type.
package notify

import (
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name: "notify",
	Doc:  "A message, logged as a change on every run.",
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "A name for the message."},
		{Name: "message", Property: true, Doc: "The text; the name by default."},
		{Name: "withpath", Doc: "Accepted and not used: the log always names the resource."},
	},
}
