//go:build linux

package ruby_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/pkg/ruby"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type inspector struct{}

func (inspector) One(ctx context.Context, typeName, title string, facts *value.Hash) (*catalog.Resource, error) {
	return apply.InspectOne(ctx, typeName, title, apply.Options{Types: providers.Types(), Facts: facts})
}

func (inspector) All(ctx context.Context, typeName string, facts *value.Hash) ([]*catalog.Resource, error) {
	return apply.Inspect(ctx, typeName, "", apply.Options{Types: providers.Types(), Facts: facts})
}

func TestFactsAskBuiltInTypes(t *testing.T) {
	const ask = "def ask(type, name, more = {}) = Puppet::Type.type(type).new(more.merge(name: name)).provider\n"
	cases := map[string]string{
		`ask(:user, 'root').exists?`:                                  "true",
		`ask(:user, 'no-such-user').exists?`:                          "false",
		`ask(:user, 'no-such-user').uid.inspect`:                      "nil",
		`[ask(:user, 'root').uid, ask(:user, 'root').gid].inspect`:    "[0, 0]",
		`ask(:group, 'root').gid.inspect`:                             "0",
		`Puppet::Type.type('user').instances.map(&:name).first`:       "root",
		`Puppet::Type.type(:group).instances.first.provider.gid`:      "0",
		`ask(:package, 'tool').properties[:ensure].inspect`:           `"1.2-3"`,
		`ask(:package, 'other').query[:ensure].inspect`:               ":purged",
		`ask(:service, 'up').status.inspect`:                          ":running",
		`ask(:service, 'down').status.inspect`:                        ":stopped",
		`ask(:user, 'root').password`:                                 "unknown",
		`(ask(:user, 'no-such-user').create rescue 'rescued')`:        "unknown",
		`ask(:package, 'tool', provider: 'gem').properties[:ensure]`:  "unknown",
		`Puppet::Type.type(:package).instances.size`:                  "unknown",
		`Puppet::Type.type(:file).new(name: '/etc').provider.exists?`: "unknown",
	}
	builtIn := value.NewHash(3).
		Put("kernel", value.String("Linux")).
		Put("service_provider", value.String("systemd")).
		Put("os", value.NewHash(2).Put("family", value.String("Debian")).Put("name", value.String("Debian")))
	for _, mode := range []string{noRuby, workerOnly} {
		t.Run(mode, func(t *testing.T) {
			text := ask
			for code := range cases {
				text += "Facter.add(%q{" + code + "}) { setcode { " + code + " } }\n"
			}
			custom, _ := setUpFacts(t, mode, oneFile(text))
			custom.Inspector = inspector{}
			standInForTools(t)
			expectFacts(t, custom, builtIn, cases)
		})
	}
}

// standInForTools adds a package manager and a service manager to the PATH of [setUpFacts].
func standInForTools(t *testing.T) {
	t.Helper()
	bin := os.Getenv("PATH")
	for name, script := range map[string]string{
		"apt-get": "exit 1", "apt-cache": "exit 1", "apt-mark": "exit 0", "dpkg": "exit 1",
		"dpkg-query": `printf 'install ok installed\ttool\tall\t1.2-3\t\n'`,
		"systemctl":  `case "$*" in "is-active -- up"*) echo active ;; is-active*) echo inactive; exit 3 ;; *) echo enabled ;; esac`,
		"service":    `test "$1" = up || exit 3`,
		"ps":         `printf 'UID PID PPID C STIME TTY TIME CMD\nroot 4242 1 0 08:00 ? 00:00:00 /usr/sbin/up\n'`,
	} {
		writeFile(t, filepath.Join(bin, name), "#!/bin/sh\n"+script+"\n")
	}
}

// expectFacts is given what each fact should come to, by name.
func expectFacts(t *testing.T, custom ruby.Facts, builtIn *value.Hash, wanted map[string]string) {
	t.Helper()
	found, err := custom.Gather(t.Context(), builtIn, value.NewHash(0))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range wanted {
		got, _ := found.Lookup(strings.ToLower(name))
		if describe(got) != want {
			t.Errorf("%s: got %#v, want %s", name, got, want)
		}
	}
}
