// Package user is the user resource type.
package user

import (
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:      "user",
	Doc:       "A local user account.",
	Providers: []string{"useradd", "windows_adsi"},
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "The login name."},
		{Name: "ensure", Property: true, Doc: "Whether the account is present or absent, or on Solaris a role."},
		{Name: "uid", Property: true, Doc: "The user's number."},
		{Name: "gid", Property: true, Doc: "The primary group, by name or number."},
		{Name: "groups", Property: true, Doc: "The other groups that the user is in."},
		{Name: "comment", Property: true, Doc: "The description, usually a full name."},
		{Name: "home", Property: true, Doc: "The home directory."},
		{Name: "shell", Property: true, Doc: "The login shell."},
		{Name: "password", Secret: true, Property: true, Doc: "The password, hashed as the system stores it, or on Windows in clear."},
		{Name: "password_min_age", Property: true, Doc: "The days before the password may be changed again."},
		{Name: "password_max_age", Property: true, Doc: "The days after which the password must be changed."},
		{Name: "password_warn_days", Property: true, Doc: "The days of warning before the password expires."},
		{Name: "expiry", Property: true, Doc: "The last day of the account, as YYYY-MM-DD, or absent."},
		{Name: "salt", Secret: true, Property: true, Doc: "The salt of the password, on macOS."},
		{Name: "iterations", Property: true, Doc: "The rounds with which the password is hashed, on macOS."},
		{Name: "loginclass", Property: true, Doc: "The login class, on BSD."},
		{Name: "roles", Property: true, Doc: "The user's roles, on Solaris, or rights, on Windows."},
		{Name: "auths", Property: true, Doc: "The user's authorisations, on Solaris."},
		{Name: "profiles", Property: true, Doc: "The user's profiles, on Solaris."},
		{Name: "keys", Property: true, Doc: "Further key=value settings, on Solaris."},
		{Name: "project", Property: true, Doc: "The user's project, on Solaris."},
		{Name: "attributes", Property: true, Doc: "Further key=value settings, on AIX."},
		{Name: "membership", Doc: "Whether groups is the whole list (inclusive) or a part of it (minimum)."},
		{Name: "role_membership", Doc: "Whether roles is the whole list or a part of it."},
		{Name: "auth_membership", Doc: "Whether auths is the whole list or a part of it."},
		{Name: "profile_membership", Doc: "Whether profiles is the whole list or a part of it."},
		{Name: "key_membership", Doc: "Whether keys is the whole list or a part of it."},
		{Name: "attribute_membership", Doc: "Whether attributes is the whole list or a part of it."},
		{Name: "system", Doc: "Whether a new account takes a number from the system's range."},
		{Name: "allowdupe", Doc: "Whether the number may be shared with another user."},
		{Name: "managehome", Doc: "Whether the home directory is created and removed with the account."},
		{Name: "purge_ssh_keys", Doc: "Whether to remove authorised keys that are not declared, or from which files."},
		{Name: "forcelocal", Doc: "Whether to look only at local files, and not at a directory service."},
		{Name: "ia_load_module", Doc: "The module that stores the account, on AIX."},
		{Name: "provider", Doc: "The tools that manage accounts."},
	},
}
