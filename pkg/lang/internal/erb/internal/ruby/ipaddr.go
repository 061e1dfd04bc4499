package ruby

import (
	"encoding/hex"
	"math/big"
	"net/netip"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/rubytext"
)

// The address families, as Linux numbers them.
const (
	familyIPv4 = 2
	familyIPv6 = 10
)

// address is an IPAddr.
type address struct {
	ip   netip.Addr
	bits int
}

func (a address) number() *big.Int { return new(big.Int).SetBytes(a.ip.AsSlice()) }

func (a address) hostMask() *big.Int {
	one := big.NewInt(1)
	return new(big.Int).Sub(new(big.Int).Lsh(one, uint(a.ip.BitLen()-a.bits)), one)
}

func (a address) family() int {
	if a.ip.Is4() {
		return familyIPv4
	}
	return familyIPv6
}

func (in *interp) withNumber(a address, n *big.Int) address {
	if n.Sign() < 0 || n.BitLen() > a.ip.BitLen() {
		in.raise("IPAddr::InvalidAddressError", "this number is no IP address")
	}
	a.ip, _ = netip.AddrFromSlice(n.FillBytes(make([]byte, a.ip.BitLen()/8)))
	return a
}

func (c *call) newAddress() object {
	if !is[*str](c.arg(0)) {
		switch family := c.optional(1); {
		case family == nil:
			c.raise("IPAddr::AddressFamilyError", "an IP address that is not a string needs a family")
		case classOf(c.arg(0)) == "Integer" && family == familyIPv4:
			return c.withNumber(address{netip.IPv4Unspecified(), 32}, toBig(c.arg(0)))
		case classOf(c.arg(0)) == "Integer" && family == familyIPv6:
			return c.withNumber(address{netip.IPv6Unspecified(), 128}, toBig(c.arg(0)))
		}
		return missing
	}
	a := c.parseAddress(c.text(0))
	if c.has(1) && c.arg(1) != a.family() {
		c.raise("IPAddr::AddressFamilyError", "the IP address is of another family")
	}
	return a
}

func (in *interp) parseAddress(text string) address {
	if strings.ContainsAny(text, "%\n") {
		in.refuse("an IP address with a zone or a line break")
	}
	ip, mask, masked, ok := rubytext.SplitAddress(text)
	if !ok {
		in.raise("IPAddr::InvalidAddressError", "%q is no IP address", text)
	}
	if masked {
		return in.mask(address{ip: ip}, mask)
	}
	return address{ip, ip.BitLen()}
}

// mask takes a length or a netmask.
func (in *interp) mask(a address, mask string) address {
	if strings.Trim(mask, "0123456789") != "" {
		// What is no length must be an address, or the error is of another class.
		in.parseAddress(mask)
	}
	bits := rubytext.MaskLength(mask, a.ip.BitLen())
	prefix, err := a.ip.Prefix(bits)
	if err != nil {
		in.raise("IPAddr::InvalidPrefixError", "%q is no mask for this address", mask)
	}
	return address{prefix.Addr(), bits}
}

func (in *interp) toAddress(like address, v object) address {
	switch v := v.(type) {
	case address:
		return v
	case *str:
		return in.parseAddress(v.text)
	}
	return in.withNumber(address{like.ip, like.ip.BitLen()}, toBig(in.send(v, "to_i", nil, nil)))
}

func (in *interp) addressRange(a address) (first, last address) {
	whole := address{a.ip, a.ip.BitLen()}
	return in.withNumber(whole, new(big.Int).AndNot(a.number(), a.hostMask())), in.withNumber(whole, new(big.Int).Or(a.number(), a.hostMask()))
}

func (c *call) addressMethod(a address) object {
	switch c.name {
	case "to_string":
		return c.str(a.ip.StringExpanded())
	case "to_i":
		return c.integer(a.number())
	case "hton":
		return c.binary(string(a.ip.AsSlice()))
	case "family":
		return a.family()
	case "ipv4?":
		return a.ip.Is4()
	case "ipv6?":
		return a.ip.Is6()
	case "ipv4_mapped?":
		return a.ip.Is4In6()
	case "loopback?":
		return a.ip.IsLoopback() && !a.ip.Is4In6()
	case "private?":
		return a.ip.IsPrivate() && !a.ip.Is4In6()
	case "link_local?":
		return a.ip.IsLinkLocalUnicast() && !a.ip.Is4In6()
	case "prefix":
		return a.bits
	case "netmask":
		return c.str(c.withNumber(a, new(big.Int).Xor(address{ip: a.ip}.hostMask(), a.hostMask())).ip.StringExpanded())
	case "mask":
		return c.mask(a, c.toS(c.arg(0)))
	case "succ":
		return c.withNumber(a, new(big.Int).Add(a.number(), big.NewInt(1)))
	case "&", "|":
		return c.withNumber(a, c.bigArithmetic(c.name, a.number(), c.toAddress(a, c.arg(0)).number()))
	case "~":
		return c.withNumber(a, new(big.Int).Xor(a.number(), address{ip: a.ip}.hostMask()))
	case "to_range":
		first, last := c.addressRange(a)
		return span{from: first, to: last}
	case "include?":
		first, last := c.addressRange(a)
		from, to := c.addressRange(c.toAddress(a, c.arg(0)))
		return from.family() == a.family() && first.ip.Compare(from.ip) <= 0 && to.ip.Compare(last.ip) <= 0
	case "reverse":
		labels, zone := strings.Split(a.ip.String(), "."), ".in-addr.arpa"
		if a.ip.Is6() {
			labels, zone = strings.Split(hex.EncodeToString(a.ip.AsSlice()), ""), ".ip6.arpa"
		}
		slices.Reverse(labels)
		return c.str(strings.Join(labels, ".") + zone)
	}
	return missing
}
