package stdlib

import (
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func networkFunctions(r release) []function.Function {
	return append(r.since(6, 0,
		function.Define("stdlib::ip_in_range", "String $address, Variant[String, Array] $ranges", "Tells whether an IP address lies in any of some networks.", ipInRange)),
		legacy("enclose_ipv6", "Variant[String, Array] $addresses", "Returns IP addresses, each once, with those of IPv6 in brackets.", encloseIPv6),
	)
}

// network is what Ruby's IPAddr reads: an address, with a prefix length or a mask if it has one.
type network struct {
	netip.Prefix
	zone string
}

func parseNetwork(v value.Value) (network, bool) {
	text, mask, masked := strings.Cut(v.String(), "/")
	bracketed := strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]")
	if bracketed {
		text = text[1 : len(text)-1]
	}
	address, err := netip.ParseAddr(text)
	if err != nil || !is[value.String](v) || bracketed && address.Is4() || address.Zone() != "" && !isWord(address.Zone()) {
		return network{}, false
	}
	bits := address.BitLen()
	if masked {
		bits = maskLength(mask, bits)
	}
	prefix, err := address.Prefix(bits)
	return network{prefix, address.Zone()}, err == nil
}

// maskLength reads "24" or "255.255.255.0" for an address of that many bits. It gives -1 for anything else.
func maskLength(mask string, bits int) int {
	if length, err := strconv.Atoi(mask); err == nil && isDigits(mask) && isPlainInteger(mask) {
		return length
	}
	address, err := netip.ParseAddr(mask)
	if err != nil || address.BitLen() != bits {
		return -1
	}
	hostBits := strings.TrimLeft(fmt.Sprintf("%0*b", bits, new(big.Int).SetBytes(address.AsSlice())), "1")
	if strings.Contains(hostBits, "1") {
		return -1
	}
	return bits - len(hostBits)
}

// bracketed spells an IPv6 address as Ruby does, which dots the last 32 bits if nothing precedes them.
func (n network) bracketed() string {
	if raw := n.Addr().As16(); [12]byte(raw[:12]) == [12]byte{} && raw[12]|raw[13] != 0 && n.zone == "" {
		return "[::" + netip.AddrFrom4([4]byte(raw[12:])).String() + "]"
	}
	return "[" + n.Addr().WithZone(n.zone).String() + "]"
}

func ipInRange(c *function.Call) (value.Value, error) {
	var networks []network
	for _, v := range slices.Concat(c.Args[:1], listOf(c.Args[1])) {
		parsed, ok := parseNetwork(v)
		if !ok {
			return nil, needs(c, "an IP address", v)
		}
		networks = append(networks, parsed)
	}
	inner := networks[0]
	return value.Boolean(slices.ContainsFunc(networks[1:], func(outer network) bool {
		return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
	})), nil
}

func encloseIPv6(c *function.Call) (value.Value, error) {
	addresses := listOf(withoutUndef(value.Flatten(c.Args[0])))
	for i, v := range addresses {
		if parsed, ok := parseNetwork(v); ok && parsed.Addr().Is6() {
			addresses[i] = value.String(parsed.bracketed())
		} else if !ok && v.String() != "*" {
			return nil, needs(c, "an IP address or '*'", v)
		}
	}
	return distinct(addresses), nil
}
