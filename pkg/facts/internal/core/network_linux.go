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

// dump asks the kernel for one of its tables, and gives each message's header and attributes.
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

func word(data []byte) int {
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
	return word(paths[4:])
}

func label(data []byte) string { return string(bytes.TrimRight(data, "\x00")) }

func readNetwork() network {
	n, names := network{links: map[string]*link{}}, map[int]string{}
	dump(syscall.RTM_GETLINK, func(header []byte, attributes map[uint16][]byte) {
		l := &link{index: word(header[4:]), mtu: word(attributes[syscall.IFLA_MTU])}
		if mac := attributes[syscall.IFLA_ADDRESS]; len(mac) >= 6 && len(bytes.Trim(mac, "\x00")) > 0 {
			l.mac = net.HardwareAddr(mac).String()
		}
		names[l.index] = label(attributes[syscall.IFLA_IFNAME])
		n.links[names[l.index]] = l
	})
	dump(syscall.RTM_GETADDR, func(header []byte, attributes map[uint16][]byte) {
		// On a link to one peer, ADDRESS is the other end.
		ip, valid := netip.AddrFromSlice(attributes[syscall.IFA_LOCAL])
		if !valid {
			ip, valid = netip.AddrFromSlice(attributes[syscall.IFA_ADDRESS])
		}
		name := cmp.Or(label(attributes[syscall.IFA_LABEL]), names[word(header[4:])])
		if valid {
			n.links[name] = cmp.Or(n.links[name], &link{})
			n.links[name].addresses = append(n.links[name].addresses, address{ip, int(header[1]), uint32(header[2])})
		}
	})
	dump(syscall.RTM_GETROUTE, func(header []byte, attributes map[uint16][]byte) {
		family, prefixLength, table, name := header[0], header[1], header[4], names[word(attributes[syscall.RTA_OIF])]
		if table != syscall.RT_TABLE_MAIN {
			return
		}
		if prefixLength == 0 && family == syscall.AF_INET {
			n.primary = cmp.Or(n.primary, name, names[firstHop(attributes[syscall.RTA_MULTIPATH])])
		}
		l := n.links[name]
		if l == nil {
			return
		}
		source, valid := netip.AddrFromSlice(attributes[syscall.RTA_PREFSRC])
		if valid && !slices.ContainsFunc(l.addresses, func(a address) bool { return a.ip == source }) {
			l.addresses = append(l.addresses, address{ip: source, bits: -1})
		}
	})
	return n
}
