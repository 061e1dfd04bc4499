package core

import (
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// legacyFact is a flat name for a part of a structured fact.
type legacyFact struct{ name, path string }

func legacyFacts() []legacyFact {
	return []legacyFact{
		{"architecture", "os.architecture"},
		{"augeasversion", "augeas.version"},
		{"bios_release_date", "dmi.bios.release_date"},
		{"bios_vendor", "dmi.bios.vendor"},
		{"bios_version", "dmi.bios.version"},
		{"boardassettag", "dmi.board.asset_tag"},
		{"boardmanufacturer", "dmi.board.manufacturer"},
		{"boardproductname", "dmi.board.product"},
		{"boardserialnumber", "dmi.board.serial_number"},
		{"chassisassettag", "dmi.chassis.asset_tag"},
		{"chassistype", "dmi.chassis.type"},
		{"domain", "networking.domain"},
		{"fqdn", "networking.fqdn"},
		{"gid", "identity.group"},
		{"hardwareisa", "processors.isa"},
		{"hardwaremodel", "os.hardware"},
		{"hostname", "networking.hostname"},
		{"id", "identity.user"},
		{"lsbdistcodename", "os.distro.codename"},
		{"lsbdistdescription", "os.distro.description"},
		{"lsbdistid", "os.distro.id"},
		{"lsbdistrelease", "os.distro.release.full"},
		{"lsbmajdistrelease", "os.distro.release.major"},
		{"lsbminordistrelease", "os.distro.release.minor"},
		{"manufacturer", "dmi.manufacturer"},
		{"memoryfree", "memory.system.available"},
		{"memorysize", "memory.system.total"},
		{"operatingsystem", "os.name"},
		{"operatingsystemmajrelease", "os.release.major"},
		{"operatingsystemrelease", "os.release.full"},
		{"osfamily", "os.family"},
		{"physicalprocessorcount", "processors.physicalcount"},
		{"processorcount", "processors.count"},
		{"productname", "dmi.product.name"},
		{"rubyplatform", "ruby.platform"},
		{"rubysitedir", "ruby.sitedir"},
		{"rubyversion", "ruby.version"},
		{"selinux", "os.selinux.enabled"},
		{"selinux_config_mode", "os.selinux.config_mode"},
		{"selinux_config_policy", "os.selinux.config_policy"},
		{"selinux_current_mode", "os.selinux.current_mode"},
		{"selinux_enforced", "os.selinux.enforced"},
		{"selinux_policyversion", "os.selinux.policy_version"},
		{"serialnumber", "dmi.product.serial_number"},
		{"swapfree", "memory.swap.available"},
		{"swapsize", "memory.swap.total"},
		{"system32", "os.windows.system32"},
		{"uptime", "system_uptime.uptime"},
		{"uptime_days", "system_uptime.days"},
		{"uptime_hours", "system_uptime.hours"},
		{"uptime_seconds", "system_uptime.seconds"},
		{"uuid", "dmi.product.uuid"},
		{"windows_display_version", "os.windows.display_version"},
		{"windows_edition_id", "os.windows.edition_id"},
		{"windows_installation_type", "os.windows.installation_type"},
		{"windows_product_name", "os.windows.product_name"},
		{"windows_release_id", "os.windows.release_id"},
	}
}

// AliasOf returns the path of the structured fact for which a legacy fact is merely another name.
// isAlias is false for those that Facter gathers by themselves: the lsb facts, and those of each interface, disk, key or processor.
func AliasOf(name string) (path string, isAlias bool) {
	if strings.HasPrefix(name, "lsb") {
		return "", false
	}
	if slices.Contains(interfaceFacts(), name) {
		return "networking." + interfaceKey(name), true
	}
	for _, fact := range legacyFacts() {
		if name == fact.name || name == fact.name+"_mb" {
			return fact.path, true
		}
	}
	return "", false
}

// interfaceFacts returns the legacy facts of a network interface.
func interfaceFacts() []string {
	return []string{"ipaddress", "ipaddress6", "macaddress", "netmask", "netmask6", "network", "network6", "scope6"}
}

// interfaceKey returns the key under which the structured fact has one of those, such as "ip6" for "ipaddress6".
func interfaceKey(name string) string { return strings.Replace(name, "address", "", 1) }

// AddLegacy adds the flat names that facts had before they were structured.
func AddLegacy(facts *value.Hash) {
	for _, fact := range legacyFacts() {
		copyFact(facts, fact.name, Dig(facts, fact.path))
		// Sizes have a second form, in megabytes.
		if bytes, isSize := Dig(facts, fact.path+"_bytes").(value.Integer); isSize {
			facts.Put(fact.name+"_mb", value.Float(bytes)/(1<<20))
		}
	}
	addInterfaces(facts)
	disks := forEach(facts, "disks", func(name string, disk *value.Hash) {
		copyFact(facts, "blockdevice_"+name+"_model", Dig(disk, "model"))
		copyFact(facts, "blockdevice_"+name+"_size", Dig(disk, "size_bytes"))
		copyFact(facts, "blockdevice_"+name+"_vendor", Dig(disk, "vendor"))
	})
	putTexts(facts, "blockdevices", disks)
	forEach(facts, "ssh", func(name string, key *value.Hash) {
		sha1 := Dig(key, "fingerprints.sha1").String()
		sha256 := Dig(key, "fingerprints.sha256").String()
		putTexts(facts, "ssh"+name+"key", Dig(key, "key").String())
		putTexts(facts, "sshfp_"+name, sha1+"\n"+sha256)
	})
	models, _ := Dig(facts, "processors.models").(value.Array)
	for i, model := range models {
		facts.Put("processor"+strconv.Itoa(i), model)
	}
}

func copyFact(facts *value.Hash, name string, fact value.Value) {
	if !value.IsUndef(fact) {
		facts.Put(name, fact)
	}
}

// forEach calls visit for each hash within the fact at a path. It returns their names, joined by commas.
func forEach(facts *value.Hash, path string, visit func(name string, part *value.Hash)) string {
	var names []string
	parts, _ := Dig(facts, path).(*value.Hash)
	for name, part := range parts.All() {
		visit(name.String(), part.(*value.Hash))
		names = append(names, name.String())
	}
	return strings.Join(names, ",")
}

func addInterfaces(facts *value.Hash) {
	flatten := func(suffix string, from *value.Hash) {
		for _, name := range interfaceFacts() {
			copyFact(facts, name+suffix, Dig(from, interfaceKey(name)))
		}
	}
	networking, _ := Dig(facts, "networking").(*value.Hash)
	flatten("", networking)
	servers := value.NewHash(2)
	names := forEach(facts, "networking.interfaces", func(name string, link *value.Hash) {
		flatten("_"+name, link)
		copyFact(facts, "mtu_"+name, Dig(link, "mtu"))
		copyFact(servers, name, Dig(link, "dhcp"))
	})
	putTexts(facts, "interfaces", names)
	servers.Put("system", Dig(networking, "dhcp"))
	facts.Put("dhcp_servers", servers)
}
