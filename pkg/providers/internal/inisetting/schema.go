// Package inisetting is the ini_setting resource type.
package inisetting

import (
	"github.com/bunraku-project/bunraku/pkg/providers/internal/originals"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:       "ini_setting",
	Doc:        "One setting in an INI file.",
	Module:     "puppetlabs-inifile",
	Original:   originals.Inifile,
	WithQuirks: withQuirks,
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "A name for the setting."},
		{Name: "ensure", Property: true, Doc: "Whether the setting is present or absent."},
		{Name: "value", Property: true, Doc: "The value, or after inifile 6.3.1 a list of values, each of which gets a line."},
		{Name: "path", Doc: "The absolute path of the file."},
		{Name: "section", Doc: "The section; by default, the part before any."},
		{Name: "setting", Doc: "The key."},
		{Name: "key_val_separator", Doc: "The text between key and value."},
		{Name: "section_prefix", Doc: "The text before a section's name."},
		{Name: "section_suffix", Doc: "The text after a section's name."},
		{Name: "indent_char", Doc: "The character that indents a new setting."},
		{Name: "indent_width", Doc: "How far a new setting is indented."},
		{Name: "force_new_section_creation", Doc: "Whether a missing section is created."},
		{Name: "refreshonly", Doc: "Whether the value is changed only when the resource is refreshed."},
		{Name: "show_diff", Doc: "Whether values may be shown: true, false, or md5 for their digests."},
		{Name: "provider", Doc: "The implementation: ruby."},
	},
}
