package core

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"syscall"
)

// dump reads one of the kernel's netlink tables, and calls visit with each message's header and attributes.
func dump(table int, visit func(header []byte, attributes map[uint16][]byte)) {
	// A table that cannot be read leaves its facts out.
	data, _ := syscall.NetlinkRIB(table, syscall.AF_UNSPEC)
	messages, _ := syscall.ParseNetlinkMessage(data)
	for i := range messages {
		if list, err := syscall.ParseNetlinkRouteAttr(&messages[i]); err == nil {
			attributes := make(map[uint16][]byte, len(list))
			for _, attribute := range list {
				attributes[attribute.Attr.Type] = attribute.Value
			}
			visit(messages[i].Data, attributes)
		}
	}
}

// readUint32 reads a number in the machine's byte order, or returns 0 if data is too short.
func readUint32(data []byte) int {
	if len(data) < 4 {
		return 0
	}
	return int(binary.NativeEndian.Uint32(data))
}

// firstHop returns the index of the interface of the first path of a route that has several, or else 0.
func firstHop(paths []byte) int {
	if len(paths) < syscall.SizeofRtNexthop {
		return 0
	}
	// The index follows the path's length, its flags and its weight.
	return readUint32(paths[4:])
}

// cString returns a text without the NULs that end it.
func cString(data []byte) string { return string(bytes.TrimRight(data, "\x00")) }

// readNetwork lists the interfaces, then their addresses, and then the routes. The offsets into the
// headers are those of the structures ifinfomsg, ifaddrmsg and rtmsg in rtnetlink(7).
func readNetwork() network {
	n := network{links: map[string]*link{}}
	names := map[int]string{}
	dump(syscall.RTM_GETLINK, func(header []byte, attributes map[uint16][]byte) {
		l := &link{index: readUint32(header[4:]), mtu: readUint32(attributes[syscall.IFLA_MTU])}
		mac := attributes[syscall.IFLA_ADDRESS]
		isAllZeros := len(bytes.Trim(mac, "\x00")) == 0
		if len(mac) >= 6 && !isAllZeros {
			l.mac = net.HardwareAddr(mac).String()
		}
		names[l.index] = cString(attributes[syscall.IFLA_IFNAME])
		n.links[names[l.index]] = l
	})
	dump(syscall.RTM_GETADDR, func(header []byte, attributes map[uint16][]byte) {
		// On a link to one peer, ADDRESS is the other end.
		ip, valid := netip.AddrFromSlice(attributes[syscall.IFA_LOCAL])
		if !valid {
			ip, valid = netip.AddrFromSlice(attributes[syscall.IFA_ADDRESS])
		}
		prefixLength := int(header[1])
		flags := uint32(header[2])
		index := readUint32(header[4:])
		name := cmp.Or(cString(attributes[syscall.IFA_LABEL]), names[index])
		if valid {
			n.links[name] = cmp.Or(n.links[name], &link{})
			n.links[name].addresses = append(n.links[name].addresses, address{ip: ip, bits: prefixLength, flags: flags})
		}
	})
	dump(syscall.RTM_GETROUTE, func(header []byte, attributes map[uint16][]byte) {
		family := header[0]
		prefixLength := header[1]
		table := header[4]
		name := names[readUint32(attributes[syscall.RTA_OIF])]
		if table != syscall.RT_TABLE_MAIN {
			return
		}
		if prefixLength == 0 && family == syscall.AF_INET {
			firstPath := firstHop(attributes[syscall.RTA_MULTIPATH])
			n.primary = cmp.Or(n.primary, name, names[firstPath])
		}
		l := n.links[name]
		if l == nil {
			return
		}
		source, valid := netip.AddrFromSlice(attributes[syscall.RTA_PREFSRC])
		isSource := func(a address) bool { return a.ip == source }
		if valid && !slices.ContainsFunc(l.addresses, isSource) {
			l.addresses = append(l.addresses, address{ip: source, bits: -1})
		}
	})
	return n
}
