package core

import (
	"cmp"
	"context"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// distribution has a Linux distribution's ID in os-release, Facter's names for
// it, and the file from which Facter reads its release.
type distribution struct{ id, name, family, releaseFile string }

// distributions lists those that have a name or a family of their own in Facter.
var distributions = [...]distribution{
	{"debian", "Debian", "Debian", "/etc/debian_version"},
	{"raspbian", "Raspbian", "Debian", "/etc/debian_version"},
	{"ubuntu", "Ubuntu", "Debian", ""},
	{"rhel", "RedHat", "RedHat", "/etc/redhat-release"},
	{"centos", "CentOS", "RedHat", "/etc/redhat-release"},
	{"rocky", "Rocky", "RedHat", "/etc/redhat-release"},
	{"almalinux", "AlmaLinux", "RedHat", "/etc/redhat-release"},
	{"ol", "OracleLinux", "RedHat", "/etc/oracle-release"},
	{"fedora", "Fedora", "RedHat", ""},
	{"amzn", "Amazon", "RedHat", ""},
	{"sles", "SLES", "Suse", ""},
	{"opensuse-leap", "openSUSE", "Suse", ""},
	{"suse", "SuSE", "Suse", ""},
	{"arch", "Archlinux", "Archlinux", ""},
	{"gentoo", "Gentoo", "Gentoo", "/etc/gentoo-release"},
	{"alpine", "Alpine", "Alpine", "/etc/alpine-release"},
}

func resolveOS(_ context.Context, m *machine, facts *value.Hash) {
	about := readOSRelease(m)
	d := identify(about["ID"], about["ID_LIKE"], m.kernel)
	full := cmp.Or(about["VERSION_ID"], m.release)
	description := about["PRETTY_NAME"]
	codename := about["VERSION_CODENAME"]
	if d.releaseFile != "" {
		text := m.read(d.releaseFile)
		if _, rest, isSentence := strings.Cut(text, " release "); isSentence {
			description = text
			text, rest, _ = strings.Cut(rest, " ")
			codename = cmp.Or(codename, strings.Trim(rest, "()"))
		}
		full = cmp.Or(text, full)
	}
	major, minor, _ := strings.Cut(full, ".")
	minor, _, _ = strings.Cut(minor, ".")
	switch {
	case d.name == "Ubuntu":
		major = full
		minor = ""
	case len(minor) > 1 && d.family == "Debian":
		minor = strings.TrimPrefix(minor, "0")
	}
	release := texts("full", full, "major", major, "minor", minor)

	system := texts("architecture", architecture(m.hardware, d.family))
	if len(about) > 0 {
		system.Put("distro", texts("codename", codename, "description", description, "id", d.name).Put("release", release))
	}
	putTexts(system, "family", d.family, "hardware", m.hardware, "name", d.name)
	facts.Put("os", system.Put("release", release).Put("selinux", selinux(m)))
}

func readOSRelease(m *machine) map[string]string {
	return settings(cmp.Or(m.read("/etc/os-release"), m.read("/usr/lib/os-release")))
}

// identify finds a distribution by the ID and ID_LIKE of os-release. One that is not listed is named
// after its ID, and gets the family of the first listed one that it is like.
func identify(id, like, kernel string) distribution {
	name := kernel
	if id != "" {
		name = strings.ToUpper(id[:1]) + id[1:]
	}
	for candidate := range strings.FieldsSeq(id + " " + like) {
		for _, d := range distributions {
			if d.id == id {
				return d
			}
			if d.id == candidate {
				return distribution{name: name, family: d.family}
			}
		}
	}
	return distribution{name: name, family: name}
}

func architecture(hardware, family string) string {
	switch {
	case hardware == "x86_64" && (family == "Debian" || family == "Gentoo"):
		return "amd64"
	case len(hardware) == 4 && hardware[0] == 'i' && strings.HasSuffix(hardware, "86"):
		return "i386"
	}
	return hardware
}

func selinux(m *machine) *value.Hash {
	enforce := m.read("/sys/fs/selinux/enforce")
	if enforce == "" {
		return value.NewHash(1).Put("enabled", value.Boolean(false))
	}
	config := settings(m.read("/etc/selinux/config"))
	mode := "permissive"
	if enforce == "1" {
		mode = "enforcing"
	}
	state := texts("config_mode", config["SELINUX"], "config_policy", config["SELINUXTYPE"], "current_mode", mode).
		Put("enabled", value.Boolean(true)).Put("enforced", value.Boolean(enforce == "1"))
	putTexts(state, "policy_version", m.read("/sys/fs/selinux/policyvers"))
	return state
}
