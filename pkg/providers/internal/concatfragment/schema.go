// Package concatfragment is the concat_fragment resource type.
package concatfragment

import (
	"github.com/bunraku-project/bunraku/pkg/providers/internal/originals"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:     "concat_fragment",
	Doc:      "One piece of a concat_file.",
	Module:   "puppetlabs-concat",
	Original: originals.Concat,
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "A name for the fragment, which breaks ties in the order."},
		{Name: "target", Doc: "The title or path of the file."},
		{Name: "tag", Doc: "The tag of the file, as another way to name it."},
		{Name: "content", Doc: "The text."},
		{Name: "source", Doc: "Where to copy the text from, or a list whose first that exists is used."},
		{Name: "order", Doc: "The fragment's place among the others; 10 by default."},
	},
}
