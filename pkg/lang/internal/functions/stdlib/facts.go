package stdlib

import (
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func factFunctions(r release) []function.Function {
	const interfaceDoc = "Tells whether the node has an interface of a name, or one whose address, mask or network has a value."
	hasValue := func(kind value.String) run {
		return func(c *function.Call) (value.Value, error) { return anyInterfaceHas(c, kind, c.Args[0]), nil }
	}
	return slices.Concat([]function.Function{
		function.Define("fact", "String $path", "Reads a fact along a dotted path, in which quotes protect dots.",
			func(c *function.Call) (value.Value, error) { return fact(c, splitFactPath(c.Text(0))...), nil }),
		legacy("has_ip_address", "Any $address", "Tells whether an interface of the node has an IP address.", hasValue("ipaddress")),
		legacy("has_ip_network", "Any $network", "Tells whether an interface of the node is in a network.", hasValue("network")),
	},
		r.before(9, 0, legacy("has_interface_with", "Any $name_or_kind, Any $value?", interfaceDoc, hasInterfaceInLegacyFacts)),
		r.namespaced(r.since(9, 0, function.Function{Name: "has_interface_with", Doc: interfaceDoc, Overloads: []function.Overload{
			{Signature: "String[1] $name", Run: hasInterface},
			{Signature: "Enum[macaddress, netmask, ipaddress, network, ip, mac] $kind, String[1] $value", Run: hasInterface},
		}})...),
		// Before 8.1, stdlib compared the versions the wrong way round.
		r.namespaced(r.since(8, 1, function.Define("os_version_gte", "String[1] $os, String[1] $version", "Tells whether the node runs an operating system, in at least a major version.",
			func(c *function.Call) (value.Value, error) {
				if r.atLeast(9, 0) {
					return osIsAtLeast(c, fact(c, "os", "name"), fact(c, "os", "release", "major"))
				}
				return osIsAtLeast(c, fact(c, "operatingsystem"), fact(c, "operatingsystemmajrelease"))
			}))...),
	)
}

func fact(c *function.Call, path ...string) value.Value {
	return digOr(variable(c, "facts"), value.Strings(path...), value.Undef{})
}

// variable gives undef for one that is not set.
func variable(c *function.Call, name string) value.Value {
	if v, found := c.Scope.Variable(name); found {
		return v
	}
	return value.Undef{}
}

func splitFactPath(path string) []string {
	var keys []string
	for path != "" {
		end := strings.IndexAny(path+".", `."`)
		if end > 0 {
			keys, path = append(keys, path[:end]), path[end:]
		} else if key, rest, closed := strings.Cut(path[1:], `"`); path[0] == '"' && closed && key != "" {
			keys, path = append(keys, key), rest
		} else {
			path = path[1:]
		}
	}
	return keys
}

func osIsAtLeast(c *function.Call, name, major value.Value) (value.Value, error) {
	if !same(name, c.Args[0]) {
		return value.Boolean(false), nil
	}
	order, err := c.Scope.Call(c.Pos, "versioncmp", value.Array{major, c.Args[1]}, nil)
	return value.Boolean(order != value.Integer(-1)), err
}

func interfaceNames(c *function.Call) []string { return split(variable(c, "interfaces").String(), ",") }

func hasInterfaceInLegacyFacts(c *function.Call) (value.Value, error) {
	if len(c.Args) == 1 {
		return value.Boolean(is[value.String](c.Args[0]) && slices.Contains(interfaceNames(c), c.Text(0))), nil
	}
	return anyInterfaceHas(c, c.Args[0], c.Args[1]), nil
}

// anyInterfaceHas looks in legacy facts such as ipaddress and ipaddress_eth0.
func anyInterfaceHas(c *function.Call, kind, wanted value.Value) value.Boolean {
	if value.IsUndef(variable(c, "interfaces")) {
		return false
	}
	return value.Boolean(same(variable(c, kind.String()), wanted) || slices.ContainsFunc(interfaceNames(c), func(name string) bool {
		return same(variable(c, kind.String()+"_"+strings.ToLower(name)), wanted)
	}))
}

func hasInterface(c *function.Call) (value.Value, error) {
	interfaces, ok := fact(c, "networking", "interfaces").(*value.Hash)
	if !ok {
		return nil, failf(c, "needs the fact networking.interfaces")
	}
	if len(c.Args) == 1 {
		_, found := interfaces.Get(c.Args[0])
		return value.Boolean(found), nil
	}
	kind := value.Strings(strings.TrimSuffix(c.Text(0), "address"))
	return value.Boolean(slices.ContainsFunc(interfaces.Values(), func(details value.Value) bool {
		return same(digOr(details, kind, value.Undef{}), c.Args[1])
	})), nil
}
