package survey

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
)

// libraryProviders lists the providers of built-in types that the library of Puppet 7 or 8 has.
func libraryProviders(typeName string) []string {
	byType := map[string]string{
		"package": `aix appdmg apple apt aptitude aptrpm blastwave dnf dnfmodule dpkg fink freebsd gem hpux macports nim openbsd opkg
			pacman pip pip2 pip3 pkg pkgdmg pkgin pkgng pkgutil portage ports portupgrade puppet_gem puppetserver_gem rpm rug sun
			sunfreeware tdnf up2date urpmi windows xbps yum zypper`,
		"service": `base bsd daemontools debian freebsd gentoo init launchd openbsd openrc openwrt rcng redhat runit service smf src
			systemd upstart windows`,
		"user":  "aix directoryservice hpuxuseradd ldap openbsd pw user_role_add useradd windows_adsi",
		"group": "aix directoryservice groupadd ldap pw windows_adsi",
	}
	return strings.Fields(byType[typeName])
}

// HasRubyProvider reports whether a module, or Puppet's library, has a provider for a built-in type.
func HasRubyProvider(env *environment.Environment, typeName, provider string) bool {
	isIn := func(dir string) bool {
		return environment.Exists(filepath.Join(dir, "lib", "puppet", "provider", typeName, provider+".rb"))
	}
	isInModule := slices.ContainsFunc(env.Modules(), func(module *environment.Module) bool { return isIn(module.Dir) })
	return isInModule || env.Dir != "" && isIn(env.Dir) || slices.Contains(libraryProviders(typeName), provider)
}

// provider notes a provider that a resource names, and that is not built in.
func (s *surveyor) provider(at diag.Location, typeName, provider string) {
	what := "the " + typeName + " provider " + provider
	if HasRubyProvider(s.env, typeName, provider) {
		s.needsLibrary(at, what)
	} else {
		s.unsupported(at, what+", which is neither built in, nor in a module here or in Puppet's library")
	}
}

// providerFile notes a module's provider for a built-in type. The providers of a module's own type are reported with that type.
func (s *surveyor) providerFile(at diag.Location, typeName, provider string) {
	// A type that cannot be loaded is noted where it is used.
	found, _ := s.program.FindType(typeName)
	if found.Schema != nil && found.Schema.Providers != nil && !slices.Contains(found.Schema.Providers, provider) {
		s.needsLibrary(at, "the "+typeName+" provider "+provider)
	}
}
