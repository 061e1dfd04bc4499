package core

import (
	"net/netip"
	"testing"
)

func TestWindowsFacts(t *testing.T) {
	w := &windowsMachine{
		machine: machine{hostname: "web01", network: network{links: map[string]*link{
			"Ethernet": {dhcp: "192.0.2.1", addresses: []address{{ip: netip.MustParseAddr("192.0.2.13"), bits: 24}}},
		}}},
		major: 10, build: 20348, server: true, architecture: "AMD64", domain: "example.com", programData: `C:\ProgramData`,
		version: map[string]string{"EditionID": "ServerStandard"}, firmware: map[string]string{"SystemManufacturer": "QEMU"},
		memory: 8 << 30, models: []string{"a", "a", "a", "a"}, cores: 2, sockets: 1,
	}
	facts := w.describe(t.Context())
	AddLegacy(facts)
	for path, want := range map[string]string{
		"kernel": "windows", "kernelmajversion": "10.0", "kernelversion": "10.0.20348", "operatingsystemrelease": "2022", "architecture": "x64",
		"hardwaremodel": "x86_64", "windows_edition_id": "ServerStandard", "fqdn": "web01.example.com", "ipaddress": "192.0.2.13",
		"networking.dhcp": "192.0.2.1", "memorysize": "8.00 GiB", "processors.threads": "2", "virtual": "kvm", "puppet_vardir": "C:/ProgramData/Bunraku/var",
	} {
		if got := Dig(facts, path).String(); got != want {
			t.Errorf("%s is %q, want %q", path, got, want)
		}
	}
	for want, w := range map[string]*windowsMachine{
		"10": {build: 19045}, "11": {build: 26100}, "2016": {build: 14393, server: true}, "2019": {build: 17763, server: true}, "2025": {build: 26100, server: true},
	} {
		w.major = 10
		if w.productRelease() != want {
			t.Errorf("build %d is %s, want %s", w.build, w.productRelease(), want)
		}
	}
}
