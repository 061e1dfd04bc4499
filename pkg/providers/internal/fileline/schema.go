// Package fileline is the file_line resource type.
package fileline

import (
	"github.com/bunraku-project/bunraku/pkg/providers/internal/originals"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:     "file_line",
	Doc:      "One line in a file that is otherwise left alone.",
	Module:   "puppetlabs-stdlib",
	Original: originals.FileLine,
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "A name for the line."},
		{Name: "ensure", Property: true, Doc: "Whether the line is present or absent."},
		{Name: "line", Property: true, Doc: "The whole line."},
		{Name: "path", Doc: "The absolute path of the file."},
		{Name: "match", Doc: "A regular expression for the line to replace."},
		{Name: "match_for_absence", Doc: "Whether absent removes the lines that match, and not the one equal to line."},
		{Name: "multiple", Doc: "Whether match or after may find several lines."},
		{Name: "after", Doc: "A regular expression for the line that a new one follows."},
		{Name: "replace", Doc: "Whether a line that matches is replaced."},
		{Name: "replace_all_matches_not_matching_line", Doc: "Whether matching lines are replaced even if the line is already there."},
		{Name: "append_on_no_match", Doc: "Whether the line is added when nothing matches."},
		{Name: "encoding", Doc: "The file's encoding, if it is not UTF-8."},
		{Name: "provider", Doc: "The implementation: ruby."},
	},
}
