package localcontent

import (
	"net"
	"path"
	"strings"
)

// defaultPort is that of Puppet's file servers.
const defaultPort = "8140"

// Address is a source such as puppet://files.example.com/modules/ntp/ntp.conf.
type Address struct {
	// Scheme is in lower case.
	Scheme string
	// Server is in the form of [ServerName], or empty if the address names none.
	Server string
	// Path is cleaned. It is empty unless it is absolute.
	Path string
}

// ParseAddress splits an address. As in Puppet, "%" does not start an escape.
func ParseAddress(text string) Address {
	scheme, rest, _ := strings.Cut(text, ":")
	address := Address{Scheme: strings.ToLower(scheme)}
	if afterSlashes, hasServer := strings.CutPrefix(rest, "//"); hasServer {
		server, below, _ := strings.Cut(afterSlashes, "/")
		address.Server = ServerName(server)
		rest = "/" + below
	}
	if path.IsAbs(rest) {
		address.Path = path.Clean(rest)
	}
	return address
}

// IsPuppet reports whether the address is a puppet: one with a path.
func (a Address) IsPuppet() bool { return a.Scheme == "puppet" && a.Path != "" }

// Name is the path as a [resource.ContentSource] takes it, with the mount first.
func (a Address) Name() string { return strings.TrimPrefix(a.Path, "/") }

// ServerName returns HOST or HOST:PORT in one spelling: in lower case, and with a port. It is empty if there is no host.
func ServerName(server string) string {
	host, port, err := net.SplitHostPort(server)
	if err != nil {
		host = strings.Trim(server, "[]")
	}
	if host == "" {
		return ""
	}
	if port == "" {
		port = defaultPort
	}
	return net.JoinHostPort(strings.ToLower(host), port)
}
