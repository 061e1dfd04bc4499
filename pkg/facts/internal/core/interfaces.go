package core

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// link is a network interface, or a label such as eth0:1, which has only addresses.
type link struct {
	index, mtu int
	mac        string
	// dhcp is the address of the DHCP server, if the system knows it.
	dhcp      string
	addresses []address
}

type address struct {
	ip netip.Addr
	// bits is the length of the prefix. It is -1 for an address that is known only as the source of a route.
	bits  int
	flags uint32
}

// network is the kernel's description of the interfaces.
type network struct {
	links map[string]*link
	// primary is the name of the interface that has the default route.
	primary string
}

// isLocalOnly reports whether an address says nothing of how others reach this machine.
func isLocalOnly(ip netip.Addr) bool {
	return ip.IsLoopback() || ip.IsLinkLocalUnicast() || (ip.Is6() && ip.IsPrivate())
}

// isReachable reports whether other machines can use the address.
func (a address) isReachable() bool { return !isLocalOnly(a.ip) }

// describe returns what Facter calls a binding: an address with its netmask and network.
func (a address) describe() *value.Hash {
	binding := texts("address", a.ip.String())
	if a.bits >= 0 {
		mask, _ := netip.AddrFromSlice(net.CIDRMask(a.bits, a.ip.BitLen()))
		subnet := netip.PrefixFrom(a.ip, a.bits).Masked()
		putTexts(binding, "netmask", mask.String(), "network", subnet.Addr().String())
	}
	if a.ip.Is4() || a.bits < 0 {
		return binding
	}
	scope := "global"
	switch {
	case a.ip.IsLinkLocalUnicast():
		scope = "link"
	case a.ip.IsLoopback():
		scope = "host"
	case netip.MustParsePrefix("fec0::/10").Contains(a.ip):
		scope = "site"
	}
	flags := value.Array{}
	// The names are in the order of the kernel's IFA_F_ bits.
	for bit, name := range strings.Fields("temporary noad optimistic dadfailed homeaddress deprecated tentative permanent") {
		if a.flags&(1<<bit) != 0 {
			flags = append(flags, value.String(name))
		}
	}
	return binding.Put("scope6", value.String(scope)).Put("flags", flags)
}

func (l *link) describe() *value.Hash {
	facts := texts("dhcp", l.dhcp, "mac", l.mac)
	if l.mtu > 0 {
		facts.Put("mtu", value.Integer(l.mtu))
	}
	// The names of the IPv6 facts are the IPv4 names with "6" added.
	for _, suffix := range []string{"", "6"} {
		wantsIPv6 := suffix == "6"
		isOtherFamily := func(a address) bool { return a.ip.Is6() != wantsIPv6 }
		addresses := slices.DeleteFunc(slices.Clone(l.addresses), isOtherFamily)
		bindings := make(value.Array, len(addresses))
		for i, a := range addresses {
			bindings[i] = a.describe()
		}
		if len(bindings) == 0 {
			continue
		}
		// The main address is the first that other machines can use, or else the first of all.
		at := max(0, slices.IndexFunc(addresses, address.isReachable))
		main := bindings[at].(*value.Hash)
		facts.Put("bindings"+suffix, bindings)
		putTexts(facts,
			"ip"+suffix, Dig(main, "address").String(),
			"netmask"+suffix, Dig(main, "netmask").String(),
			"network"+suffix, Dig(main, "network").String(),
			"scope6", Dig(main, "scope6").String(),
		)
	}
	return Sorted(facts)
}

// describe adds the interfaces to the networking fact, and copies the details of the primary interface to the top of that fact.
func (n network) describe(m *machine, networking *value.Hash) {
	interfaces := value.NewHash(len(n.links))
	for _, name := range slices.Sorted(maps.Keys(n.links)) {
		l := n.links[name]
		if m.kernel != windowsKernel {
			l.dhcp = dhcpServer(m, name, l.index)
		}
		interfaces.Put(name, l.describe())
		if slices.ContainsFunc(l.addresses, address.isReachable) {
			n.primary = cmp.Or(n.primary, name)
		}
	}
	putHash(networking, "interfaces", interfaces)
	putTexts(networking, "primary", n.primary)
	found, _ := interfaces.Lookup(n.primary)
	primary, _ := found.(*value.Hash)
	for name, fact := range primary.All() {
		if !strings.HasPrefix(name.String(), "bindings") {
			networking.Set(name, fact)
		}
	}
}

// dhcpServer reads the leases of systemd, NetworkManager and dhclient.
func dhcpServer(m *machine, name string, index int) string {
	systemdLease := m.read("/run/systemd/netif/leases/" + strconv.Itoa(index))
	server := settings(systemdLease)["SERVER_ADDRESS"]
	for _, dir := range []string{"/var/lib/dhcp", "/var/lib/dhclient", "/var/lib/NetworkManager"} {
		for _, file := range m.list(dir) {
			if server != "" || !strings.Contains(file, "lease") {
				continue
			}
			leases := m.read(path.Join(dir, file))
			if strings.HasSuffix(file, "-"+name+".lease") {
				server = settings(leases)["SERVER_ADDRESS"]
			}
			if at := strings.LastIndex(leases, fmt.Sprintf("interface %q;", name)); at >= 0 {
				_, rest, _ := strings.Cut(leases[at:], "dhcp-server-identifier ")
				server, _, _ = strings.Cut(rest, ";")
			}
		}
	}
	return server
}
