// Package core gathers the built-in facts. Each subject, such as memory or networking, has a resolver function that is listed in
// resolversFor. [AddLegacy] then adds the flat legacy names, such as osfamily. On Windows, windows.go gives all the facts.
package core

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// The releases whose behaviour Bunraku follows. Modules compare against them.
const (
	puppetVersion = "7.23.0"
	facterVersion = "4.3.0"
)

// Request says which facts [Gather] is asked for. The zero value asks for all.
type Request struct {
	// Name, if set, is the only fact that is needed. Others may then be left out.
	Name string
	// NoMountpoints leaves out the fact mountpoints, so that no file system is asked for its size.
	NoMountpoints bool
	// VarDir is where runs keep their state, if that is known.
	VarDir string
}

// resolver gathers the facts of one subject.
type resolver struct {
	resolve func(context.Context, *machine, *value.Hash)
	// prefixes is a space-separated list of the prefixes of those facts' names. A legacy name needs no prefix here if
	// legacyFacts has a row for it.
	prefixes string
}

// resolversFor returns the resolvers that could give the named fact, or all of them if the name is empty.
func resolversFor(name string) []resolver {
	all := []resolver{
		{resolveAugeas, "augeas"},
		{resolveProcessors, "processor"},
		{resolveVirtual, "virtual is_virtual hypervisors"},
		{resolveDisks, "disks partitions blockdevice"},
		{resolveDMI, "dmi"},
		{resolveIdentity, "identity"},
		{resolveKernel, "kernel"},
		{resolveMemory, "memory swap"},
		{resolveMountpoints, "mountpoints"},
		{resolveFilesystems, "filesystems"},
		{resolveNetworking, "network netmask ipaddress macaddress scope6 mtu_ interfaces dhcp_servers"},
		{resolveOS, "os"},
		{resolveRuntime, "path puppetversion facterversion"},
		{resolveRuby, "ruby"},
		{resolveSSH, "ssh"},
		{resolveStdlib, "root_home service_provider package_provider puppet_ is_pe"},
		{resolveUptime, "system_uptime load_averages timezone fips_enabled"},
	}
	if name == "" {
		return all
	}
	for _, fact := range legacyFacts() {
		if fact.name == name {
			name = fact.path
		}
	}
	startsName := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return slices.DeleteFunc(all, func(r resolver) bool {
		return !slices.ContainsFunc(strings.Fields(r.prefixes), startsName)
	})
}

// gather runs resolvers side by side, since some wait for a program.
func (m *machine) gather(ctx context.Context, resolvers []resolver) *value.Hash {
	parts := make([]value.Hash, len(resolvers))
	var group sync.WaitGroup
	for i, r := range resolvers {
		group.Go(func() { r.resolve(ctx, m, &parts[i]) })
	}
	group.Wait()
	facts := value.NewHash(160)
	for i := range parts {
		for name, fact := range parts[i].All() {
			facts.Set(name, fact)
		}
	}
	return facts
}

// Sorted returns the facts in the order of their names.
func Sorted(facts *value.Hash) *value.Hash {
	names := facts.Keys()
	slices.SortFunc(names, func(a, b value.Value) int { return strings.Compare(a.String(), b.String()) })
	sorted := value.NewHash(len(names))
	for _, name := range names {
		fact, _ := facts.Get(name)
		sorted.Set(name, fact)
	}
	return sorted
}

// putHash adds a hash to the facts, unless it is empty.
func putHash(facts *value.Hash, name string, hash *value.Hash) {
	if hash.Len() > 0 {
		facts.Put(name, hash)
	}
}

// texts makes a hash from arguments that alternate between a name and its text.
// As in Facter, a name whose text is empty is left out.
func texts(pairs ...string) *value.Hash {
	hash := value.NewHash(len(pairs) / 2)
	putTexts(hash, pairs...)
	return hash
}

// putTexts is like texts, but adds to an existing hash.
func putTexts(hash *value.Hash, pairs ...string) {
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			hash.Put(pairs[i], value.String(pairs[i+1]))
		}
	}
}

// Dig returns the fact at a dotted path, or undef.
func Dig(facts *value.Hash, path string) value.Value {
	var found value.Value = facts
	for key := range strings.SplitSeq(path, ".") {
		hash, _ := found.(*value.Hash)
		found, _ = hash.Lookup(key)
	}
	return found
}

func resolveKernel(_ context.Context, m *machine, facts *value.Hash) {
	// The version is the digits and dots that the release starts with, such as 6.1.0 in 6.1.0-18-amd64.
	suffix := strings.TrimLeft(m.release, "0123456789.")
	version := strings.TrimSuffix(m.release, suffix)
	parts := strings.Split(strings.TrimRight(version, "."), ".")
	putTexts(facts,
		"kernel", m.kernel,
		"kernelrelease", m.release,
		"kernelversion", strings.Join(parts[:min(3, len(parts))], "."),
		"kernelmajversion", strings.Join(parts[:min(2, len(parts))], "."),
	)
}

func resolveRuntime(_ context.Context, _ *machine, facts *value.Hash) {
	putTexts(facts, "path", os.Getenv("PATH"), "puppetversion", puppetVersion, "facterversion", facterVersion)
}
