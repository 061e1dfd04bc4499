package netboot

import "strings"

// bootFromDisk ends every script. With a BIOS it starts the first disk. With UEFI, an exit with an error makes the
// firmware go on to its next entry.
const bootFromDisk = `:disk
iseq ${platform} pcbios && sanboot --no-describe --drive 0x80 ||
exit 1
`

// entryScript has a machine describe itself. Its texts go in hexadecimal, since iPXE would otherwise take an "&" or a "${" in
// them for its own syntax.
const entryScript = `#!ipxe
chain boot?mac=${netX/mac:hexhyp}&uuid=${uuid}&serial=${serial:hexraw}&vendor=${manufacturer:hexraw}&product=${product:hexraw} ||
` + bootFromDisk

// diskScript gives no reason, since a reason may name other machines, and anyone can ask.
const diskScript = `#!ipxe
echo Bunraku: booting from the disk
` + bootFromDisk

// installScript boots an installer. The only texts in it that came from the machine are its MAC address and the server's address,
// which have both been parsed.
func installScript(chosen installer, name, mac, answersURL string) string {
	// Both installers take BOOTIF for the interface to use. With UEFI, an older kernel finds its initrd only by name.
	arguments := []string{"initrd=initrd", "BOOTIF=01-" + strings.ReplaceAll(mac, ":", "-")}
	if chosen.format == formatPreseed {
		// Debian's installer asks for the host's name before it fetches the preseed.
		host, domain, _ := strings.Cut(name, ".")
		arguments = append(arguments, "auto=true", "priority=critical", "interface=auto", "hostname="+host, "domain="+domain, "url="+answersURL)
	} else {
		arguments = append(arguments, "ip=dhcp", "inst.ks="+answersURL)
	}
	arguments = append(arguments, chosen.arguments...)
	return "#!ipxe\n" +
		"echo Bunraku: installing " + name + "\n" +
		"kernel " + chosen.kernel + " " + strings.Join(arguments, " ") + " || goto disk\n" +
		"initrd --name initrd " + chosen.initrd + " || goto disk\n" +
		"boot ||\n" +
		bootFromDisk
}
