// Package file is the file resource type.
//
// declare.go reads the attributes. read.go works out the wanted state of the path and compares it, with content.go for the content and
// source.go for sources. change.go makes the change, after backup.go has backed up the old content. recurse.go adds a resource for each
// file below a recursive one. On Windows, security.go maps the owner, group and mode to an access list. label.go has the SELinux label.
package file

import (
	"strings"

	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:       "file",
	Doc:        "A file, directory or symbolic link, or a whole tree of them.",
	ParseTitle: parseTitle,
	Attributes: []resource.Attribute{
		{Name: "path", Namevar: true, Doc: "The absolute path."},
		{Name: "ensure", Property: true, Doc: "What should be there: file, directory, link, present, absent, or a path to link to."},
		{Name: "content", Property: true, Doc: "The exact content, as a String or Binary."},
		{Name: "source", Doc: "Where to copy from: an absolute path or a file:, puppet:, http: or https: address, or a list whose first that exists is used."},
		{Name: "target", Property: true, Doc: "Where a link points."},
		{Name: "owner", Property: true, Doc: "The owning user, by name or number; any of a list is accepted, and the first is set."},
		{Name: "group", Property: true, Doc: "The owning group, by name or number; any of a list is accepted, and the first is set."},
		{Name: "mode", Property: true, Doc: "The permissions as a string, in octal or chmod's symbols; an octal mode makes a readable directory searchable."},
		{Name: "backup", Doc: "Where old content goes: the name of a filebucket, a suffix that starts with a dot, or false for nowhere."},
		{Name: "checksum", Doc: "How content is compared with its source: sha256 by default, another digest, mtime, ctime, etag or none."},
		{Name: "checksum_value", Property: true, Doc: "The digest that the content must have; a source that differs is refused."},
		{Name: "force", Doc: "Whether a directory may be removed or replaced."},
		{Name: "ignore", Doc: "Patterns for names that recursion neither copies nor purges."},
		{Name: "links", Doc: "Whether to manage a symbolic link itself, or follow it."},
		{Name: "max_files", Doc: "The most entries that recursion may find; 0 warns above 1,000, and -1 never does."},
		{Name: "purge", Doc: "Whether recursion removes what is neither declared nor in the source."},
		{Name: "recurse", Doc: "Whether to manage what is below a directory: true, false, or remote for only what the source has."},
		{Name: "recurselimit", Doc: "How many levels recursion descends."},
		{Name: "replace", Doc: "Whether something that already exists may be replaced."},
		{Name: "show_diff", Doc: "Whether changes to the content may be shown."},
		{Name: "source_permissions", Doc: "Whether owner, group and mode come from the source: ignore, use or use_when_creating."},
		{Name: "sourceselect", Doc: "Whether recursion copies the first source that exists, or all of them."},
		{Name: "staging_location", Doc: "A directory in which new content is validated."},
		{Name: "validate_cmd", Doc: "A command that must accept the new content, whose path replaces each %."},
		{Name: "validate_replacement", Doc: "The text that stands for the path in validate_cmd, in place of %."},
		{Name: "selinux_ignore_defaults", Doc: "Whether to leave out the SELinux label that the policy gives the path."},
		{Name: "seluser", Property: true, Doc: "The user of the SELinux label."},
		{Name: "selrole", Property: true, Doc: "The role of the SELinux label."},
		{Name: "seltype", Property: true, Doc: "The type of the SELinux label."},
		{Name: "selrange", Property: true, Doc: "The range of the SELinux label."},
		{Name: "ctime", Property: true, Doc: "The time of the last change to the inode, which can only be audited."},
		{Name: "mtime", Property: true, Doc: "The time of the last change to the content, which can only be audited."},
		{Name: "type", Property: true, Doc: "The kind of thing at the path, which can only be audited."},
		{Name: "provider", Doc: "The implementation: posix, or windows."},
	},
}

// parseTitle drops trailing slashes, except the one that makes a root: "/" or "C:/".
func parseTitle(title string) *value.Hash {
	if title == "" {
		return nil
	}
	path := strings.TrimRight(title, "/")
	if path != title && (path == "" || len(path) > 1 && strings.HasSuffix(path, ":")) {
		path += "/"
	}
	return value.NewHash(1).Put("path", value.String(path))
}
