package uri

import (
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

// These are the rules of RFC 2396, appendix A, with the addresses in brackets that RFC 2732 adds.
const (
	escapedRule = `%\h{2}`
	// unreservedSet is the inside of a character class. \w is the ASCII letters, the digits and "_".
	unreservedSet = `\w.!~*'()\-`

	uricRule        = `(?:[` + unreservedSet + `;/?:@&=+$,\[\]]|` + escapedRule + `)`
	uricNoSlashRule = `(?:[` + unreservedSet + `;?:@&=+$,]|` + escapedRule + `)`
	schemeRule      = `[A-Za-z][A-Za-z0-9+.\-]*`
	userinfoRule    = `(?:[` + unreservedSet + `;:&=+$,]|` + escapedRule + `)*`
	regNameRule     = `(?:[` + unreservedSet + `$,;:@&=+]|` + escapedRule + `)+`
	// absPathRule has the separators of segments and of their parameters in one set, since either may be empty.
	absPathRule = `/(?:[` + unreservedSet + `:@&=+$,;/]|` + escapedRule + `)*`

	// hostnameRule is laxer than the RFC's, as it is in Ruby: labels are not checked, and may hold escapes.
	// It thus covers IPv4 addresses too.
	hostnameRule = `(?:[A-Za-z0-9.\-]|` + escapedRule + `)+`
	// ipv6TailRule is groups of digits, of which the last may be an IPv4 address. As in the RFC, they are not counted.
	ipv6TailRule = `(?:\h{1,4}:)*(?:\h{1,4}|\d{1,3}(?:\.\d{1,3}){3})`
	ipv6Rule     = ipv6TailRule + `|(?:\h{1,4}(?::\h{1,4})*)?::(?:` + ipv6TailRule + `)?`
	hostRule     = hostnameRule + `|\[(?:` + ipv6Rule + `)\]`
)

// These rules capture the nine parts in Ruby's order: scheme, opaque, userinfo, host, port, registry, path, query and fragment.
const (
	opaquePartRule = `(` + uricNoSlashRule + uricRule + `*)`
	// A server may be empty, so the registry never matches. Its group keeps the later ones at their numbers.
	serverRule    = `(?:(?:(` + userinfoRule + `)@)?(` + hostRule + `)(?::(\d*))?)?`
	authorityRule = `(?:` + serverRule + `|(` + regNameRule + `))`
	// Unlike the RFC, Ruby lets both the authority and the path be left out.
	hierPartRule    = `(?://` + authorityRule + `)?(` + absPathRule + `)?(?:\?(` + uricRule + `*))?`
	absoluteURIRule = `(` + schemeRule + `):(?:` + opaquePartRule + `|` + hierPartRule + `)(?:\#(` + uricRule + `*))?`
)

// makeRegexp is make_regexp and URI.regexp. It finds absolute URIs, which may be limited to a list of schemes.
func makeRegexp(c vm.Call) vm.Value {
	source := absoluteURIRule
	if vm.Truthy(c.Arg(0)) {
		switch c.Args[0].(type) {
		case *vm.Array, *vm.String:
		default:
			c.Refuse("%s with a %s for its schemes", c.Name, c.TypeName(c.Args[0]))
		}
		anyScheme := c.Send(c.Class("Regexp"), "union", c.Spread(c.Args[0])...)
		source = `(?=` + c.ToS(anyScheme) + `:)` + source
	}
	// The pattern does not need the option x, but Ruby's pattern has it, and Regexp#options would show the difference.
	return c.Freeze(c.NewStandInRegexp("URI.regexp", source, rubyregexp.Extended))
}
