package host

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/records"
	"github.com/bunraku-project/bunraku/pkg/providers/textfile"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// NewProvider returns the provider of entries in the hosts file.
func NewProvider(host *resource.Host) resource.Provider {
	hostsFile := "/etc/hosts"
	if runtime.GOOS == "windows" {
		hostsFile = filepath.Join(os.Getenv("SystemRoot"), `System32\drivers\etc\hosts`)
	}
	table := records.InFiles(textfile.New(host), records.ByLine(parse), render)
	read := func(a *attributes.Reader, title string) resource.Instance {
		e := records.Declare(table, a, "parsed", a.Text("name", title), hostsFile)
		if strings.ContainsAny(e.Key, " \t#") {
			a.Refuse("name", "a host name")
		}
		if _, err := netip.ParseAddr(a.Text("ip", "::")); err != nil && !e.Absent {
			a.Refuse("ip", "an IPv4 or IPv6 address")
		}
		if a.Has("ip") {
			// A name often has a line for IPv4 and another for IPv6.
			wantsIPv6 := strings.Contains(a.Text("ip", ""), ":")
			e.Prefers = func(r records.Record) bool { return strings.Contains(r.Join("ip", ""), ":") == wantsIPv6 }
		}
		e.Want(a, "ip", "")
		e.WantAll(a, "host_aliases", " \t#")
		e.Want(a, "comment", "")
		return e
	}
	return &records.Provider{TypeName: "host", DefaultTarget: hostsFile, Table: table, Read: read}
}

// parse returns the host name and the fields of a line of the hosts file. The fields are nil if the line is not an entry.
func parse(line string) (string, *value.Hash) {
	line, comment, _ := strings.Cut(line, "#")
	words := strings.Fields(line)
	if len(words) < 2 {
		return "", nil
	}
	return words[1], value.NewHash(3).
		Put("ip", value.String(words[0])).
		Put("host_aliases", value.Strings(words[2:]...)).
		Put("comment", value.String(strings.TrimSpace(comment)))
}

func render(r records.Record) (string, error) {
	if r.Words("ip") == nil {
		return "", errors.New("a new host needs an ip")
	}
	line := r.Join("ip", "") + "\t" + r.Key
	if aliases := r.Join("host_aliases", " "); aliases != "" {
		line += "\t" + aliases
	}
	if comment := r.Join("comment", ""); comment != "" {
		line += "\t# " + comment
	}
	return line + "\n", nil
}
