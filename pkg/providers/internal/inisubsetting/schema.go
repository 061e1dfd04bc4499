// Package inisubsetting is the ini_subsetting resource type.
package inisubsetting

import (
	"github.com/bunraku-project/bunraku/pkg/providers/internal/originals"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:       "ini_subsetting",
	Doc:        "One part of the value of a setting in an INI file.",
	Module:     "puppetlabs-inifile",
	Original:   originals.Inifile,
	WithQuirks: withQuirks,
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "A name for the part."},
		{Name: "ensure", Property: true, Doc: "Whether the part is present or absent."},
		{Name: "value", Property: true, Doc: "What follows the part's name."},
		{Name: "path", Doc: "The absolute path of the file."},
		{Name: "section", Doc: "The section; by default, the part before any."},
		{Name: "setting", Doc: "The key."},
		{Name: "subsetting", Doc: "The name that the part starts with."},
		{Name: "subsetting_separator", Doc: "The text between parts."},
		{Name: "subsetting_key_val_separator", Doc: "The text between a part's name and its value."},
		{Name: "key_val_separator", Doc: "The text between the key and the whole value."},
		{Name: "quote_char", Doc: "The quote around the whole value."},
		{Name: "use_exact_match", Doc: "Whether a part must match in its value as well as its name."},
		{Name: "insert_type", Doc: "Where a new part goes: start, end, before, after or index."},
		{Name: "insert_value", Doc: "The part or position that insert_type refers to."},
		{Name: "delete_if_empty", Doc: "Whether the setting goes when its last part does, as it does by default from inifile 4.3."},
		{Name: "show_diff", Doc: "Whether values may be shown: true, false, or md5 for their digests."},
		{Name: "provider", Doc: "The implementation: ruby."},
	},
}
