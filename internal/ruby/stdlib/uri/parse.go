package uri

import (
	"net/netip"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/escapes"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// The characters of each part in RFC 3986, beside escapes.
const (
	digits         = "0123456789"
	letters        = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	hostCharacters = letters + digits + "-._~!$&'()*+,;="
	userCharacters = hostCharacters + ":"
	pathCharacters = userCharacters + "@/"
	// anyCharacters may stand in a fragment.
	anyCharacters = pathCharacters + "?"

	invalidURI = "URI::InvalidURIError"
)

// consistsOf reports whether text has only the given characters and escapes.
func consistsOf(text, characters string) bool {
	for i := range len(text) {
		_, isEscape := escapes.EscapedByte(text[i:])
		if !isEscape && strings.IndexByte(characters, text[i]) < 0 {
			return false
		}
	}
	return true
}

func isScheme(text string) bool {
	return text != "" && strings.IndexByte(letters, text[0]) >= 0 && strings.Trim(text, letters+digits+"+-.") == ""
}

// isBracketedHost leaves out the few addresses on which Ruby departs from the standard.
func isBracketedHost(host string) bool {
	inner, opens := strings.CutPrefix(host, "[")
	inner, closes := strings.CutSuffix(inner, "]")
	ip, err := netip.ParseAddr(inner)
	isOdd := strings.HasPrefix(inner, "::") && strings.Count(inner, ":") > 5
	return opens && closes && err == nil && ip.Is6() && ip.Zone() == "" && !isOdd
}

// parser cuts one string into the parts of a URI.
type parser struct {
	*vm.Machine
	source *vm.String
}

func (p parser) part(text string) *vm.String { return vm.NewEncoded(text, p.source.Encoding) }

func (p parser) check(valid bool) {
	if !valid {
		// Ruby quotes the text, which may hold a password.
		p.Raise(invalidURI, "bad URI(is not URI?)")
	}
}

func parse(m *vm.Machine, v vm.Value) vm.Value {
	p := parser{Machine: m, source: m.TryString(v)}
	p.check(p.source != nil && p.source.IsASCII())
	m.Spend(len(p.source.Text()))
	u := &uri{}
	rest, fragment, hasFragment := strings.Cut(p.source.Text(), "#")
	if hasFragment {
		p.check(consistsOf(fragment, anyCharacters))
		u.fragment = vm.NewEncoded(fragment, vm.ASCII)
	}
	if scheme, after, found := strings.Cut(rest, ":"); found && isScheme(scheme) {
		u.scheme = p.part(strings.ToLower(scheme))
		rest = after
	}
	path, query, hasQuery := strings.Cut(rest, "?")
	if after, found := strings.CutPrefix(path, "//"); found {
		authority, _, _ := strings.Cut(after, "/")
		p.readAuthority(u, authority)
		path = after[len(authority):]
	}
	p.check(consistsOf(path, pathCharacters))
	firstSegment, _, _ := strings.Cut(path, "/")
	p.check(u.scheme != nil || !strings.Contains(firstSegment, ":"))
	if u.scheme != nil && firstSegment != "" {
		u.opaque = p.part(rest)
	} else {
		u.path = p.part(path)
	}
	if hasQuery && u.opaque == nil {
		u.query = cleanQuery(m, query)
	}
	return u.finish(m, classFor(m, textOf(u.scheme)))
}

func (p parser) readAuthority(u *uri, authority string) {
	if userinfo, rest, found := strings.Cut(authority, "@"); found {
		p.check(consistsOf(userinfo, userCharacters))
		u.setUserinfo(p.part(userinfo))
		authority = rest
	}
	host := authority
	port := ""
	if colon := strings.LastIndexByte(authority, ':'); colon > strings.LastIndexByte(authority, ']') {
		host = authority[:colon]
		port = authority[colon+1:]
	}
	if strings.ContainsAny(host, "[]") && (u.scheme == nil || !isBracketedHost(host)) {
		p.Refuse("a URI with this host in brackets")
	}
	p.check(strings.HasPrefix(host, "[") || consistsOf(host, hostCharacters))
	p.check(strings.Trim(port, digits) == "")
	if host != "" {
		u.host = p.part(host)
	}
	if port == "" {
		return
	}
	number, err := strconv.Atoi(port)
	if err != nil {
		p.Refuse("a URI with a port of %d digits", len(port))
	}
	u.port = number
}

// cleanQuery escapes the characters that a query may not hold. Ruby does that too, instead of rejecting the query.
func cleanQuery(m *vm.Machine, query string) *vm.String {
	const hexadecimal = digits + "abcdefABCDEF"
	query = strings.NewReplacer("\t", "", "\r", "", "\n", "").Replace(query)
	for i := 0; i+2 < len(query); i++ {
		if query[i] == '%' && !strings.ContainsAny(query[i+1:i+3], hexadecimal) {
			m.Raise(invalidURI, "invalid percent escape: %s", query[i:i+3])
		}
	}
	return vm.NewEncoded(escapes.PercentEncode(m, query, `!$%&()*+,-./:;=?@[\]^_{|}~`), vm.ASCII)
}

func classFor(m *vm.Machine, scheme string) *vm.Class {
	switch scheme {
	case "http", "https", "ftp":
		return m.Class("URI::" + strings.ToUpper(scheme))
	case "file":
		return m.Class(fileClass)
	case "ldap", "ldaps", "mailto", "ws", "wss":
		m.Refuse("a URI with the scheme %s", scheme)
	}
	return m.Class(genericClass)
}
