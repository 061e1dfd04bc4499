package resolv

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const (
	systemConfig = "/etc/resolv.conf"
	systemHosts  = "/etc/hosts"
	dnsPort      = 53
)

// config says which name servers to query, and which names to try.
type config struct {
	// servers each have a host and a port.
	servers []string
	search  []string
	// A name with at least this many dots is tried as it stands before the search list.
	ndots int
}

// readConfig reads the argument of Resolv::DNS.new: nil, the name of a file, or a hash.
func readConfig(m *vm.Machine, source vm.Value) *config {
	c := &config{ndots: 1}
	switch source := source.(type) {
	case nil:
		c.readFile(m, systemConfig)
	case *vm.String:
		c.readFile(m, m.Path(source))
	case *vm.Hash:
		c.readHash(m, source)
	default:
		m.Raise("ArgumentError", "invalid resolv configuration: %s", m.Inspect(source))
	}
	if len(c.servers) == 0 {
		c.addServer("0.0.0.0", dnsPort)
	}
	if c.search == nil {
		// If the host name cannot be read, the empty name gives no domain to search, which is the right result.
		host, _ := os.Hostname()
		_, domain, _ := strings.Cut(host, ".")
		c.search = []string{domain}
	}
	return c
}

func (c *config) addServer(host string, port int) {
	c.servers = append(c.servers, net.JoinHostPort(host, strconv.Itoa(port)))
}

// readWords returns the words of each line of a file that has any, without comments. It reports whether the file exists.
func readWords(m *vm.Machine, path, commentMarks string) (lines [][]string, found bool) {
	const largest = 16 << 20
	if runtime.GOOS == "windows" && (path == systemConfig || path == systemHosts) {
		m.Refuse("the system's settings for Resolv on Windows")
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false
	}
	if err != nil || !info.Mode().IsRegular() {
		m.Refuse("Resolv with %s, which is no plain file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		m.RaiseSystemError(err, "@ rb_sysopen - "+path)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, largest))
	if err != nil || len(text) == largest {
		m.Refuse("Resolv with %s, which cannot be read whole", path)
	}
	m.SpendBytes(len(text))
	for line := range strings.Lines(string(text)) {
		if comment := strings.IndexAny(line, commentMarks); comment >= 0 {
			line = line[:comment]
		}
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, words)
		}
	}
	return lines, true
}

func (c *config) readFile(m *vm.Machine, path string) {
	lines, _ := readWords(m, path, "#;")
	for _, words := range lines {
		keyword := words[0]
		arguments := words[1:]
		switch {
		case len(arguments) == 0:
		case keyword == "nameserver":
			for _, host := range arguments {
				c.addServer(host, dnsPort)
			}
		case keyword == "domain":
			c.search = arguments[:1]
		case keyword == "search":
			c.search = arguments
		case keyword == "options":
			c.readOptions(arguments)
		}
	}
}

func (c *config) readOptions(options []string) {
	for _, option := range options {
		digits, isNdots := strings.CutPrefix(option, "ndots:")
		number, err := strconv.ParseUint(digits, 10, 31)
		if isNdots && err == nil {
			c.ndots = int(number)
		}
	}
}

// readHash reads the settings from a hash. Like Ruby, it ignores unknown keys.
func (c *config) readHash(m *vm.Machine, options *vm.Hash) {
	if hosts, given := options.Get(m, vm.Symbol("nameserver")); given {
		for _, host := range textsIn(m, hosts) {
			c.addServer(host, dnsPort)
		}
	}
	if pairs, given := options.Get(m, vm.Symbol("nameserver_port")); given {
		c.servers = nil
		for _, pair := range itemsIn(m, pairs) {
			c.readServer(m, itemsIn(m, pair))
		}
	}
	if domains, _ := options.Get(m, vm.Symbol("search")); domains != nil {
		c.search = textsIn(m, domains)
	}
	if ndots, given := options.Get(m, vm.Symbol("ndots")); given {
		number, ok := ndots.(int)
		if !ok {
			m.Raise("ArgumentError", "invalid ndots config: %s", m.Inspect(ndots))
		}
		c.ndots = number
	}
}

func (c *config) readServer(m *vm.Machine, items []vm.Value) {
	pair := vm.Arguments{Args: items}
	host, isText := pair.Arg(0).(*vm.String)
	port, isNumber := pair.Arg(1).(int)
	if pair.Arg(1) == nil {
		port = dnsPort
		isNumber = true
	}
	if !isText || !isNumber || port < 1 || port > math.MaxUint16 {
		m.Refuse("this nameserver_port for Resolv")
	}
	c.addServer(host.Text(), port)
}

func itemsIn(m *vm.Machine, v vm.Value) []vm.Value {
	array, ok := v.(*vm.Array)
	if !ok {
		m.Refuse("a %s where Resolv takes an array", m.TypeName(v))
	}
	m.Spend(len(array.Items))
	return array.Items
}

// textsIn reads one string or an array of them. The result is never nil.
func textsIn(m *vm.Machine, v vm.Value) []string {
	if text, ok := v.(*vm.String); ok {
		return []string{text.Text()}
	}
	texts := []string{}
	for _, item := range itemsIn(m, v) {
		text, ok := item.(*vm.String)
		if !ok {
			m.Refuse("a %s where Resolv takes a string", m.TypeName(item))
		}
		texts = append(texts, text.Text())
	}
	return texts
}

// candidates lists the full names to try, in order.
func (c *config) candidates(n name) []string {
	asItStands := n.text + "."
	if n.absolute {
		return []string{asItStands}
	}
	var names []string
	if n.length() > c.ndots {
		names = append(names, asItStands)
	}
	for _, domain := range c.search {
		names = append(names, readName(asItStands+domain+".", vm.UTF8).String())
	}
	if !slices.Contains(names, asItStands) {
		names = append(names, asItStands)
	}
	return names
}

// usualTimeouts are how long each server has to answer, in each round.
func (c *config) usualTimeouts() []time.Duration {
	const first = 5
	second := time.Duration(2*first/len(c.servers)) * time.Second
	return []time.Duration{first * time.Second, second, 2 * second, 4 * second}
}

// hasIPv6 reports whether this host has an IPv6 address that reaches beyond its link. If not, Ruby asks for no such addresses.
func hasIPv6(m *vm.Machine) bool {
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		m.Refuse("Resolv where the host's addresses cannot be listed: %v", err)
	}
	return slices.ContainsFunc(addresses, func(address net.Addr) bool {
		prefix, _ := netip.ParsePrefix(address.String())
		ip := prefix.Addr()
		return ip.Is6() && !ip.IsLoopback() && !ip.IsLinkLocalUnicast()
	})
}
