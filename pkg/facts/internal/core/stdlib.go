package core

import (
	"cmp"
	"context"

	"github.com/bunraku-project/bunraku/pkg/support/account"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// resolveStdlib adds the facts that the module stdlib brings, which many other modules read.
func resolveStdlib(ctx context.Context, m *machine, facts *value.Hash) {
	root, _ := account.Users().Find(ctx, "root")
	// first takes alternating paths and names, and returns the name that follows the first path that exists.
	first := func(pairs ...string) string {
		for i := 0; i < len(pairs); i += 2 {
			if m.has(pairs[i]) {
				return pairs[i+1]
			}
		}
		return ""
	}
	serviceProvider := first(
		"/run/systemd/system", "systemd",
		"/usr/sbin/update-rc.d", "debian",
		"/sbin/chkconfig", "redhat",
		"/sbin/openrc", "openrc",
		"/etc/init.d", "init",
	)
	packageProvider := first(
		"/etc/debian_version", "apt",
		"/usr/bin/zypper", "zypper",
		"/usr/bin/dnf", "dnf",
		"/usr/bin/yum", "yum",
		"/usr/bin/rpm", "rpm",
	)
	putTexts(facts,
		"root_home", cmp.Or(root.Home, "/root"),
		"service_provider", cmp.Or(serviceProvider, "base"),
		"package_provider", packageProvider,
		// Modules keep their own working files below this.
		"puppet_vardir", cmp.Or(m.varDir, "/var/lib/bunraku"),
		"puppet_environmentpath", "/etc/puppetlabs/code/environments",
		"puppet_server", "puppet",
	)
	facts.Put("is_pe", value.Boolean(false))
}
