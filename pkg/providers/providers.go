// Package providers lists the resource types that are built in.
//
// Each type is a folder under internal, with its schema and its provider, and one line in [Types].
package providers

import (
	"github.com/bunraku-project/bunraku/pkg/providers/internal/acl"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/anchor"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/augeas"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/concatfile"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/concatfragment"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/cron"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/exec"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/file"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/filebucket"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/fileline"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/group"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/host"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/inisetting"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/inisubsetting"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/mailalias"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/mount"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/notify"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/packages"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/registry"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/resources"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/schedule"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/selboolean"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/selmodule"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/service"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/sshauthorizedkey"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/sshkey"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/stage"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tidy"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/user"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/yumrepo"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Types returns every built-in type.
func Types() []resource.Type {
	return []resource.Type{
		{Schema: acl.Schema, NewProvider: acl.NewProvider, DefaultProvider: always("windows")},
		{Schema: anchor.Schema, NewProvider: anchor.NewProvider},
		{Schema: augeas.Schema, NewProvider: notOnWindows(augeas.NewProvider), ClaimsFiles: true, DefaultProvider: always("augeas")},
		{Schema: concatfile.Schema, NewProvider: concatfile.NewProvider, ClaimsFiles: true},
		{Schema: concatfragment.Schema, NewProvider: concatfragment.NewProvider},
		{Schema: cron.Schema, NewProvider: notOnWindows(cron.NewProvider), ClaimsFiles: true, DefaultProvider: always("crontab")},
		{Schema: exec.Schema, NewProvider: exec.NewProvider, DefaultProvider: bySystem("posix", "windows")},
		{Schema: file.Schema, NewProvider: file.NewProvider, ClaimsFiles: true, DefaultProvider: bySystem("posix", "windows")},
		{Schema: filebucket.Schema, NewProvider: filebucket.NewProvider},
		{Schema: fileline.Schema, NewProvider: fileline.NewProvider, ClaimsFiles: true, DefaultProvider: always("ruby")},
		{Schema: group.Schema, NewProvider: group.NewProvider, DefaultProvider: bySystem("groupadd", "windows_adsi")},
		{Schema: host.Schema, NewProvider: host.NewProvider, ClaimsFiles: true, DefaultProvider: always("parsed")},
		{Schema: inisetting.Schema, NewProvider: inisetting.NewProvider, ClaimsFiles: true, DefaultProvider: always("ruby")},
		{Schema: inisubsetting.Schema, NewProvider: inisubsetting.NewProvider, ClaimsFiles: true, DefaultProvider: always("ruby")},
		{Schema: mailalias.Schema, NewProvider: notOnWindows(mailalias.NewProvider), ClaimsFiles: true, DefaultProvider: always("aliases")},
		{Schema: mount.Schema, NewProvider: notOnWindows(mount.NewProvider), ClaimsFiles: true, DefaultProvider: always("parsed")},
		{Schema: notify.Schema, NewProvider: notify.NewProvider},
		{Schema: packages.Schema, NewProvider: packages.NewProvider, DefaultProvider: packages.DefaultProvider},
		{Schema: registry.KeySchema, NewProvider: registry.NewKeyProvider, DefaultProvider: always("registry")},
		{Schema: registry.ValueSchema, NewProvider: registry.NewValueProvider, DefaultProvider: always("registry")},
		{Schema: resources.Schema, NewProvider: resources.NewProvider},
		{Schema: schedule.Schema, NewProvider: schedule.NewProvider},
		{Schema: selboolean.Schema, NewProvider: notOnWindows(selboolean.NewProvider), DefaultProvider: always("getsetsebool")},
		{Schema: selmodule.Schema, NewProvider: notOnWindows(selmodule.NewProvider), DefaultProvider: always("semodule")},
		{Schema: service.Schema, NewProvider: service.NewProvider, DefaultProvider: service.DefaultProvider},
		{Schema: sshauthorizedkey.Schema, NewProvider: notOnWindows(sshauthorizedkey.NewProvider), ClaimsFiles: true, DefaultProvider: always("parsed")},
		{Schema: sshkey.Schema, NewProvider: notOnWindows(sshkey.NewProvider), ClaimsFiles: true, DefaultProvider: always("parsed")},
		{Schema: stage.Schema},
		{Schema: tidy.Schema, NewProvider: tidy.NewProvider},
		{Schema: user.Schema, NewProvider: user.NewProvider, DefaultProvider: bySystem("useradd", "windows_adsi")},
		{Schema: yumrepo.Schema, NewProvider: notOnWindows(yumrepo.NewProvider), ClaimsFiles: true, DefaultProvider: always("inifile")},
	}
}

// Schemas returns the schemas of [Types], which are all that a compiler needs.
func Schemas() []*resource.Schema {
	types := Types()
	schemas := make([]*resource.Schema, len(types))
	for i := range types {
		schemas[i] = types[i].Schema
	}
	return schemas
}

// always gives the default provider of a type that has only one.
func always(provider string) func(*value.Hash) string {
	return func(*value.Hash) string { return provider }
}

// bySystem gives the default provider of a type that has one for Unix and one for Windows.
func bySystem(unix, windows string) func(*value.Hash) string {
	return func(facts *value.Hash) string {
		if tool.ForWindows(facts) {
			return windows
		}
		return unix
	}
}
