package core

import "github.com/bunraku-project/bunraku/pkg/value"

// AddLegacy adds the flat names that facts had before they were structured.
func AddLegacy(facts *value.Hash) {
	for _, fact := range [...]struct{ name, path string }{
		{"architecture", "os.architecture"},
		{"domain", "networking.domain"},
		{"fqdn", "networking.fqdn"},
		{"gid", "identity.group"},
		{"hardwaremodel", "os.hardware"},
		{"hostname", "networking.hostname"},
		{"id", "identity.user"},
		{"lsbdistcodename", "os.distro.codename"},
		{"lsbdistdescription", "os.distro.description"},
		{"lsbdistid", "os.distro.id"},
		{"lsbdistrelease", "os.distro.release.full"},
		{"lsbmajdistrelease", "os.distro.release.major"},
		{"lsbminordistrelease", "os.distro.release.minor"},
		{"operatingsystem", "os.name"},
		{"operatingsystemmajrelease", "os.release.major"},
		{"operatingsystemrelease", "os.release.full"},
		{"osfamily", "os.family"},
		{"selinux", "os.selinux.enabled"},
		{"selinux_config_mode", "os.selinux.config_mode"},
		{"selinux_config_policy", "os.selinux.config_policy"},
		{"selinux_current_mode", "os.selinux.current_mode"},
		{"selinux_enforced", "os.selinux.enforced"},
		{"selinux_policyversion", "os.selinux.policy_version"},
	} {
		if found := Dig(facts, fact.path); !value.IsUndef(found) {
			facts.Put(fact.name, found)
		}
	}
}
