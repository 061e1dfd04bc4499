// Package stage is the stage resource type.
package stage

import (
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name: "stage",
	Doc:  "A group of classes that is ordered as a whole against other stages.",
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "The name that a class gives in its stage metaparameter."},
	},
}
