package core

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestRecordedMachines(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"Debian Debian amd64 11.7 11 bullseye web01.example.com 5.10.0": {
			"os-release": "NAME=\"Debian GNU/Linux\"\nID=debian\nVERSION_ID=\"11\"\nVERSION_CODENAME=bullseye", "debian_version": "11.7\n",
			"hosts": "127.0.1.1 web01.example.com web01 # this one", "resolv.conf": "domain other.test",
		},
		"Ubuntu Debian amd64 20.04 20.04 focal web01.example.com 5.10.0": {
			"os-release": "NAME=Ubuntu\nID=ubuntu\nID_LIKE=debian\nVERSION_ID=\"20.04\"\nVERSION_CODENAME=focal", "debian_version": "bullseye/sid",
			"resolv.conf": "search example.com. other.test",
		},
		"RedHat RedHat x86_64 8.8 8 Ootpa web01 5.10.0": {
			"os-release": "NAME=\"Red Hat Enterprise Linux\"\nID=\"rhel\"\nID_LIKE=\"fedora\"\nVERSION_ID=\"8.8\"", "redhat-release": "Red Hat Enterprise Linux release 8.8 (Ootpa)",
			"resolv.conf": "search .",
		},
	} {
		m := &machine{root: t.TempDir(), kernel: "Linux", release: "5.10.0-23-amd64", hardware: "x86_64", hostname: "web01"}
		if err := os.Mkdir(filepath.Join(m.root, "etc"), 0o755); err != nil {
			t.Fatal(err)
		}
		for name, content := range files {
			if err := os.WriteFile(filepath.Join(m.root, "etc", name), []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		facts := value.NewHash(0)
		resolveOS(t.Context(), m, facts)
		resolveNetworking(t.Context(), m, facts)
		resolveKernel(t.Context(), m, facts)
		AddLegacy(facts)
		var got []string
		for path := range strings.FieldsSeq("os.name osfamily architecture os.release.full os.release.major lsbdistcodename fqdn kernelversion") {
			got = append(got, Dig(facts, path).String())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestHardwareFromRecordedFiles(t *testing.T) {
	m := &machine{root: t.TempDir(), kernel: "Linux", release: "6.1.0", hardware: "x86_64", hostname: "web01"}
	files := fstest.MapFS{}
	for _, file := range txtar.Parse([]byte(recordedHardware)).Files {
		files[file.Name] = &fstest.MapFile{Data: file.Data}
	}
	if err := os.CopyFS(m.root, files); err != nil {
		t.Fatal(err)
	}
	m.network = network{links: map[string]*link{
		"lo": {index: 1, addresses: []address{{netip.MustParseAddr("127.0.0.1"), 8, 0}}},
		"ens3": {index: 2, mac: "02:00:00:00:00:01", addresses: []address{
			{netip.MustParseAddr("169.254.0.9"), 16, 0}, {netip.MustParseAddr("192.0.2.77"), 26, 0}, {netip.MustParseAddr("fe80::1"), 64, 0x80},
		}},
	}}
	facts := m.gather(t.Context(), resolversFor(""))
	AddLegacy(facts)
	for path, want := range map[string]string{
		"virtual": "kvm", "is_virtual": "true", "hypervisors": "{kvm => {amazon => true}}", "chassistype": "Rack Mount Chassis",
		"memorysize": "2.00 GiB", "memorysize_mb": "2048.0", "memory.system.capacity": "75.00%", "swapfree": "1023.00 KiB",
		"processors": "{cores => 1, count => 2, isa => x86_64, models => [Chip, Chip], physicalcount => 1, speed => 2.40 GHz, threads => 2}",
		"uptime":     "2 days", "blockdevices": "sda", "blockdevice_sda_size": "1073741824", "disks.sda.type": "ssd",
		"partitions": "{/dev/sda1 => {size => 512 bytes, size_bytes => 512, filesystem => ext4, label => my disk, mount => /}}",
		"sshrsakey":  "AAAA", "ssh.rsa.fingerprints.sha1": "SSHFP 1 1 29e2dcfbb16f63bb0254df7585a15bb6fb5e927d",
		"ipaddress": "192.0.2.77", "network_ens3": "192.0.2.64", "netmask": "255.255.255.192", "scope6": "link",
		"dhcp_servers": "{ens3 => 192.0.2.65, system => 192.0.2.65}", "interfaces": "ens3,lo", "service_provider": "systemd",
	} {
		if got := Dig(facts, path).String(); got != want {
			t.Errorf("%s is %q, want %q", path, got, want)
		}
	}
	if points, _ := Dig(facts, "mountpoints").(*value.Hash); points.Keys().String() != "[/]" {
		t.Errorf("the mount points are %s", points.Keys())
	}
	m.skipsMountpoints = true
	facts = m.gather(t.Context(), resolversFor(""))
	if !value.IsUndef(Dig(facts, "mountpoints")) || value.IsUndef(Dig(facts, "partitions")) {
		t.Errorf("without mount points, the facts are %s", facts.Keys())
	}
}

const recordedHardware = `
-- sys/class/dmi/id/bios_vendor --
Amazon EC2
-- sys/class/dmi/id/sys_vendor --
Amazon EC2
-- sys/class/dmi/id/chassis_type --
23
-- proc/meminfo --
MemTotal:        2097152 kB
MemAvailable:     524288 kB
SwapTotal:          2048 kB
SwapFree:           1023 kB
-- proc/cpuinfo --
processor	: 0
model name	: Chip
processor	: 1
model name	: Chip
cpu MHz		: 2400.998
-- sys/devices/system/cpu/cpu0/topology/thread_siblings_list --
0-1
-- proc/uptime --
200000.51 1.00
-- sys/block/sda/size --
2097152
-- sys/block/sda/queue/rotational --
0
-- sys/block/sda/device/model --
Disk
-- sys/block/sda/sda1/size --
1
-- proc/self/mounts --
proc /proc proc rw 0 0
/dev/root / ext4 rw,relatime 0 0
-- proc/cmdline --
quiet root=/dev/sda1 ro
-- output/blkid --
DEVNAME=/dev/sda1
LABEL=my\ disk
TYPE=ext4
-- output/uname --
x86_64
-- etc/ssh/ssh_host_rsa_key.pub --
ssh-rsa AAAA root@web01
-- run/systemd/system/x --
-- var/lib/dhcp/dhclient.ens3.leases --
lease {
  interface "ens3";
  option dhcp-server-identifier 192.0.2.65;
}
`
