package rubytext

import (
	"fmt"
	"math/big"
	"net/netip"
	"strconv"
	"strings"
)

// SplitAddress reads an argument of IPAddr.new, such as "10.0.0.0/8". It parses the address, and returns the mask after any "/" as text.
func SplitAddress(text string) (address netip.Addr, mask string, masked, ok bool) {
	host, mask, masked := strings.Cut(text, "/")
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") && strings.Contains(host, ":") {
		host = host[1 : len(host)-1]
	}
	address, err := netip.ParseAddr(host)
	return address, mask, masked, err == nil
}

// MaskLength reads "24" or "255.255.255.0" for an address of that many bits. It is negative for anything else.
func MaskLength(mask string, bits int) int {
	if length, err := strconv.Atoi(mask); err == nil && mask == strconv.Itoa(length) {
		return length
	}
	address, err := netip.ParseAddr(mask)
	if err != nil || address.BitLen() != bits {
		return -1
	}
	number := new(big.Int).SetBytes(address.AsSlice())
	hostBits := strings.TrimLeft(fmt.Sprintf("%0*b", bits, number), "1")
	if strings.Contains(hostBits, "1") {
		return -1
	}
	return bits - len(hostBits)
}

// AddressText is IPAddr#to_s. Unlike Go, it writes the last 32 bits of an IPv6 address in dotted form if all the earlier
// bits are zero, as in ::1.2.3.4.
func AddressText(address netip.Addr) string {
	raw := address.As16()
	startsWithZeros := address.Is6() && [12]byte(raw[:12]) == [12]byte{}
	// An address that fits in the last 16 bits, such as ::1, gets no dots.
	if startsWithZeros && raw[12]|raw[13] != 0 && address.Zone() == "" {
		return "::" + netip.AddrFrom4([4]byte(raw[12:])).String()
	}
	return address.String()
}
