// Package ipaddr is Ruby's IPAddr, with the constants of Socket that go with it.
package ipaddr

import (
	"maps"
	"math/big"
	"net/netip"
	"strings"
	"syscall"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// Definitions returns IPAddr, its errors, and the address families of Socket.
func Definitions() []vm.Definition {
	methods := vm.Methods{"initialize": vm.Func(0, 2, initialize)}
	for _, group := range []vm.Methods{textMethods(), questionMethods(), arithmeticMethods(), comparisonMethods(), changeMethods()} {
		maps.Copy(methods, group)
	}
	return []vm.Definition{
		{
			Name: "IPAddr", Includes: []string{"Comparable"}, Methods: methods,
			Constants: map[string]func(*vm.Machine) vm.Value{
				"IN4MASK": func(*vm.Machine) vm.Value { return vm.Integer(ones(widthOf(ipv4))) },
				"IN6MASK": func(*vm.Machine) vm.Value { return vm.Integer(ones(widthOf(ipv6))) },
			},
			ClassMethods: vm.Methods{
				"ntop":     vm.Func(1, 1, unpackAddress),
				"new_ntoh": vm.Func(1, 1, func(c vm.Call) vm.Value { return c.Send(c.Self, "new", unpackAddress(c)) }),
			},
		},
		{Name: "IPAddr::Error", Superclass: "ArgumentError"},
		{Name: invalidAddress, Superclass: "IPAddr::Error"},
		{Name: wrongFamily, Superclass: "IPAddr::Error"},
		{Name: invalidPrefix, Superclass: invalidAddress},
		{Name: "SocketError", Superclass: "StandardError"},
		{Name: "BasicSocket", Superclass: "IO"},
		{Name: "Socket", Superclass: "BasicSocket", Constants: map[string]func(*vm.Machine) vm.Value{
			"AF_UNSPEC": constant(anyFamily), "AF_INET": constant(ipv4), "AF_INET6": constant(ipv6), "AF_UNIX": constant(syscall.AF_UNIX),
			"PF_UNSPEC": constant(anyFamily), "PF_INET": constant(ipv4), "PF_INET6": constant(ipv6), "PF_UNIX": constant(syscall.AF_UNIX),
		}},
	}
}

func constant(number int) func(*vm.Machine) vm.Value {
	return func(*vm.Machine) vm.Value { return number }
}

func method(least, most int, run func(c vm.Call, a address) vm.Value) vm.Builtin {
	return vm.Func(least, most, func(c vm.Call) vm.Value { return run(c, read(c.Machine, c.Self)) })
}

func question(ask func(a address) bool) vm.Builtin {
	return method(0, 0, func(_ vm.Call, a address) vm.Value { return ask(a) })
}

// derive returns a method that gives a clone with another address.
func derive(arguments int, change func(c vm.Call, a address) address) vm.Builtin {
	return method(arguments, arguments, func(c vm.Call, a address) vm.Value {
		return change(c, a).store(c.Machine, c.Send(c.Self, "clone"))
	})
}

func familyArgument(c vm.Call) int {
	if len(c.Args) < 2 {
		return anyFamily
	}
	family, ok := c.Args[1].(int)
	if !ok {
		c.Refuse("an address family that is no number")
	}
	return family
}

func initialize(c vm.Call) vm.Value {
	var source vm.Value = vm.NewString("::")
	if len(c.Args) > 0 {
		source = c.Args[0]
	}
	family := familyArgument(c)
	if text, ok := source.(*vm.String); ok {
		if !text.IsValid() {
			c.Refuse("an IP address that is not valid text")
		}
		a := parse(c.Machine, text.Text(), family)
		a.store(c.Machine, c.Self)
		c.SetInstanceVariable(c.Self, "@zone_id", zoneValue(a))
		return nil
	}
	if family == anyFamily {
		c.Raise(wrongFamily, "address family must be specified")
	}
	if family != ipv4 && family != ipv6 {
		c.Raise(wrongFamily, "unsupported address family: %d", family)
	}
	a := address{family: family, mask: ones(widthOf(family))}
	number := toBig(c.Machine, c.Send(source, "to_i"))
	return a.withNumber(c.Machine, number).store(c.Machine, c.Self)
}

func zoneValue(a address) vm.Value {
	if a.zone == "" {
		return nil
	}
	return vm.NewString(a.zone)
}

func unpackAddress(c vm.Call) vm.Value {
	packed, isText := c.Args[0].(*vm.String)
	if !isText || packed.Encoding != vm.Binary {
		c.Refuse("IPAddr.%s of what is no binary string", c.Name)
	}
	ip, ok := netip.AddrFromSlice([]byte(packed.Text()))
	if !ok {
		c.Raise(wrongFamily, "unsupported address family")
	}
	if ip.Is4() {
		return vm.NewEncoded(ip.String(), vm.ASCII)
	}
	return vm.NewString(ip.StringExpanded())
}

// operand turns the argument into an address, by way of the receiver's own class.
func operand(c vm.Call, a address) address {
	other := c.Args[0]
	if _, isText := other.(*vm.String); isText {
		other = c.Send(c.ClassOf(c.Self), "new", other)
	} else if !c.IsA(other, c.Class("IPAddr")) {
		other = c.Send(c.ClassOf(c.Self), "new", other, a.family)
	}
	return read(c.Machine, other)
}

func requireFamily(c vm.Call, a address, family int) {
	if a.family != family {
		c.Raise(invalidAddress, "not an address of the family that %s needs", c.Name)
	}
}

func textMethods() vm.Methods {
	expand := func(a address, number *big.Int) string { return toIP(number, a.family).StringExpanded() }
	zoneSuffix := func(a address) string {
		if a.family == ipv4 {
			return ""
		}
		return a.zone
	}
	reverseZone := func(suffix string) vm.Builtin {
		return method(0, 0, func(c vm.Call, a address) vm.Value {
			requireFamily(c, a, ipv6)
			return a.text(a.reversed() + suffix)
		})
	}
	return vm.Methods{
		"to_s": method(0, 0, func(c vm.Call, a address) vm.Value {
			if !c.IsBuiltinMethod(c.Self, "to_string") || !c.IsBuiltinMethod(c.Self, "_to_string") {
				c.Refuse("IPAddr#to_s where to_string is redefined")
			}
			text := rubytext.AddressText(a.ip())
			if zoneSuffix(a) != "" && (strings.Contains(text, ".") || strings.HasPrefix(a.zone, "%0")) {
				c.Refuse("IPAddr#to_s with the zone %s", a.zone)
			}
			return a.text(text + zoneSuffix(a))
		}),
		"to_string": method(0, 0, func(_ vm.Call, a address) vm.Value { return a.text(expand(a, a.number) + zoneSuffix(a)) }),
		"netmask":   method(0, 0, func(_ vm.Call, a address) vm.Value { return a.text(expand(a, a.mask)) }),
		"_to_string": method(1, 1, func(c vm.Call, a address) vm.Value {
			number := toBig(c.Machine, c.Args[0])
			if a.family == ipv6 && !fits(number, ipv6) {
				c.Refuse("IPAddr#_to_string of a number that is no address")
			}
			return a.text(expand(a, new(big.Int).And(number, a.full())))
		}),
		"inspect": method(0, 0, func(c vm.Call, a address) vm.Value {
			family := "IPv6"
			if a.family == ipv4 {
				family = "IPv4"
			}
			shown := expand(a, a.number) + zoneSuffix(a) + "/" + expand(a, a.mask)
			return vm.NewString("#<" + c.ClassOf(c.Self).Name() + ": " + family + ":" + shown + ">")
		}),
		"hton":     method(0, 0, func(_ vm.Call, a address) vm.Value { return vm.NewEncoded(string(a.ip().AsSlice()), vm.Binary) }),
		"_reverse": method(0, 0, func(_ vm.Call, a address) vm.Value { return a.text(a.reversed()) }),
		"ip6_arpa": reverseZone(".ip6.arpa"),
		"ip6_int":  reverseZone(".ip6.int"),
		"reverse": method(0, 0, func(_ vm.Call, a address) vm.Value {
			if a.family == ipv4 {
				return a.text(a.reversed() + ".in-addr.arpa")
			}
			return a.text(a.reversed() + ".ip6.arpa")
		}),
	}
}

func questionMethods() vm.Methods {
	return vm.Methods{
		"ipv4?":                      question(func(a address) bool { return a.family == ipv4 }),
		"ipv6?":                      question(func(a address) bool { return a.family == ipv6 }),
		"ipv4_mapped?":               question(address.isMapped),
		"ipv4_compat? _ipv4_compat?": question(address.isCompatible),
		"loopback?":                  question(func(a address) bool { return a.ip().IsLoopback() && !a.isMapped() }),
		"private?":                   question(func(a address) bool { return a.ip().IsPrivate() && !a.isMapped() }),
		"link_local?":                question(func(a address) bool { return a.ip().IsLinkLocalUnicast() && !a.isMapped() }),
		"family":                     method(0, 0, func(_ vm.Call, a address) vm.Value { return a.family }),
		"to_i":                       method(0, 0, func(_ vm.Call, a address) vm.Value { return vm.Integer(a.number) }),
		"prefix":                     method(0, 0, func(_ vm.Call, a address) vm.Value { return widthOf(a.family) - a.hostMask().BitLen() }),
		"zone_id": method(0, 0, func(c vm.Call, a address) vm.Value {
			requireFamily(c, a, ipv6)
			return zoneValue(a)
		}),
		"to_range": method(0, 0, func(c vm.Call, a address) vm.Value {
			first := c.Send(c.ClassOf(c.Self), "new", vm.Integer(a.first()), a.family)
			last := c.Send(c.ClassOf(c.Self), "new", vm.Integer(a.last()), a.family)
			const exclusive = false
			return c.NewRange(first, last, exclusive)
		}),
	}
}

func arithmeticMethods() vm.Methods {
	shift := func(operator string) vm.Builtin {
		return derive(1, func(c vm.Call, a address) address {
			shifted := c.Send(vm.Integer(a.number), operator, c.Args[0])
			number := toBig(c.Machine, shifted)
			if operator == "<<" {
				number = new(big.Int).And(number, a.full())
			}
			return a.withNumber(c.Machine, number)
		})
	}
	return vm.Methods{
		"&": derive(1, func(c vm.Call, a address) address {
			return a.withNumber(c.Machine, new(big.Int).And(a.number, operand(c, a).number))
		}),
		"|": derive(1, func(c vm.Call, a address) address {
			return a.withNumber(c.Machine, new(big.Int).Or(a.number, operand(c, a).number))
		}),
		"~": derive(0, func(c vm.Call, a address) address {
			return a.withNumber(c.Machine, new(big.Int).Xor(a.number, a.full()))
		}),
		"<<": shift("<<"),
		">>": shift(">>"),
		"succ": derive(0, func(c vm.Call, a address) address {
			return a.withNumber(c.Machine, new(big.Int).Add(a.number, big.NewInt(1)))
		}),
		"mask": derive(1, func(c vm.Call, a address) address { return a.masked(c.Machine, c.Args[0]) }),
		"ipv4_compat": derive(0, func(c vm.Call, a address) address {
			requireFamily(c, a, ipv4)
			return a.inFamily(ipv6)
		}),
		"ipv4_mapped": derive(0, func(c vm.Call, a address) address {
			requireFamily(c, a, ipv4)
			mapped := a.ip().As16()
			hostMask := a.hostMask()
			a.family = ipv6
			a.number = new(big.Int).SetBytes(mapped[:])
			a.mask = new(big.Int).Xor(a.full(), hostMask)
			return a
		}),
		"native": method(0, 0, func(c vm.Call, a address) vm.Value {
			if !a.isMapped() && !a.isCompatible() {
				return c.Self
			}
			a = a.inFamily(ipv4)
			a.number = new(big.Int).And(a.number, a.full())
			return a.store(c.Machine, c.Send(c.Self, "clone"))
		}),
	}
}

// order is <=>. It is nil if the argument is not an address of the same family.
func order(c vm.Call, a address) vm.Value {
	var other address
	failure := c.Rescue("StandardError", func() { other = operand(c, a) })
	if failure != nil || other.family != a.family {
		return nil
	}
	return a.number.Cmp(other.number)
}

func comparisonMethods() vm.Methods {
	identity := func(a address) vm.Value {
		return vm.NewArray(vm.Integer(a.number), vm.Integer(a.mask), zoneValue(a), a.family)
	}
	return vm.Methods{
		"<=>":  method(1, 1, order),
		"==":   method(1, 1, func(c vm.Call, a address) vm.Value { return order(c, a) == 0 }),
		"hash": method(0, 0, func(c vm.Call, a address) vm.Value { return c.HashCode(identity(a)) }),
		"eql?": method(1, 1, func(c vm.Call, a address) vm.Value {
			return c.ClassOf(c.Self) == c.ClassOf(c.Args[0]) && c.Equal(identity(a), identity(read(c.Machine, c.Args[0])))
		}),
		"include? ===": method(1, 1, func(c vm.Call, a address) vm.Value {
			other := operand(c, a)
			return other.family == a.family && a.first().Cmp(other.first()) <= 0 && other.last().Cmp(a.last()) <= 0
		}),
	}
}

func changeMethods() vm.Methods {
	return vm.Methods{
		"mask!": method(1, 1, func(c vm.Call, a address) vm.Value { return a.masked(c.Machine, c.Args[0]).store(c.Machine, c.Self) }),
		"set": method(1, 2, func(c vm.Call, a address) vm.Value {
			if c.Arg(1) != nil {
				a = a.inFamily(familyArgument(c))
			}
			if a.family != ipv4 && a.family != ipv6 {
				c.Raise(wrongFamily, "unsupported address family")
			}
			number := toBig(c.Machine, c.Args[0])
			return a.withNumber(c.Machine, number).store(c.Machine, c.Self)
		}),
		"prefix=": method(1, 1, func(c vm.Call, a address) vm.Value {
			if !c.IsA(c.Args[0], c.Class("Integer")) {
				c.Raise(invalidPrefix, "prefix must be an integer")
			}
			return a.masked(c.Machine, c.Args[0]).store(c.Machine, c.Self)
		}),
		"zone_id=": method(1, 1, func(c vm.Call, a address) vm.Value {
			requireFamily(c, a, ipv6)
			zone, isText := c.Args[0].(*vm.String)
			if c.Args[0] != nil && (!isText || !isZone(zone.Text())) {
				c.Refuse("this zone of an IPAddr")
			}
			c.SetInstanceVariable(c.Self, "@zone_id", c.Args[0])
			return c.Args[0]
		}),
	}
}
