// Package resolv is Ruby's Resolv, which looks names up in the hosts file and in the DNS by itself.
package resolv

import (
	"iter"
	"maps"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const (
	dnsClass    = "Resolv::DNS"
	hostsClass  = "Resolv::Hosts"
	resolvError = "Resolv::ResolvError"
)

// Definitions returns Resolv and the classes within it.
func Definitions() []vm.Definition {
	return slices.Concat(recordDefinitions(), []vm.Definition{
		resolvDefinition(), hostsDefinition(), dnsDefinition(), nameDefinition(),
		addressDefinition(ipv4Class, ipv4Pattern), addressDefinition(ipv6Class, ipv6Pattern),
		{Name: resolvError, Superclass: "StandardError"},
		{Name: "Timeout", IsModule: true},
		{Name: "Timeout::Error", Superclass: "RuntimeError"},
		{Name: "Resolv::ResolvTimeout", Superclass: "Timeout::Error"},
	})
}

// search yields a resolver's results for the first argument. It is lazy, so that asking for one result sends no further queries.
type search func(c vm.Call) iter.Seq[vm.Value]

// searchMethods returns the three forms of a search, such as getname, getnames and each_name.
func searchMethods(singular, plural string, arguments int, find search) vm.Methods {
	return vm.Methods{
		"get" + singular: vm.Func(arguments, arguments, func(c vm.Call) vm.Value {
			for found := range find(c) {
				return found
			}
			return c.Raise(resolvError, "no %s for %s", singular, c.ToS(c.Args[0]))
		}),
		"get" + plural: vm.Func(arguments, arguments, func(c vm.Call) vm.Value { return vm.NewArray(slices.Collect(find(c))...) }),
		"each_" + singular: vm.Func(arguments, arguments, func(c vm.Call) vm.Value {
			for found := range find(c) {
				c.Yield(c.NeedBlock(), found)
			}
			return nil
		}),
	}
}

func resolverMethods(addresses, names search) vm.Methods {
	methods := searchMethods("address", "addresses", 1, addresses)
	maps.Copy(methods, searchMethods("name", "names", 1, names))
	return methods
}

func native[T any](c vm.Call) T {
	state, ok := vm.As[T](c.Self)
	if !ok {
		c.Refuse("%s on a resolver that was not set up", c.Name)
	}
	return state
}

func setNative(c vm.Call, state any) vm.Value {
	c.Self.(*vm.Object).Native = state
	return nil
}

// chain is the Native of a Resolv. It lists resolvers, and the first that has any result gives the answer.
type chain struct{ resolvers []vm.Value }

func (ch *chain) search(c vm.Call, method string) iter.Seq[vm.Value] {
	return func(yield func(vm.Value) bool) {
		found := false
		for i := 0; i < len(ch.resolvers) && !found; i++ {
			c.Each(ch.resolvers[i], method, vm.Arguments{Args: c.Args}, func(results []vm.Value) bool {
				found = true
				first := vm.Arguments{Args: results}.Arg(0)
				return yield(c.Send(first, "to_s"))
			})
		}
	}
}

func resolvDefinition() vm.Definition {
	methods := resolverMethods(
		func(c vm.Call) iter.Seq[vm.Value] {
			if looksLike(c.Machine, ipv4Class, c.Args[0]) || looksLike(c.Machine, ipv6Class, c.Args[0]) {
				return slices.Values([]vm.Value{c.Args[0]})
			}
			if _, isText := c.Args[0].(*vm.String); !isText {
				c.Refuse("Resolv with a %s for a name", c.TypeName(c.Args[0]))
			}
			return native[*chain](c).search(c, "each_address")
		},
		func(c vm.Call) iter.Seq[vm.Value] { return native[*chain](c).search(c, "each_name") },
	)
	methods["initialize"] = vm.Func(0, 1, func(c vm.Call) vm.Value {
		if len(c.Args) == 1 {
			return setNative(c, &chain{slices.Clone(itemsIn(c.Machine, c.Args[0]))})
		}
		resolvers := []vm.Value{c.Send(c.Class(hostsClass), "new"), c.Send(c.Class(dnsClass), "new")}
		return setNative(c, &chain{resolvers})
	})
	return vm.Definition{
		Name:    "Resolv",
		Methods: methods,
		Constants: map[string]func(*vm.Machine) vm.Value{
			"AddressRegex":    pattern(ipv4Pattern + "|" + ipv6Pattern),
			"DefaultResolver": func(m *vm.Machine) vm.Value { return m.Send(m.Class("Resolv"), "new") },
		},
		ClassMethods: vm.Methods{
			"getaddress getaddresses each_address getname getnames each_name": vm.Func(1, 1, func(c vm.Call) vm.Value {
				resolver := c.Constant(c.Class("Resolv"), "DefaultResolver")
				return c.SendWith(resolver, c.Name, c.Arguments)
			}),
		},
	}
}

// hosts is the Native of a Resolv::Hosts. Its file is read at the first search.
type hosts struct {
	path             string
	addresses, names map[string][]string
}

func (h *hosts) read(m *vm.Machine) *hosts {
	if h.names != nil {
		return h
	}
	lines, found := readWords(m, h.path, "#")
	if !found {
		m.Raise("Errno::ENOENT", "No such file or directory @ rb_sysopen - %s", h.path)
	}
	h.addresses = map[string][]string{}
	h.names = map[string][]string{}
	for _, words := range lines {
		h.names[words[0]] = append(h.names[words[0]], words[1:]...)
	}
	// Ruby gives the addresses of a name from the last line to the first.
	for _, words := range slices.Backward(lines) {
		for _, host := range words[1:] {
			h.addresses[host] = append(h.addresses[host], words[0])
		}
	}
	return h
}

// entries yields the entries in a table of the hosts file for the first argument.
func entries(c vm.Call, table map[string][]string) iter.Seq[vm.Value] {
	var found []vm.Value
	if key, isText := c.Args[0].(*vm.String); isText {
		for _, text := range table[key.Text()] {
			found = append(found, vm.NewEncoded(text, vm.Binary))
		}
	}
	c.Spend(len(found))
	return slices.Values(found)
}

func hostsDefinition() vm.Definition {
	methods := resolverMethods(
		func(c vm.Call) iter.Seq[vm.Value] { return entries(c, native[*hosts](c).read(c.Machine).addresses) },
		func(c vm.Call) iter.Seq[vm.Value] { return entries(c, native[*hosts](c).read(c.Machine).names) },
	)
	methods["initialize"] = vm.Func(0, 1, func(c vm.Call) vm.Value {
		if len(c.Args) == 0 {
			return setNative(c, &hosts{path: systemHosts})
		}
		return setNative(c, &hosts{path: c.Path(c.Args[0])})
	})
	return vm.Definition{Name: hostsClass, Methods: methods}
}

func dnsAddresses(c vm.Call) iter.Seq[vm.Value] {
	return func(yield func(vm.Value) bool) {
		for _, kind := range []dnsmessage.Type{dnsmessage.TypeA, dnsmessage.TypeAAAA} {
			if kind == dnsmessage.TypeAAAA && !hasIPv6(c.Machine) {
				return
			}
			records := native[*client](c).lookUp(c.Machine, toName(c.Machine, c.Args[0]), kind)
			for _, record := range records {
				if !yield(c.Send(record, "address")) {
					return
				}
			}
		}
	}
}

func dnsNames(c vm.Call) iter.Seq[vm.Value] {
	target, isName := vm.As[name](c.Args[0])
	ip, isAddress := vm.As[netip.Addr](c.Args[0])
	switch {
	case isName:
	case isAddress:
		target = reverseName(ip)
	case looksLike(c.Machine, ipv4Class, c.Args[0]) || looksLike(c.Machine, ipv6Class, c.Args[0]):
		target = reverseName(readAddress(c.Machine, c.Args[0]))
	default:
		c.Raise(resolvError, "cannot interpret as address: %s", c.ToS(c.Args[0]))
	}
	var names []vm.Value
	for _, record := range native[*client](c).lookUp(c.Machine, target, dnsmessage.TypePTR) {
		names = append(names, c.Send(record, "name"))
	}
	return slices.Values(names)
}

func dnsResources(c vm.Call) iter.Seq[vm.Value] {
	dns := native[*client](c)
	target := toName(c.Machine, c.Args[0])
	kind := recordType(c.Machine, c.Args[1])
	return slices.Values(dns.lookUp(c.Machine, target, kind))
}

func setTimeouts(c vm.Call, dns *client) vm.Value {
	// The bound, in seconds, keeps a time.Duration from overflowing.
	const longest = 1e6
	if !vm.Truthy(c.Args[0]) {
		dns.timeouts = nil
		return c.Args[0]
	}
	timeouts := []time.Duration{}
	for _, given := range c.WrapInArray(c.Args[0]).Items {
		if !c.IsA(given, c.Class("Numeric")) || !vm.Truthy(c.Send(given, ">", 0)) {
			c.Raise("ArgumentError", "timeout=%s must be a positive number", c.Inspect(given))
		}
		seconds, _ := c.Send(given, "to_f").(float64)
		timeout := time.Duration(min(seconds, longest) * float64(time.Second))
		timeouts = append(timeouts, timeout)
	}
	dns.timeouts = timeouts
	return c.Args[0]
}

func dnsDefinition() vm.Definition {
	methods := resolverMethods(dnsAddresses, dnsNames)
	maps.Copy(methods, searchMethods("resource", "resources", 2, dnsResources))
	maps.Copy(methods, vm.Methods{
		"initialize": vm.Func(0, 1, func(c vm.Call) vm.Value { return setNative(c, &client{source: c.Arg(0)}) }),
		"timeouts=":  vm.Method(1, 1, setTimeouts),
		// No socket stays open between queries.
		"close": vm.Func(0, 0, func(vm.Call) vm.Value { return nil }),
	})
	return vm.Definition{
		Name:      dnsClass,
		Methods:   methods,
		Constants: map[string]func(*vm.Machine) vm.Value{"Port": func(*vm.Machine) vm.Value { return dnsPort }},
		ClassMethods: vm.Methods{"open": vm.Func(0, 1, func(c vm.Call) vm.Value {
			dns := c.Send(c.Self, "new", c.Args...)
			if c.Block == nil {
				return dns
			}
			return c.Yield(c.Block, dns)
		})},
	}
}
