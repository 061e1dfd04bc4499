// Package anchor is the anchor resource type.
package anchor

import (
	"github.com/bunraku-project/bunraku/pkg/providers/internal/originals"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:     "anchor",
	Doc:      "A point that other resources are ordered around, and that passes refreshes on.",
	Module:   "puppetlabs-stdlib",
	Original: originals.Anchor,
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "A name for the anchor."},
	},
}
