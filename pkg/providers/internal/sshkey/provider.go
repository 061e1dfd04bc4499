package sshkey

import (
	"errors"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/records"
	"github.com/bunraku-project/bunraku/pkg/providers/textfile"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const knownHostsFile = "/etc/ssh/ssh_known_hosts"

// NewProvider returns the provider of known hosts.
func NewProvider(host *resource.Host) resource.Provider {
	table := records.InFiles(textfile.New(host), records.ByLine(parse), render)
	read := func(a *attributes.Reader, title string) resource.Instance {
		name, algorithm, _ := strings.Cut(title, "@")
		name = a.Text("name", name)
		algorithm = a.Text("type", algorithm)
		if strings.ContainsAny(name, " \t,") {
			a.Refuse("name", "one host name; the others go in host_aliases")
		}
		algorithm = Algorithm(algorithm)
		if !IsAlgorithm(algorithm) {
			a.Refuse("type", "an algorithm such as ssh-ed25519, given as type or after an @ in the title")
		}
		e := entry{records.Declare(table, a, "parsed", name+"@"+algorithm, knownHostsFile)}
		e.Want(a, "key", "")
		e.WantAll(a, "host_aliases", " \t,")
		return e
	}
	return &records.Provider{TypeName: "sshkey", DefaultTarget: knownHostsFile, Table: table, Read: read}
}

type entry struct{ *records.Entry }

// Identity implements [resource.Identified], since an algorithm has a short name too.
func (e entry) Identity() string { return e.Key }

// Algorithm returns the name that OpenSSH has for one of Puppet's short ones.
func Algorithm(name string) string {
	switch name {
	case "dsa":
		return "ssh-dss"
	case "rsa", "ed25519":
		return "ssh-" + name
	case "ecdsa-sk":
		return "sk-ecdsa-sha2-nistp256@openssh.com"
	case "ed25519-sk":
		return "sk-ssh-ed25519@openssh.com"
	}
	return name
}

// IsAlgorithm reports whether a word has the form of OpenSSH's names for keys.
func IsAlgorithm(word string) bool {
	family := strings.TrimPrefix(word, "sk-")
	hasKnownFamily := strings.HasPrefix(family, "ssh-") || strings.HasPrefix(family, "ecdsa-sha2-")
	return hasKnownFamily && !strings.ContainsAny(word, " \t\r\n,=\"")
}

// parse leaves alone a line with a marker, such as @revoked.
func parse(line string) (string, *value.Hash) {
	words := strings.Fields(line)
	if len(words) < 3 || !IsAlgorithm(words[1]) {
		return "", nil
	}
	names := strings.Split(words[0], ",")
	return names[0] + "@" + words[1], value.NewHash(2).
		Put("key", value.String(strings.Join(words[2:], " "))).
		Put("host_aliases", value.Strings(names[1:]...))
}

func render(r records.Record) (string, error) {
	if r.Words("key") == nil {
		return "", errors.New("a new host key needs a key")
	}
	name, algorithm, _ := strings.Cut(r.Key, "@")
	names := append([]string{name}, r.Words("host_aliases")...)
	return strings.Join(names, ",") + " " + algorithm + " " + r.Join("key", "") + "\n", nil
}
