package core

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

func resolveDMI(_ context.Context, m *machine, facts *value.Hash) {
	dmi := value.NewHash(5)
	putHash(dmi, "bios", texts(
		"release_date", m.dmi("bios_date"),
		"vendor", m.dmi("bios_vendor"),
		"version", m.dmi("bios_version"),
	))
	putHash(dmi, "board", texts(
		"asset_tag", m.dmi("board_asset_tag"),
		"manufacturer", m.dmi("board_vendor"),
		"product", m.dmi("board_name"),
		"serial_number", m.dmi("board_serial"),
	))
	chassisCode := number(m.dmi("chassis_type"))
	putHash(dmi, "chassis", texts(
		"asset_tag", m.dmi("chassis_asset_tag"),
		"type", chassisType(chassisCode),
	))
	putTexts(dmi, "manufacturer", m.dmi("sys_vendor"))
	putHash(dmi, "product", texts(
		"name", m.dmi("product_name"),
		"serial_number", m.dmi("product_serial"),
		"uuid", m.dmi("product_uuid"),
	))
	putHash(facts, "dmi", dmi)
}

func (m *machine) dmi(name string) string {
	return m.read("/sys/class/dmi/id/" + name)
}

// chassisType names one of the numbers of SMBIOS.
func chassisType(code int64) string {
	names := strings.Split(",Other,,Desktop,Low Profile Desktop,Pizza Box,Mini Tower,Tower,Portable,Laptop,Notebook,Hand Held,"+
		"Docking Station,All in One,Sub Notebook,Space-Saving,Lunch Box,Main System Chassis,Expansion Chassis,SubChassis,"+
		"Bus Expansion Chassis,Peripheral Chassis,Storage Chassis,Rack Mount Chassis,Sealed-Case PC,Multi-system,CompactPCI,"+
		"AdvancedTCA,Blade,Blade Enclosure,Tablet,Convertible,Detachable", ",")
	if code < 0 || code >= int64(len(names)) {
		return ""
	}
	return names[code]
}

// recognise takes pairs of a substring and a name. It returns the name of the first substring that text contains, or "".
func recognise(text string, pairs ...string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if strings.Contains(text, pair[0]) {
			return pair[1]
		}
	}
	return ""
}

func resolveVirtual(ctx context.Context, m *machine, facts *value.Hash) {
	hypervisors := value.NewHash(2)
	container, about := findContainer(m)
	if container != "" {
		hypervisors.Put(container, about)
	}
	hypervisor := findHypervisor(ctx, m)
	switch hypervisor {
	case "kvm", "gce":
		about := value.NewHash(1)
		if cloud := recognise(m.dmi("sys_vendor"), "Google", "google", "OpenStack", "openstack", "Amazon", "amazon"); cloud != "" {
			about.Put(cloud, value.Boolean(true))
		}
		hypervisors.Put("kvm", about)
	case "xen0", "xenu", "xenhvm":
		mode := "pv"
		if hypervisor == "xenhvm" {
			mode = "hvm"
		}
		about := texts("context", mode)
		about.Put("privileged", value.Boolean(hypervisor == "xen0"))
		hypervisors.Put("xen", about)
	case "vmware", "virtualbox", "hyperv":
		hypervisors.Put(hypervisor, value.NewHash(0))
	}
	putHash(facts, "hypervisors", hypervisors)
	name := cmp.Or(container, hypervisor, "physical")
	// Xen's first domain and an OpenVZ hardware node are hosts, and not guests.
	isVirtual := name != "physical" && name != "xen0" && name != "openvzhn"
	facts.Put("virtual", value.String(name))
	facts.Put("is_virtual", value.Boolean(isVirtual))
}

// findContainer returns the kind of container that this is, or "", and any details about it.
func findContainer(m *machine) (string, *value.Hash) {
	switch manager := containerManager(m); manager {
	case "", "docker", "zone":
		// Docker's ID is looked for below. A Linux zone of illumos does not count as a container.
		id := dockerID(m.read("/proc/1/cgroup"))
		switch {
		case manager == "docker" || id != "" || m.has("/.dockerenv"):
			return "docker", texts("id", id)
		case m.has("/run/.containerenv"):
			return "podman", texts()
		}
		return "", nil
	case "systemd-nspawn":
		return "systemd_nspawn", texts("id", m.read("/etc/machine-id"))
	case "lxc", "lxc-libvirt":
		return "lxc", texts()
	case "podman", "crio", "oci":
		return manager, texts()
	case "wsl":
		// systemd counts WSL as a container, but Facter gives its hypervisor.
		return "", nil
	}
	return "container_other", texts()
}

// containerManager returns the variable "container" of the first process, which most managers of
// containers set. Only root can read it there, but systemd copies it to a file for everyone.
func containerManager(m *machine) string {
	for variable := range strings.SplitSeq(m.read("/proc/1/environ"), "\x00") {
		if manager, found := strings.CutPrefix(variable, "container="); found {
			return manager
		}
	}
	return m.read("/run/systemd/container")
}

// dockerID finds a container's ID in the paths of its control groups, or returns "". With
// cgroup v2 the path is usually just "/", since the container has a namespace for them.
func dockerID(cgroups string) string {
	for line := range strings.Lines(cgroups) {
		line = strings.TrimSpace(line)
		if _, id, found := strings.Cut(line, "docker/"); found {
			return id
		}
		if _, unit, found := strings.Cut(line, "/docker-"); found {
			id, _, _ := strings.Cut(unit, ".scope")
			return id
		}
	}
	return ""
}

// findHypervisor names the hypervisor, or returns "". It runs programs, which is slow, only if the firmware does not tell.
func findHypervisor(ctx context.Context, m *machine) string {
	name := cmp.Or(
		recognise(m.dmi("bios_vendor"), "Google", "gce", "Amazon EC2", "kvm"),
		recognise(m.dmi("product_name"),
			"VMware", "vmware",
			"VirtualBox", "virtualbox",
			"Parallels", "parallels",
			"KVM", "kvm",
			"OpenStack", "kvm",
			"Virtual Machine", "hyperv",
			"RHEV Hypervisor", "rhev",
			"oVirt Node", "ovirt",
			"HVM domU", "xenhvm",
			"Bochs", "bochs",
			"BHYVE", "bhyve",
		),
		recognise(m.dmi("sys_vendor"), "QEMU", "kvm"),
		recognise(m.read("/proc/xen/capabilities"), "control_d", "xen0"),
		recognise(m.read("/sys/hypervisor/type"), "xen", "xenu"),
	)
	if name == "" && m.has("/proc/vz") && !m.has("/proc/lve/list") {
		// This is OpenVZ, in which the environment 0 is the hardware node and any other is a container.
		if strings.Contains(m.read("/proc/self/status"), "envID:\t0\n") {
			return "openvzhn"
		}
		return "openvzve"
	}
	if name == "" && strings.Contains(m.read("/proc/cpuinfo"), " hypervisor") {
		output := m.run(ctx, "virt-what") + m.run(ctx, "lspci")
		name = recognise(output,
			"kvm", "kvm",
			"Virtio", "kvm",
			"vmware", "vmware",
			"VMware", "vmware",
			"hyperv", "hyperv",
			"Hyper-V", "hyperv",
			"virtualbox", "virtualbox",
			"VirtualBox", "virtualbox",
		)
	}
	return name
}
