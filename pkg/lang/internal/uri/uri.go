// Package uri holds the value URI. It follows RFC 3986 and, unlike net/url, keeps every part as it was written.
package uri

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// URI is a URI or a relative reference.
type URI struct {
	scheme, userinfo, host, port, path, opaque, query, fragment part
}

// part is one component of a URI. A component can be present and empty, which differs from missing.
type part struct {
	text    string
	present bool
}

func presentPart(text string) part { return part{text: text, present: true} }

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
	// plain lists the characters that most parts of a URI may hold.
	plain = letters + digits + "-._~!$&'()*+,;=%"
)

// Parse reads a URI. Its error leaves the text out, since a URI can hold a password.
func Parse(text string) (*URI, error) {
	u := &URI{}
	if strings.ContainsFunc(text, func(r rune) bool { return r > '~' }) {
		return nil, errors.New("a URI must be written in ASCII")
	}
	text, u.fragment.text, u.fragment.present = strings.Cut(text, "#")
	if scheme, rest, ok := strings.Cut(text, ":"); ok && !strings.ContainsAny(scheme, "/?") {
		u.scheme = presentPart(strings.ToLower(scheme))
		text = rest
		// With no slash after the scheme, the rest is opaque, as in mailto:a@example.com.
		if rest != "" && rest[0] != '/' && rest[0] != '?' {
			u.opaque = presentPart(rest)
			return u, u.check()
		}
	}
	text, u.query.text, u.query.present = strings.Cut(text, "?")
	if rest, ok := strings.CutPrefix(text, "//"); ok {
		end := strings.IndexByte(rest+"/", '/')
		u.setAuthority(rest[:end])
		text = rest[end:]
	}
	u.path = presentPart(text)
	u.host.present = u.host.present || u.scheme.text == "file"
	u.query.text = escapeQuery(u.query.text)
	return u, u.check()
}

func (u *URI) setAuthority(text string) {
	if userinfo, rest, ok := strings.Cut(text, "@"); ok {
		u.userinfo = presentPart(userinfo)
		text = rest
	}
	// A colon inside brackets belongs to an IPv6 address.
	if colon := strings.LastIndexByte(text, ':'); colon > strings.LastIndexByte(text, ']') {
		port := text[colon+1:]
		u.port = part{text: port, present: port != ""}
		text = text[:colon]
	}
	u.host = part{text: text, present: text != "" || u.port.present || u.userinfo.present}
}

// escapeQuery drops tabs and line breaks from a query, and escapes the characters that it cannot hold.
func escapeQuery(query string) string {
	var escaped []byte
	for _, c := range []byte(query) {
		switch {
		case c == '\t' || c == '\r' || c == '\n':
		case c <= ' ' || strings.IndexByte("\"'<>`", c) >= 0:
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		default:
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

// check refuses a URI in which some part has a character that is not allowed there.
func (u *URI) check() error {
	host := u.host.text
	hostCharacters := plain
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
		hostCharacters = digits + "abcdefABCDEF:."
	}
	opaque, _, _ := strings.Cut(u.opaque.text, "?")
	for _, rule := range [...]struct{ name, text, allowed string }{
		{"scheme", u.scheme.text, letters + digits + "+-."},
		{"userinfo", u.userinfo.text, plain + ":"},
		{"host", host, hostCharacters},
		{"port", u.port.text, digits},
		{"path", u.path.text + opaque, plain + ":@/"},
		{"fragment", u.fragment.text, plain + ":@/?"},
	} {
		if strings.Trim(rule.text, rule.allowed) != "" || !validEscapes(rule.text) {
			return fmt.Errorf("the %s of the URI holds a character that is not allowed there", rule.name)
		}
	}
	if u.scheme.present && strings.IndexAny(u.scheme.text, letters) != 0 {
		return errors.New("the scheme of a URI must start with a letter")
	}
	return nil
}

func validEscapes(text string) bool {
	for _, escape := range strings.Split(text, "%")[1:] {
		if len(escape) < 2 || strings.Trim(escape[:2], digits+"abcdefABCDEF") != "" {
			return false
		}
	}
	return true
}

// FromParts builds a URI from a hash of its parts.
func FromParts(parts *value.Hash) (*URI, error) {
	u := &URI{}
	for name, v := range parts.All() {
		if p := u.part(name.String()); p != nil {
			*p = presentPart(v.String())
		}
	}
	if u.path.text != "" && u.path.text[0] != '/' && (u.scheme.present || u.host.present) {
		return nil, errors.New("the path of a URI with a scheme or a host must start with '/'")
	}
	if err := u.check(); err != nil {
		return nil, err
	}
	u.query.text = strings.ReplaceAll(u.query.text, "#", "%23")
	return Parse(u.String())
}

func (u *URI) part(name string) *part {
	return map[string]*part{
		"scheme": &u.scheme, "userinfo": &u.userinfo, "host": &u.host, "port": &u.port,
		"path": &u.path, "query": &u.query, "fragment": &u.fragment, "opaque": &u.opaque,
	}[name]
}

func (u *URI) defaultPort() string {
	ports := map[string]string{"http": "80", "https": "443", "ws": "80", "wss": "443", "ftp": "21", "ldap": "389", "ldaps": "636"}
	return ports[u.scheme.text]
}

// Attribute implements [value.Attributed].
func (u *URI) Attribute(name string) (value.Value, bool) {
	p := u.part(name)
	if name == "port" {
		if !p.present {
			p = &part{text: u.defaultPort()}
		}
		if port, err := strconv.ParseInt(p.text, 10, 64); err == nil {
			return value.Integer(port), true
		}
	}
	if p == nil || !p.present {
		return value.Undef{}, p != nil
	}
	return value.String(p.text), true
}

// Parts returns the parts that are not empty or implied, as the type of the URI shows them.
func (u *URI) Parts() *value.Hash {
	parts := value.NewHash(0)
	for name := range strings.FieldsSeq("scheme userinfo host port path query fragment opaque") {
		text := u.part(name).text
		isImplied := name == "port" && text == u.defaultPort()
		if text != "" && !isImplied {
			v, _ := u.Attribute(name)
			parts.Put(name, v)
		}
	}
	return parts
}

// TypeName implements [value.Value].
func (*URI) TypeName() string { return "URI" }

func (u *URI) String() string {
	var text strings.Builder
	write := func(before string, p part, after string) {
		if p.present {
			text.WriteString(before + p.text + after)
		}
	}
	write("", u.scheme, ":")
	write("", u.opaque, "")
	if u.host.present {
		text.WriteString("//")
	}
	write("", u.userinfo, "@")
	write("", u.host, "")
	if u.port.text != u.defaultPort() {
		write(":", u.port, "")
	}
	write("", u.path, "")
	write("?", u.query, "")
	write("#", u.fragment, "")
	return text.String()
}

// Key implements [value.Keyed]. The case of the host does not count, nor does a lone slash.
func (u *URI) Key() string {
	normal := *u
	normal.host.text = strings.ToLower(u.host.text)
	if u.path == presentPart("") {
		normal.path.text = "/"
	}
	return normal.String()
}

// RichData implements [value.Rich].
func (u *URI) RichData() *value.Hash { return value.RichScalar(u, u.String()) }

// Resolve resolves a reference, such as "../a", against the base URI u.
func (u *URI) Resolve(reference string) (*URI, error) {
	ref, err := Parse(reference)
	switch {
	case err != nil || ref.scheme.present:
		return ref, err
	case !u.scheme.present:
		return nil, errors.New("at least one of two URIs that are added must have a scheme")
	}
	target := *u
	if ref.host.present {
		target.userinfo = ref.userinfo
		target.host = ref.host
		target.port = ref.port
	}
	switch {
	case ref.host.present || strings.HasPrefix(ref.path.text, "/"):
		target.path = presentPart(withoutDots(ref.path.text))
		target.query = ref.query
	case ref.path.text != "":
		lastSlash := strings.LastIndexByte(u.path.text, '/')
		folder := u.path.text[:max(lastSlash, 0)]
		target.path = presentPart(withoutDots(folder + "/" + ref.path.text))
		target.query = ref.query
	case ref.query.present:
		target.query = ref.query
	}
	if ref.fragment.present {
		target.fragment = ref.fragment
	}
	return &target, nil
}

// withoutDots resolves the segments "." and ".." in a path.
func withoutDots(path string) string {
	var kept []string
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if segment == ".." && len(kept) > 1 {
			kept = kept[:len(kept)-1]
		}
		if segment != "." && segment != ".." {
			kept = append(kept, segment)
		} else if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return strings.Join(kept, "/")
}
