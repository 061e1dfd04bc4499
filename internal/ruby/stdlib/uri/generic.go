package uri

import (
	"maps"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const (
	genericClass = "URI::Generic"
	fileClass    = "URI::File"
	ftpClass     = "URI::FTP"
)

// uri is the Native of a URI::Generic. A part that is absent is nil.
type uri struct {
	scheme, user, password, host, path, opaque, query, fragment *vm.String
	port, defaultPort                                           vm.Value
}

// Copy lets dup and clone copy a URI. As in Ruby, the copy shares its strings.
func (u *uri) Copy() any {
	copied := *u
	return &copied
}

func textOf(part *vm.String) string {
	if part == nil {
		return ""
	}
	return part.Text()
}

func valueOf(part *vm.String) vm.Value {
	if part == nil {
		return nil
	}
	return part
}

func (u *uri) setUserinfo(userinfo *vm.String) {
	user, password, hasPassword := strings.Cut(textOf(userinfo), ":")
	if textOf(userinfo) != "" {
		u.user = vm.NewEncoded(user, userinfo.Encoding)
	}
	if hasPassword {
		u.password = vm.NewEncoded(password, userinfo.Encoding)
	}
}

func (u *uri) userinfo() *vm.String {
	if u.user == nil || u.password == nil {
		return u.user
	}
	return vm.NewEncoded(u.user.Text()+":"+u.password.Text(), u.user.Encoding)
}

// finish fills in the defaults of a URI's class, such as the port, and returns an instance of that class.
func (u *uri) finish(m *vm.Machine, class *vm.Class) vm.Value {
	u.defaultPort = m.Constant(class, "DEFAULT_PORT")
	if u.port == nil {
		u.port = u.defaultPort
	}
	if u.path == nil && u.opaque == nil {
		u.path = vm.NewString("")
	}
	if class == m.Class(fileClass) {
		u.user = nil
		u.password = nil
		u.port = nil
		if u.host == nil || u.host.Text() == "localhost" {
			u.host = vm.NewString("")
		}
	}
	hasPlainPath := u.path != nil && !strings.ContainsAny(u.path.Text(), "%;") && !strings.HasPrefix(u.path.Text(), "//")
	if class == m.Class(ftpClass) && !hasPlainPath {
		m.Refuse("an FTP URI with this path")
	}
	return vm.NewObject(class, u)
}

// delimited returns a part between its delimiters, or "" if the part is absent.
func delimited(before string, part *vm.String, after string) string {
	if part == nil {
		return ""
	}
	return before + part.Text() + after
}

func (u *uri) hostAndPort(m *vm.Machine) string {
	if u.port == nil || u.port == u.defaultPort {
		return textOf(u.host)
	}
	return textOf(u.host) + ":" + m.ToS(u.port)
}

func (u *uri) text(m *vm.Machine) string {
	text := delimited("", u.scheme, ":")
	if u.opaque != nil {
		return text + u.opaque.Text() + delimited("#", u.fragment, "")
	}
	if u.host != nil || text == "file:" || text == "postgres:" {
		text += "//"
	}
	text += delimited("", u.userinfo(), "@") + u.hostAndPort(m)
	text += textOf(u.path) + delimited("?", u.query, "") + delimited("#", u.fragment, "")
	m.SpendBytes(len(text))
	return text
}

// identity lists the parts as they are compared.
func (u *uri) identity() vm.Value {
	path := u.path
	if path != nil && path.Text() == "" {
		path = vm.NewString("/")
	}
	var host vm.Value
	if u.host != nil {
		host = vm.NewString(strings.ToLower(u.host.Text()))
	}
	return vm.NewArray(
		valueOf(u.scheme), valueOf(u.userinfo()), host, u.port,
		valueOf(path), valueOf(u.opaque), valueOf(u.query), valueOf(u.fragment),
	)
}

func getter(part func(u *uri) *vm.String) vm.Builtin {
	return vm.Method(0, 0, func(_ vm.Call, u *uri) vm.Value { return valueOf(part(u)) })
}

func genericMethods() vm.Methods {
	methods := vm.Methods{
		"scheme":             getter(func(u *uri) *vm.String { return u.scheme }),
		"user":               getter(func(u *uri) *vm.String { return u.user }),
		"password":           getter(func(u *uri) *vm.String { return u.password }),
		"host":               getter(func(u *uri) *vm.String { return u.host }),
		"path":               getter(func(u *uri) *vm.String { return u.path }),
		"opaque":             getter(func(u *uri) *vm.String { return u.opaque }),
		"query":              getter(func(u *uri) *vm.String { return u.query }),
		"fragment":           getter(func(u *uri) *vm.String { return u.fragment }),
		"registry":           getter(func(*uri) *vm.String { return nil }),
		"userinfo":           getter((*uri).userinfo),
		"hostname":           getter(hostname),
		"port":               vm.Method(0, 0, func(_ vm.Call, u *uri) vm.Value { return u.port }),
		"default_port":       vm.Method(0, 0, func(_ vm.Call, u *uri) vm.Value { return u.defaultPort }),
		"absolute absolute?": vm.Method(0, 0, func(_ vm.Call, u *uri) vm.Value { return u.scheme != nil }),
		"relative?":          vm.Method(0, 0, func(_ vm.Call, u *uri) vm.Value { return u.scheme == nil }),
		"hierarchical?":      vm.Method(0, 0, func(_ vm.Call, u *uri) vm.Value { return u.path != nil }),
		"to_s":               vm.Method(0, 0, func(c vm.Call, u *uri) vm.Value { return vm.NewString(u.text(c.Machine)) }),
		"merge +":            vm.Method(1, 1, merge),
		"inspect": vm.Func(0, 0, func(c vm.Call) vm.Value {
			return vm.NewString("#<" + c.ClassName(c.ClassOf(c.Self)) + " " + c.ToS(c.Self) + ">")
		}),
		"==": vm.Method(1, 1, func(c vm.Call, u *uri) vm.Value {
			other, ok := vm.As[*uri](c.Args[0])
			if !ok || c.ClassOf(c.Self) != c.ClassOf(c.Args[0]) {
				return false
			}
			if u.opaque != nil || isUnusual(c.Machine, c.Self) {
				c.Refuse("comparing URIs of the scheme %s", textOf(u.scheme))
			}
			return c.Equal(u.identity(), other.identity())
		}),
	}
	maps.Copy(methods, setters())
	return methods
}

func hostname(u *uri) *vm.String {
	host := textOf(u.host)
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		return u.host.Slice(1, len(host)-1)
	}
	return u.host
}

func httpMethods() vm.Methods {
	return vm.Methods{
		"request_uri": getter(func(u *uri) *vm.String {
			if u.path == nil {
				return nil
			}
			return vm.NewString("/" + strings.TrimPrefix(u.path.Text(), "/") + delimited("?", u.query, ""))
		}),
		"origin": vm.Method(0, 0, func(c vm.Call, u *uri) vm.Value {
			if u.host == nil || u.port == nil {
				c.Refuse("the origin of a URI without a host or a port")
			}
			return vm.NewString(textOf(u.scheme) + "://" + u.hostAndPort(c.Machine))
		}),
	}
}

// ftpMethods give the path without its first slash, since it is relative to the user's folder.
func ftpMethods() vm.Methods {
	return vm.Methods{
		"path": getter(func(u *uri) *vm.String { return vm.NewEncoded(strings.TrimPrefix(u.path.Text(), "/"), u.path.Encoding) }),
		"to_s": vm.Method(0, 0, func(c vm.Call, u *uri) vm.Value {
			rooted := *u
			rooted.path = vm.NewString("/" + strings.TrimPrefix(u.path.Text(), "/"))
			return vm.NewString(rooted.text(c.Machine))
		}),
		"+": vm.Func(1, 1, func(c vm.Call) vm.Value { return c.Refuse("joining FTP URIs") }),
	}
}

// isUnusual reports whether v is of a class that has rules of its own for changing and comparing its parts.
func isUnusual(m *vm.Machine, v vm.Value) bool {
	return m.IsA(v, m.Class(fileClass)) || m.IsA(v, m.Class(ftpClass))
}

// toURI is Kernel#URI.
func toURI(m *vm.Machine, v vm.Value) vm.Value {
	if _, ok := vm.As[*uri](v); ok {
		return v
	}
	text := m.TryString(v)
	if text == nil {
		m.Raise("ArgumentError", "bad argument (expected URI object or URI string)")
	}
	return parse(m, text)
}

// merge resolves a reference against a base. It refuses the references on which Ruby departs from the standard.
func merge(c vm.Call, base *uri) vm.Value {
	other := toURI(c.Machine, c.Args[0])
	reference, _ := vm.As[*uri](other)
	switch {
	case reference.scheme != nil:
		return other
	case base.scheme == nil:
		c.Raise("URI::BadURIError", "both URI are relative")
	case base.path == nil || reference.path == nil || reference.user != nil || reference.host != nil || reference.port != nil:
		c.Refuse("joining these URIs")
	}
	merged := *base
	if reference.path.Text() != "" || reference.query != nil {
		merged.path = vm.NewString(mergePaths(c.Machine, base.path.Text(), reference.path.Text()))
		merged.query = reference.query
		merged.fragment = nil
	}
	if reference.fragment != nil {
		merged.fragment = reference.fragment
	}
	return vm.NewObject(c.ClassOf(c.Self), &merged)
}

func mergePaths(m *vm.Machine, base, reference string) string {
	isDots := func(segment string) bool { return segment == "." || segment == ".." }
	hasEmptySegment := strings.Contains(base, "//") || strings.Contains(reference, "//")
	if reference == "" || hasEmptySegment || slices.ContainsFunc(strings.Split(base, "/"), isDots) {
		m.Refuse("joining URIs with these paths")
	}
	if !strings.HasPrefix(reference, "/") {
		reference = base[:strings.LastIndexByte(base, '/')+1] + reference
	}
	segments := strings.Split(strings.TrimPrefix(reference, "/"), "/")
	if isDots(segments[len(segments)-1]) {
		segments = append(segments, "")
	}
	var kept []string
	for _, segment := range segments {
		switch {
		case segment == ".." && len(kept) == 0:
			m.Refuse("joining URIs to a path above the root")
		case segment == "..":
			kept = kept[:len(kept)-1]
		case segment != ".":
			kept = append(kept, segment)
		}
	}
	return "/" + strings.Join(kept, "/")
}
