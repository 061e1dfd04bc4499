package stdlib

import (
	"net/netip"
	"slices"

	"github.com/bunraku-project/bunraku/internal/rubytext"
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
	address, mask, masked, ok := rubytext.SplitAddress(v.String())
	if !ok || !is[value.String](v) || address.Zone() != "" && !isWord(address.Zone()) {
		return network{}, false
	}
	bits := address.BitLen()
	if masked {
		bits = rubytext.MaskLength(mask, bits)
	}
	prefix, err := address.Prefix(bits)
	return network{prefix, address.Zone()}, err == nil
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
			addresses[i] = value.String("[" + rubytext.AddressText(parsed.Addr().WithZone(parsed.zone)) + "]")
		} else if !ok && v.String() != "*" {
			return nil, needs(c, "an IP address or '*'", v)
		}
	}
	return distinct(addresses), nil
}
