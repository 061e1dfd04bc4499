// Package concatfile is the concat_file resource type.
package concatfile

import (
	"github.com/bunraku-project/bunraku/pkg/providers/internal/originals"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:       "concat_file",
	Doc:        "A file that is put together from fragments.",
	Module:     "puppetlabs-concat",
	Original:   originals.Concat,
	WithQuirks: withQuirks,
	Attributes: []resource.Attribute{
		{Name: "path", Namevar: true, Doc: "The absolute path."},
		{Name: "ensure", Property: true, Doc: "Whether the file is present or absent."},
		{Name: "tag", Doc: "A tag by which fragments can join the file, or from concat 10 a list of them."},
		{Name: "order", Doc: "Whether fragments are sorted as numbers (numeric, the default) or as text (alpha)."},
		{Name: "format", Doc: "How fragments are joined: plain, or merged as yaml, json, json-array or json-pretty."},
		{Name: "force", Doc: "Whether fragments that are merged may give one key different values. The first value is then kept."},
		{Name: "ensure_newline", Doc: "Whether each fragment is made to end in a newline."},
		{Name: "create_empty_file", Doc: "Whether the file is created when it has no fragments."},
		{Name: "owner", Doc: "The owning user."},
		{Name: "group", Doc: "The owning group."},
		{Name: "mode", Doc: "The permissions."},
		{Name: "backup", Doc: "Where old content goes, as for a file."},
		{Name: "replace", Doc: "Whether a file that already exists may be replaced."},
		{Name: "show_diff", Doc: "Whether changes to the content may be shown."},
		{Name: "validate_cmd", Doc: "A command that must accept the new content, as for a file."},
		{Name: "selinux_ignore_defaults", Doc: "Whether to leave out the SELinux label that the policy gives the path."},
		{Name: "seluser", Doc: "The user of the SELinux label."},
		{Name: "selrole", Doc: "The role of the SELinux label."},
		{Name: "seltype", Doc: "The type of the SELinux label."},
		{Name: "selrange", Doc: "The range of the SELinux label."},
	},
}
