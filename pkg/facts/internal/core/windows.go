package core

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

const windowsKernel = "windows"

// windowsMachine holds Windows' description of itself. A field that Windows does not report is empty.
type windowsMachine struct {
	machine
	major, minor, build uint32
	server              bool
	// version holds the values of the registry's CurrentVersion, key, and firmware holds the values of its BIOS key.
	version, firmware map[string]string
	// architecture is as in PROCESSOR_ARCHITECTURE.
	architecture, system32, programData string
	domain, user, timezone              string
	privileged, fips                    bool
	memory, availableMemory, uptime     int64
	models                              []string
	cores, sockets                      int
}

// productRelease returns the name under which a version of Windows is sold. All versions since Windows 10 have the major version 10, and
// differ only in their build numbers.
func (w *windowsMachine) productRelease() string {
	switch {
	case w.major != 10:
		return fmt.Sprintf("%d.%d.%d", w.major, w.minor, w.build)
	case !w.server && w.build >= 22000:
		return "11"
	case !w.server:
		return "10"
	case w.build >= 26100:
		return "2025"
	case w.build >= 20348:
		return "2022"
	case w.build >= 17623:
		return "2019"
	}
	return "2016"
}

// instructionSet returns Facter's two names for the architecture.
func (w *windowsMachine) instructionSet() (architecture, hardware string) {
	switch name := strings.ToLower(w.architecture); name {
	case "amd64":
		return "x64", "x86_64"
	case "x86":
		return name, "i686"
	default:
		return name, name
	}
}

func (w *windowsMachine) hypervisor() string {
	maker := w.firmware["SystemManufacturer"] + " " + w.firmware["SystemProductName"]
	for _, known := range [...]struct{ mark, name string }{
		{"VirtualBox", "virtualbox"}, {"VMware", "vmware"}, {"KVM", "kvm"}, {"QEMU", "kvm"}, {"OpenStack", "kvm"}, {"Amazon EC2", "kvm"}, {"AHV", "ahv"},
		{"Bochs", "bochs"}, {"Google", "gce"}, {"Microsoft Corporation Virtual Machine", "hyperv"}, {"Xen", "xen"}, {"Parallels", "parallels"},
	} {
		if strings.Contains(maker, known.mark) {
			return known.name
		}
	}
	return "physical"
}

func (w *windowsMachine) describe(ctx context.Context) *value.Hash {
	facts := value.NewHash(100)
	w.kernel = windowsKernel
	w.release = fmt.Sprintf("%d.%d.%d", w.major, w.minor, w.build)
	resolveKernel(ctx, &w.machine, facts)
	resolveRuntime(ctx, &w.machine, facts)
	putUptime(facts, w.uptime)

	architecture, hardware := w.instructionSet()
	system := texts("architecture", architecture, "family", windowsKernel, "hardware", hardware, "name", windowsKernel)
	system.Put("release", wholeRelease(w.productRelease()))
	system.Put("windows", texts(
		"display_version", w.version["DisplayVersion"],
		"edition_id", w.version["EditionID"],
		"installation_type", w.version["InstallationType"],
		"product_name", w.version["ProductName"],
		"release_id", cmp.Or(w.version["DisplayVersion"], w.version["ReleaseId"]),
		"system32", w.system32,
	))
	facts.Put("os", system)
	fqdn := strings.TrimSuffix(w.hostname+"."+w.domain, ".")
	networking := texts("domain", w.domain, "fqdn", fqdn, "hostname", w.hostname)
	w.network.describe(&w.machine, networking)
	facts.Put("networking", Sorted(networking))

	memory := value.NewHash(1)
	putUsage(memory, "system", w.memory, w.availableMemory)
	putHash(facts, "memory", memory)
	if count := len(w.models); count > 0 {
		cores := cmp.Or(w.cores, count)
		sockets := max(w.sockets, 1)
		processors := value.NewHash(6).
			Put("cores", value.Integer(cores/sockets)).
			Put("count", value.Integer(count)).
			Put("isa", value.String(architecture)).
			Put("models", value.Strings(w.models...)).
			Put("physicalcount", value.Integer(sockets)).
			Put("threads", value.Integer(max(count/cores, 1)))
		facts.Put("processors", processors)
	}
	dmi := texts("manufacturer", w.firmware["SystemManufacturer"])
	putHash(dmi, "product", texts("name", w.firmware["SystemProductName"]))
	putHash(facts, "dmi", dmi)

	varDir := cmp.Or(w.varDir, w.programData+"/Bunraku/var")
	putTexts(facts,
		"timezone", w.timezone,
		"virtual", w.hypervisor(),
		"package_provider", "windows",
		"service_provider", "windows",
		"puppet_server", "puppet",
		"puppet_vardir", strings.ReplaceAll(varDir, `\`, "/"),
		"puppet_environmentpath", strings.ReplaceAll(w.programData, `\`, "/")+"/PuppetLabs/code/environments",
	)
	identity := value.NewHash(2)
	identity.Put("privileged", value.Boolean(w.privileged))
	identity.Put("user", value.String(w.user))
	facts.Put("identity", identity)
	facts.Put("is_virtual", value.Boolean(w.hypervisor() != "physical"))
	facts.Put("fips_enabled", value.Boolean(w.fips))
	facts.Put("is_pe", value.Boolean(false))
	return facts
}
