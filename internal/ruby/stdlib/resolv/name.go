package resolv

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const (
	nameClass = "Resolv::DNS::Name"
	ipv4Class = "Resolv::IPv4"
	ipv6Class = "Resolv::IPv6"
)

// These match the same text as Ruby's patterns, and have the same groups.
const (
	octet       = `(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
	ipv4Pattern = `\A` + octet + `\.` + octet + `\.` + octet + `\.` + octet + `\z`

	group       = `\h{1,4}`
	groups      = `((?:` + group + `(?::` + group + `)*)?)`
	dotted      = `(\d+)\.(\d+)\.(\d+)\.(\d+)`
	ipv6Pattern = `\A(?:(?:` + group + `:){7}` + group +
		`|` + groups + `::` + groups +
		`|((?:` + group + `:){6})` + dotted +
		`|` + groups + `::((?:` + group + `:)*)` + dotted +
		`|[Ff][Ee]80(?::` + group + `){7}%[-0-9A-Za-z]+` +
		`|[Ff][Ee]80:(?:` + groups + `::` + groups + `|:` + groups + `)?:` + group + `%[-.0-9A-Za-z]+)\z`
)

func pattern(source string) func(*vm.Machine) vm.Value {
	return func(m *vm.Machine) vm.Value { return m.Freeze(m.NewRegexp(source, 0)) }
}

// looksLike reports whether v is a string in the form of an address of the given class.
func looksLike(m *vm.Machine, class string, v vm.Value) bool {
	_, isText := v.(*vm.String)
	return isText && vm.Truthy(m.Send(m.Constant(m.Class(class), "Regex"), "match?", v))
}

// name is a domain name. Its text has no empty labels and no final dot.
type name struct {
	text     string
	absolute bool
	encoding vm.Encoding
}

func readName(text string, encoding vm.Encoding) name {
	labels := strings.FieldsFunc(text, func(c rune) bool { return c == '.' })
	return name{text: strings.Join(labels, "."), absolute: strings.HasSuffix(text, "."), encoding: encoding}
}

func toName(m *vm.Machine, v vm.Value) name {
	if known, ok := vm.As[name](v); ok {
		return known
	}
	text, ok := v.(*vm.String)
	if !ok {
		m.Raise("ArgumentError", "cannot interpret as DNS name: %s", m.Inspect(v))
	}
	if !text.IsASCII() {
		m.Refuse("a DNS name that is not ASCII")
	}
	m.SpendBytes(len(text.Text()))
	return readName(text.Text(), text.Encoding)
}

func (n name) object(m *vm.Machine) vm.Value { return vm.NewObject(m.Class(nameClass), n) }

func (n name) length() int {
	if n.text == "" {
		return 0
	}
	return 1 + strings.Count(n.text, ".")
}

func (n name) String() string {
	if n.absolute {
		return n.text + "."
	}
	return n.text
}

func nameDefinition() vm.Definition {
	return vm.Definition{
		Name: nameClass,
		ClassMethods: vm.Methods{"create": vm.Func(1, 1, func(c vm.Call) vm.Value {
			return toName(c.Machine, c.Args[0]).object(c.Machine)
		})},
		Methods: vm.Methods{
			"to_s": vm.Method(0, 0, func(_ vm.Call, n name) vm.Value {
				if n.text == "" {
					return vm.NewEncoded("", vm.ASCII)
				}
				return vm.NewEncoded(n.text, n.encoding)
			}),
			"inspect":   vm.Method(0, 0, func(_ vm.Call, n name) vm.Value { return vm.NewString("#<" + nameClass + ": " + n.String() + ">") }),
			"absolute?": vm.Method(0, 0, func(_ vm.Call, n name) vm.Value { return n.absolute }),
			"length":    vm.Method(0, 0, func(_ vm.Call, n name) vm.Value { return n.length() }),
			"hash": vm.Method(0, 0, func(c vm.Call, n name) vm.Value {
				lower := strings.ToLower(n.String())
				return c.HashCode(vm.NewString(lower))
			}),
			"== eql?": vm.Method(1, 1, func(c vm.Call, n name) vm.Value {
				other, ok := vm.As[name](c.Args[0])
				return ok && strings.EqualFold(n.String(), other.String())
			}),
			"subdomain_of?": vm.Method(1, 1, func(c vm.Call, n name) vm.Value {
				other, ok := vm.As[name](c.Args[0])
				if !ok {
					c.Raise("ArgumentError", "not a domain name: %s", c.Inspect(c.Args[0]))
				}
				within := other.text == "" || strings.HasSuffix(strings.ToLower(n.text), "."+strings.ToLower(other.text))
				return n.absolute == other.absolute && n.length() > other.length() && within
			}),
		},
	}
}

// newAddress keeps the bytes in an instance variable, where modules that patch these classes read them.
func newAddress(m *vm.Machine, ip netip.Addr) vm.Value {
	class := ipv6Class
	if ip.Is4() {
		class = ipv4Class
	}
	object := vm.NewObject(m.Class(class), ip)
	m.SetInstanceVariable(object, "@address", vm.NewEncoded(string(ip.AsSlice()), vm.Binary))
	return object
}

// readAddress takes text that looks like an address.
func readAddress(m *vm.Machine, v vm.Value) netip.Addr {
	ip, err := netip.ParseAddr(m.Text(v))
	if err != nil || ip.Zone() != "" {
		m.Refuse("the address %s in Resolv", m.Inspect(v))
	}
	return ip
}

func reverseName(ip netip.Addr) name {
	labels := strings.Split(ip.String(), ".")
	zone := ".in-addr.arpa."
	encoding := vm.UTF8
	if ip.Is6() {
		labels = strings.Split(hex.EncodeToString(ip.AsSlice()), "")
		zone = ".ip6.arpa."
		encoding = vm.ASCII
	}
	slices.Reverse(labels)
	return readName(strings.Join(labels, ".")+zone, encoding)
}

// addressText writes an address as Resolv does. In IPv6, "::" replaces the first run of several zero groups, or else the
// first zero group, and not the longest run.
func addressText(ip netip.Addr) string {
	if ip.Is4() {
		return ip.String()
	}
	var parts []string
	for pair := range slices.Chunk(ip.AsSlice(), 2) {
		parts = append(parts, fmt.Sprintf("%x", binary.BigEndian.Uint16(pair)))
	}
	start := slices.Index(parts, "0")
	if start < 0 {
		return strings.Join(parts, ":")
	}
	for i := len(parts) - 2; i >= 0; i-- {
		if parts[i] == "0" && parts[i+1] == "0" {
			start = i
		}
	}
	end := start
	for end < len(parts) && parts[end] == "0" {
		end++
	}
	return strings.Join(parts[:start], ":") + "::" + strings.Join(parts[end:], ":")
}

func addressDefinition(class, source string) vm.Definition {
	return vm.Definition{
		Name:      class,
		Constants: map[string]func(*vm.Machine) vm.Value{"Regex": pattern(source)},
		ClassMethods: vm.Methods{"create": vm.Func(1, 1, func(c vm.Call) vm.Value {
			if c.IsA(c.Args[0], c.Class(class)) {
				return c.Args[0]
			}
			if !looksLike(c.Machine, class, c.Args[0]) {
				kind := strings.TrimPrefix(class, "Resolv::")
				c.Raise("ArgumentError", "cannot interpret as %s address: %s", kind, c.Inspect(c.Args[0]))
			}
			return newAddress(c.Machine, readAddress(c.Machine, c.Args[0]))
		})},
		Methods: vm.Methods{
			"address": reader("address"),
			"to_s":    vm.Method(0, 0, func(_ vm.Call, ip netip.Addr) vm.Value { return vm.NewString(addressText(ip)) }),
			"inspect": vm.Func(0, 0, func(c vm.Call) vm.Value { return vm.NewString("#<" + class + " " + c.ToS(c.Self) + ">") }),
			"to_name": vm.Method(0, 0, func(c vm.Call, ip netip.Addr) vm.Value { return reverseName(ip).object(c.Machine) }),
			"hash":    vm.Method(0, 0, func(c vm.Call, ip netip.Addr) vm.Value { return c.HashCode(vm.NewString(ip.String())) }),
			"== eql?": vm.Func(1, 1, func(c vm.Call) vm.Value { return c.Equal(c.Send(c.Self, "address"), c.Send(c.Args[0], "address")) }),
		},
	}
}
