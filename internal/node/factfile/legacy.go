package factfile

import (
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

const legacyNames = `architecture augeasversion bios_release_date bios_vendor bios_version blockdevices boardassettag
	boardmanufacturer boardproductname boardserialnumber chassisassettag chassistype dhcp_servers domain fqdn gid
	hardwareisa hardwaremodel hostname id interfaces ipaddress ipaddress6 lsbdistcodename lsbdistdescription lsbdistid
	lsbdistrelease lsbmajdistrelease lsbminordistrelease lsbrelease macaddress manufacturer memoryfree memoryfree_mb
	memorysize memorysize_mb netmask netmask6 network network6 operatingsystem operatingsystemmajrelease
	operatingsystemrelease osfamily physicalprocessorcount processorcount productname rubyplatform rubysitedir
	rubyversion scope6 selinux selinux_config_mode selinux_config_policy selinux_current_mode selinux_enforced
	selinux_policyversion serialnumber sshdsakey sshecdsakey sshed25519key sshrsakey swapencrypted swapfree swapfree_mb
	swapsize swapsize_mb system32 uptime uptime_days uptime_hours uptime_seconds uuid windows_display_version
	windows_edition_id windows_installation_type windows_product_name windows_release_id xendomains zonename zones`

// legacyPrefixes start the legacy fact names that end in the name of an interface or a device, such as ipaddress_eth0.
const legacyPrefixes = "blockdevice_ ipaddress_ ipaddress6_ ldom_ macaddress_ macosx_ mtu_ netmask_ netmask6_ scope6_ sshfp_"

// WithoutLegacy returns the facts less the flat names that Puppet 8 leaves out, such as osfamily.
func WithoutLegacy(facts *value.Hash) *value.Hash {
	names := strings.Fields(legacyNames)
	prefixes := strings.Fields(legacyPrefixes)
	// network_ also starts the names of common custom facts, so it counts only before an interface.
	interfaces, _ := facts.Lookup("interfaces")
	for name := range strings.SplitSeq(interfaces.String(), ",") {
		names = append(names, "network_"+name, "network6_"+name)
	}
	kept := value.NewHash(facts.Len())
	for key, v := range facts.All() {
		name := key.String()
		hasPrefix := slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		// The facts processor0, processor1 and so on describe one processor each.
		isProcessor := strings.TrimRight(name, "0123456789") == "processor"
		if !hasPrefix && !slices.Contains(names, name) && !isProcessor {
			kept.Set(key, v)
		}
	}
	return kept
}
