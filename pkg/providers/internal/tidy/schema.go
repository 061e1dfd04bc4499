// Package tidy is the tidy resource type.
package tidy

import (
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:           "tidy",
	Doc:            "A rule that removes undeclared files by name, age or size.",
	SharedIdentity: true,
	Attributes: []resource.Attribute{
		{Name: "path", Namevar: true, Doc: "The file or directory to tidy."},
		{Name: "recurse", Doc: "Whether to look below the directory, or how many levels."},
		{Name: "matches", Doc: "Patterns, of which a name must match one; it needs recurse."},
		{Name: "age", Doc: "How old a file must be, as a number and a unit from seconds to weeks; days by default."},
		{Name: "size", Doc: "How large a file must be, as a number and a unit from bytes to terabytes; with age, either is enough."},
		{Name: "type", Doc: "The time that age is measured from: atime, mtime or ctime."},
		{Name: "rmdirs", Doc: "Whether directories are removed too, if nothing would be left in them."},
		{Name: "max_files", Doc: "The most entries that recursion may find; 0 warns above 1,000."},
		{Name: "backup", Doc: "Accepted and not used: tidied files are never backed up."},
	},
}
