package uri

import (
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// validatedPart converts a new value for a part of a URI. Ruby validates new parts by a different grammar than it
// parses with, so anything that is not plainly valid is refused.
func validatedPart(m *vm.Machine, v vm.Value, isValid func(text string) bool) *vm.String {
	if v == nil {
		return nil
	}
	text, ok := v.(*vm.String)
	if !ok || !text.IsASCII() || !isValid(text.Text()) {
		m.Refuse("this value for a part of a URI")
	}
	m.Spend(len(text.Text()))
	return text
}

func isHost(text string) bool {
	return text != "" && strings.Trim(text, letters+digits+"-.") == "" || isBracketedHost(text)
}

func isUser(text string) bool { return text != "" && consistsOf(text, hostCharacters) }

func isPath(text string) bool {
	return (text == "" || text[0] == '/') && consistsOf(text, pathCharacters)
}

func isFragment(text string) bool { return consistsOf(text, anyCharacters) }

func isAnything(string) bool { return true }

// set changes one part by its name.
func (u *uri) set(m *vm.Machine, part string, v vm.Value) {
	switch part {
	case "scheme":
		u.scheme = validatedPart(m, v, func(text string) bool { return isScheme(text) && text == strings.ToLower(text) })
	case "user":
		u.user = validatedPart(m, v, isUser)
	case "password":
		u.password = validatedPart(m, v, func(text string) bool { return u.user != nil && isUser(text) })
	case "userinfo":
		u.setUserinfo(validatedPart(m, v, func(text string) bool {
			user, password, hasPassword := strings.Cut(text, ":")
			return isUser(user) && (!hasPassword || isUser(password))
		}))
	case "host":
		u.host = validatedPart(m, v, isHost)
	case "port":
		if _, isNumber := v.(int); !isNumber && v != nil {
			isPort := func(text string) bool { return text != "" && strings.Trim(text, digits) == "" }
			v = m.Send(validatedPart(m, v, isPort), "to_i")
		}
		u.port = v
	case "path":
		u.path = validatedPart(m, v, isPath)
	case "query":
		u.setQuery(m, v)
	case "fragment":
		u.fragment = validatedPart(m, v, isFragment)
		if u.fragment != nil {
			u.fragment = vm.NewEncoded(u.fragment.Text(), vm.ASCII)
		}
	}
}

func (u *uri) setQuery(m *vm.Machine, v vm.Value) {
	if v == nil {
		u.query = nil
		return
	}
	u.query = cleanQuery(m, m.Text(v))
}

func setters() vm.Methods {
	return vm.Methods{"scheme= user= password= host= port= path= query= fragment=": vm.Method(1, 1, func(c vm.Call, u *uri) vm.Value {
		part := strings.TrimSuffix(c.Name, "=")
		// Releases of Ruby differ on whether the credentials outlive a change of these.
		losesCredentials := u.user != nil && (part == "host" || part == "port") || u.password != nil && part == "user"
		if u.opaque != nil || isUnusual(c.Machine, c.Self) || losesCredentials || part == "path" && c.Args[0] == nil {
			c.Refuse("%s on this URI", c.Name)
		}
		c.Modify(c.Self)
		u.set(c.Machine, part, c.Args[0])
		return c.Args[0]
	})}
}

// build makes a URI from a hash of its parts.
func build(c vm.Call, class *vm.Class) vm.Value {
	parts, ok := c.Args[0].(*vm.Hash)
	if !ok || !slices.Contains([]string{genericClass, "URI::HTTP", "URI::HTTPS"}, class.Name()) {
		c.Refuse("%s.build with a %s", c.ClassName(class), c.TypeName(c.Args[0]))
	}
	known := []vm.Value{
		vm.Symbol("userinfo"), vm.Symbol("host"), vm.Symbol("port"), vm.Symbol("path"), vm.Symbol("query"), vm.Symbol("fragment"),
	}
	u := &uri{}
	if class.Name() == genericClass {
		known = append(known, vm.Symbol("scheme"))
	} else {
		scheme := strings.ToLower(strings.TrimPrefix(class.Name(), "URI::"))
		u.scheme = vm.NewEncoded(scheme, vm.ASCII)
	}
	for key, v := range parts.All(c.Machine) {
		if !slices.Contains(known, key) {
			c.Refuse("the part %s of a URI", c.Inspect(key))
		}
		u.set(c.Machine, c.ToName(key), v)
	}
	return u.finish(c.Machine, class)
}

// initialize takes the nine parts as they come, without checking them.
func initialize(c vm.Call) vm.Value {
	// These are the positions of the arguments.
	const (
		scheme = iota
		userinfo
		host
		port
		registry
		path
		opaque
		query
		fragment
	)
	if c.Args[registry] != nil || len(c.Args) > 9 {
		c.Refuse("a URI with a registry or a parser of its own")
	}
	text := func(i int) *vm.String { return validatedPart(c.Machine, c.Args[i], isAnything) }
	u := &uri{scheme: text(scheme), host: text(host), path: text(path), opaque: text(opaque)}
	if u.scheme != nil {
		u.scheme = vm.NewEncoded(strings.ToLower(u.scheme.Text()), u.scheme.Encoding)
	}
	if u.opaque != nil && c.Args[query] != nil {
		c.Raise(invalidURI, "query conflicts with opaque")
	}
	u.setUserinfo(text(userinfo))
	u.set(c.Machine, "port", c.Args[port])
	u.setQuery(c.Machine, c.Args[query])
	u.set(c.Machine, "fragment", c.Args[fragment])
	u.finish(c.Machine, c.ClassOf(c.Self))
	c.Self.(*vm.Object).Native = u
	return nil
}
