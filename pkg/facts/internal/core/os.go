package core

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// resolveOS gives the fact "os". Hiera's paths are made of its parts, so each is spelled
// exactly as Facter spells it, even where that is odd, as the family "Redhat" of Photon is.
func resolveOS(ctx context.Context, m *machine, facts *value.Hash) {
	d := identify(m)
	system := texts("architecture", d.architecture())
	putHash(system, "distro", d.distro(ctx))
	putTexts(system, "family", d.family(), "hardware", m.hardware, "name", d.name())
	putHash(system, "release", d.release(ctx))
	system.Put("selinux", selinux(m))
	putHash(system, "support", texts("end", d.osRelease["SUPPORT_END"]))
	facts.Put("os", system)
}

// distribution is a Linux distribution, as its release files describe it.
type distribution struct {
	*machine
	osRelease map[string]string
	// lineage lists the IDs of the distribution and of its ancestors, such as linuxmint, ubuntu and debian. It is empty if Facter knows
	// neither the distribution nor any in its ID_LIKE.
	lineage []string
}

func identify(m *machine) *distribution {
	osRelease := cmp.Or(m.read("/etc/os-release"), m.read("/usr/lib/os-release"))
	d := &distribution{machine: m, osRelease: settings(osRelease)}
	id := strings.ToLower(d.osRelease["ID"])
	switch {
	case m.has("/etc/arch-release"):
		id = "archlinux"
	case m.has("/etc/devuan_version"):
		id = "devuan"
	case id == "" && m.has("/etc/redhat-release"):
		id = "rhel"
	case id == "sles_sap" || strings.Contains(id, "opensuse"):
		id = "sles"
	}
	for candidate := range strings.FieldsSeq(id + " " + d.osRelease["ID_LIKE"]) {
		d.lineage = lineageOf(candidate)
		if d.lineage != nil {
			break
		}
	}
	return d
}

// lineageOf returns nil for an ID that Facter has no rules for.
func lineageOf(id string) []string {
	switch id {
	case "linuxmint":
		return []string{id, "ubuntu", "debian"}
	case "ubuntu", "devuan", "raspbian", "elementary":
		return []string{id, "debian"}
	case "fedora", "centos", "scientific", "amzn", "ol", "oel", "ovs", "mariner", "azurelinux":
		return []string{id, "rhel"}
	case "opensuse", "sled":
		return []string{id, "sles"}
	case "debian", "rhel", "sles", "archlinux", "gentoo", "alpine", "photon", "slackware", "mageia", "openwrt":
		return []string{id}
	}
	return nil
}

// is reports whether the distribution has an ID, or descends from the one that has it.
func (d *distribution) is(id string) bool { return slices.Contains(d.lineage, id) }

func (d *distribution) architecture() string {
	switch hardware := d.hardware; {
	case hardware == "x86_64" && d.is("debian"):
		return "amd64"
	case len(hardware) == 4 && hardware[0] == 'i' && strings.HasSuffix(hardware, "86"):
		return "i386"
	default:
		return hardware
	}
}

// name shortens the NAME of os-release to one word.
func (d *distribution) name() string {
	words := strings.Fields(d.osRelease["NAME"])
	lower := strings.ToLower(d.osRelease["NAME"])
	switch {
	case d.is("linuxmint"):
		return capitalize(d.osRelease["ID"])
	case len(words) == 0 && d.is("rhel"):
		line := parseReleaseLine(d.read("/etc/redhat-release"))
		return joinFirstTwo(line.vendor)
	case len(words) == 0:
		return cmp.Or(capitalize(d.osRelease["ID"]), d.kernel)
	case strings.HasPrefix(lower, "sles"):
		return "SLES"
	case strings.HasPrefix(lower, "red"), strings.HasPrefix(lower, "oracle"):
		return joinFirstTwo(words)
	case strings.HasPrefix(lower, "arch"), strings.HasPrefix(lower, "manjaro"):
		return capitalize(joinFirstTwo(words))
	case strings.HasSuffix(lower, "azure linux"):
		return "AzureLinux"
	case strings.HasSuffix(lower, "mariner"):
		return words[len(words)-1]
	case strings.HasPrefix(lower, "virtuozzo"):
		return words[0] + "Linux"
	}
	return words[0]
}

func (d *distribution) family() string {
	switch {
	case d.is("rhel"):
		return "RedHat"
	case d.is("sles"):
		return "Suse"
	}
	// The first family that has one of its words anywhere in the IDs wins.
	ids := cmp.Or(d.osRelease["ID_LIKE"], d.osRelease["ID"])
	for _, family := range []struct{ name, words string }{
		{name: "Redhat", words: "redhat rhel fedora centos scientific ascendos cloudlinux psbm oraclelinux ovs oel amazon xenserver xcp-ng virtuozzo photon mariner azurelinux"},
		{name: "Debian", words: "debian ubuntu huaweios linuxmint devuan kde"},
		{name: "Suse", words: "sles sled suse"},
		{name: "Gentoo", words: "gentoo"},
		{name: "Archlinux", words: "arch manjaro"},
		{name: "Mandrake", words: "mandrake mandriva mageia"},
	} {
		for word := range strings.FieldsSeq(family.words) {
			if strings.Contains(strings.ToLower(ids), word) {
				return family.name
			}
		}
	}
	return cmp.Or(capitalize(ids), d.kernel)
}

// release gives os.release.
func (d *distribution) release(ctx context.Context) *value.Hash {
	switch {
	case d.is("archlinux"), d.lineage == nil && len(d.osRelease) == 0:
		// Such a system has no release of its own, so its kernel's release is used.
		return splitRelease(d.machine.release)
	case d.lineage == nil, d.is("ubuntu") && !d.is("linuxmint"):
		return wholeRelease(d.versionID())
	}
	return splitRelease(cmp.Or(d.ownVersion(ctx), d.versionID()))
}

// ownVersion returns the version in the release file that is peculiar to the distribution, or "".
func (d *distribution) ownVersion(ctx context.Context) string {
	const afterRelease = `release (\d[\d.]*)`
	switch {
	case d.is("linuxmint"):
		return d.find("/etc/linuxmint/info", `(?m)^RELEASE=(\d+)`)
	case d.is("devuan"):
		return d.read("/etc/devuan_version")
	case d.is("debian"):
		return d.read("/etc/debian_version")
	case d.is("amzn"):
		version := d.find("/etc/system-release", afterRelease)
		if version == "2023" {
			// The first releases of Amazon Linux 2023 have their full version only in the package.
			output := d.run(ctx, "rpm", "--query", "--queryformat", `%{NAME}\n%{VERSION}\n`, "--file", "/etc/os-release")
			about := strings.Split(output, "\n")
			if len(about) > 1 {
				return about[1]
			}
		}
		return version
	case d.is("ol"):
		return d.find("/etc/oracle-release", afterRelease)
	case d.is("oel"):
		return d.find("/etc/enterprise-release", afterRelease)
	case d.is("ovs"):
		return d.find("/etc/ovs-release", afterRelease)
	case d.is("mariner"):
		return d.find("/etc/mariner-release", `CBL-Mariner ([\d.]+)`)
	case d.is("azurelinux"):
		return d.find("/etc/azurelinux-release", `AZURELINUX_BUILD_NUMBER=([\d.]+)`)
	case d.is("rhel"):
		return parseReleaseLine(d.read("/etc/redhat-release")).version
	case d.is("gentoo"):
		return d.find("/etc/gentoo-release", afterRelease)
	case d.is("mageia"):
		return d.find("/etc/mageia-release", afterRelease)
	case d.is("alpine"):
		return d.read("/etc/alpine-release")
	case d.is("photon"):
		return d.find("/etc/lsb-release", `DISTRIB_RELEASE="(\d+\.\d+)`)
	case d.is("slackware"):
		return d.find("/etc/slackware-version", `Slackware ([\d.]+)`)
	case d.is("openwrt"):
		return d.find("/etc/openwrt_version", `(?m)^(\d+\.\d+.*)`)
	}
	return ""
}

// versionID returns the VERSION_ID of os-release. Facter adds ".0" to one that has no dot.
func (d *distribution) versionID() string {
	version := d.osRelease["VERSION_ID"]
	if version == "" || strings.Contains(version, ".") {
		return version
	}
	return version + ".0"
}

// find returns the text that the pattern's group matches in a file, or "".
func (d *distribution) find(path, pattern string) string {
	match := regexp.MustCompile(pattern).FindStringSubmatch(d.read(path))
	if match == nil {
		return ""
	}
	return match[1]
}

// splitRelease takes the major and the minor release from the first two parts of a version.
func splitRelease(version string) *value.Hash {
	major, rest, _ := strings.Cut(version, ".")
	minor, _, _ := strings.Cut(rest, ".")
	return texts("full", version, "major", major, "minor", minor)
}

// wholeRelease is for systems such as Ubuntu, where all of "24.04" is the major release.
func wholeRelease(version string) *value.Hash { return texts("full", version, "major", version) }

// capitalize puts the first letter in upper case, and all others in lower case.
func capitalize(text string) string {
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + strings.ToLower(text[1:])
}

func joinFirstTwo(words []string) string { return strings.Join(words[:min(2, len(words))], "") }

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
	state := texts("config_mode", config["SELINUX"], "config_policy", config["SELINUXTYPE"], "current_mode", mode)
	state.Put("enabled", value.Boolean(true))
	state.Put("enforced", value.Boolean(enforce == "1"))
	putTexts(state, "policy_version", m.read("/sys/fs/selinux/policyvers"))
	return state
}
