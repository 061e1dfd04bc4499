package ipaddr

import (
	"encoding/hex"
	"math/big"
	"net/netip"
	"slices"
	"strings"
	"syscall"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const (
	anyFamily = syscall.AF_UNSPEC
	ipv4      = syscall.AF_INET
	ipv6      = syscall.AF_INET6

	invalidAddress = "IPAddr::InvalidAddressError"
	invalidPrefix  = "IPAddr::InvalidPrefixError"
	wrongFamily    = "IPAddr::AddressFamilyError"
)

// address is a copy of the state of an IPAddr. The state lives in instance variables such as @addr, because modules read and write them.
type address struct {
	number, mask *big.Int
	family       int
	// zone includes its "%".
	zone string
}

func widthOf(family int) int {
	if family == ipv4 {
		return 32
	}
	return 128
}

// ones returns 2**bits - 1, the number whose lowest bits are all set.
func ones(bits int) *big.Int {
	one := big.NewInt(1)
	power := new(big.Int).Lsh(one, uint(bits))
	return new(big.Int).Sub(power, one)
}

func fits(number *big.Int, family int) bool {
	return number.Sign() >= 0 && number.BitLen() <= widthOf(family)
}

func toBig(m *vm.Machine, v vm.Value) *big.Int {
	if small, ok := v.(int); ok {
		return big.NewInt(int64(small))
	}
	number, ok := v.(*big.Int)
	if !ok {
		m.Refuse("an IPAddr with a %s for a number", m.TypeName(v))
	}
	return number
}

// read returns the state of an IPAddr object.
func read(m *vm.Machine, object vm.Value) address {
	variable := func(name string) vm.Value {
		v, _ := m.InstanceVariable(object, name)
		return v
	}
	a := address{number: toBig(m, variable("@addr")), mask: toBig(m, variable("@mask_addr"))}
	a.family, _ = variable("@family").(int)
	if a.family != ipv4 && a.family != ipv6 || !fits(a.number, a.family) || !fits(a.mask, a.family) {
		m.Refuse("an IPAddr whose instance variables make no address")
	}
	if zone := variable("@zone_id"); zone != nil {
		a.zone = m.ToS(zone)
	}
	return a
}

// store writes the address, mask and family, but not the zone, into an object's instance variables, and returns the object.
func (a address) store(m *vm.Machine, object vm.Value) vm.Value {
	m.SetInstanceVariable(object, "@mask_addr", vm.Integer(a.mask))
	m.SetInstanceVariable(object, "@family", a.family)
	m.SetInstanceVariable(object, "@addr", vm.Integer(a.number))
	return object
}

func (a address) withNumber(m *vm.Machine, number *big.Int) address {
	if !fits(number, a.family) {
		m.Raise(invalidAddress, "invalid address: %s", number)
	}
	a.number = number
	return a
}

func (a address) inFamily(family int) address {
	a.family = family
	a.mask = new(big.Int).And(a.mask, a.full())
	return a
}

func (a address) full() *big.Int     { return ones(widthOf(a.family)) }
func (a address) hostMask() *big.Int { return new(big.Int).Xor(a.mask, a.full()) }
func (a address) first() *big.Int    { return new(big.Int).And(a.number, a.mask) }
func (a address) last() *big.Int     { return new(big.Int).Or(a.number, a.hostMask()) }

func (a address) ip() netip.Addr { return toIP(a.number, a.family) }

func toIP(number *big.Int, family int) netip.Addr {
	bytes := number.FillBytes(make([]byte, widthOf(family)/8))
	ip, _ := netip.AddrFromSlice(bytes)
	return ip
}

func (a address) isMapped() bool { return a.ip().Is4In6() }

// isCompatible reports whether this is an IPv4 address after 96 zeros, which "::" and "::1" are not.
func (a address) isCompatible() bool {
	return a.family == ipv6 && 1 < a.number.BitLen() && a.number.BitLen() <= widthOf(ipv4)
}

// text returns a string in the encoding that Ruby gives it, which depends on the family.
func (a address) text(text string) *vm.String {
	if a.family == ipv4 {
		return vm.NewEncoded(text, vm.ASCII)
	}
	return vm.NewString(text)
}

// reversed returns the labels of the address in the order of a reverse zone.
func (a address) reversed() string {
	labels := strings.Split(a.ip().String(), ".")
	if a.family == ipv6 {
		labels = strings.Split(hex.EncodeToString(a.ip().AsSlice()), "")
	}
	slices.Reverse(labels)
	return strings.Join(labels, ".")
}

func isZone(text string) bool {
	const wordCharacters = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	name, marked := strings.CutPrefix(text, "%")
	return marked && name != "" && strings.Trim(name, wordCharacters) == ""
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// looksLikeIPv4 reports whether text is four numbers, however large.
func looksLikeIPv4(text string) bool {
	parts := strings.SplitN(text, ".", 5)
	return len(parts) == 4 && !slices.ContainsFunc(parts, func(part string) bool { return !isDigits(part) })
}

// parse reads an address with any brackets, zone and mask.
func parse(m *vm.Machine, text string, family int) address {
	const longest = 1000
	if len(text) > longest {
		m.Refuse("an IP address of more than %d bytes", longest)
	}
	host, mask, masked := strings.Cut(text, "/")
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") && !strings.Contains(host, "\n") {
		host = host[1 : len(host)-1]
		family = ipv6
	}
	var a address
	mark := strings.LastIndexByte(host, '%')
	if mark >= 0 && isZone(host[mark:]) && !strings.Contains(host, "\n") {
		a.zone = host[mark:]
		host = host[:mark]
		family = ipv6
	}
	switch {
	case looksLikeIPv4(host) && (family == anyFamily || family == ipv4):
		a.family = ipv4
	case family == anyFamily || family == ipv6:
		a.family = ipv6
	default:
		m.Raise(wrongFamily, "address family mismatch")
	}
	ip, err := netip.ParseAddr(host)
	// Ruby allows no more colons before a dotted ending than an address without "::" has.
	tooLong := strings.Contains(host, ".") && strings.Count(host, ":") > 6
	if err != nil || tooLong || ip.Zone() != "" || ip.BitLen() != widthOf(a.family) {
		m.Raise(invalidAddress, "invalid address: %s", text)
	}
	a.number = new(big.Int).SetBytes(ip.AsSlice())
	a.mask = a.full()
	if masked {
		return a.masked(m, vm.NewString(mask))
	}
	return a
}

// masked applies a length, which may be a string, or a netmask.
func (a address) masked(m *vm.Machine, mask vm.Value) address {
	text, isText := mask.(*vm.String)
	switch {
	case !isText:
		a.mask = a.maskOfLength(m, toBig(m, mask))
	case isDigits(text.Text()):
		length := rubytext.MaskLength(text.Text(), widthOf(a.family))
		a.mask = a.maskOfLength(m, big.NewInt(int64(length)))
	default:
		netmask := parse(m, text.Text(), anyFamily)
		hostBits := new(big.Int).Xor(netmask.number, netmask.mask)
		if netmask.family != a.family || hostBits.Cmp(ones(hostBits.BitLen())) != 0 {
			m.Raise(invalidPrefix, "invalid mask %s", text.Text())
		}
		a.mask = netmask.number
	}
	a.number = a.first()
	return a
}

func (a address) maskOfLength(m *vm.Machine, length *big.Int) *big.Int {
	width := widthOf(a.family)
	if length.Sign() < 0 || length.Cmp(big.NewInt(int64(width))) > 0 {
		m.Raise(invalidPrefix, "invalid length")
	}
	return new(big.Int).Xor(a.full(), ones(width-int(length.Int64())))
}
