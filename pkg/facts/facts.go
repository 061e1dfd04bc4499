// Package facts describes the machine that it runs on, with the same fact names and structure as Facter. It makes no network request unless
// cloud facts are asked for.
//
// [Gather] combines three sources, of which a later one overrides an earlier: the built-in facts (internal/core and
// internal/cloud), the custom facts that the caller supplies, and external facts (internal/external).
package facts

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/bunraku-project/bunraku/pkg/facts/internal/cloud"
	"github.com/bunraku-project/bunraku/pkg/facts/internal/core"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Options say which facts to gather. The zero value gives the core facts, their legacy names, and FACTER_* variables.
type Options struct {
	// ExternalDirs are folders of external facts, such as [SystemDirs] and the facts.d of modules. A later one wins.
	ExternalDirs []string
	// Custom, if set, returns the custom facts, given the core and external facts. Custom facts override core facts, and external facts
	// override them. An error means that facts are missing whose names are not known, and fails the gathering.
	Custom func(ctx context.Context, core, external *value.Hash) (*value.Hash, error)
	// Config says which facts are blocked, and which are cached.
	Config Config
	// NoLegacy leaves out the flat names, such as osfamily, as Puppet 8 does.
	NoLegacy bool
	// Cloud asks the metadata service of EC2, GCE or Azure, if the machine runs on such a hypervisor.
	Cloud bool
	// VarDir is where runs keep their state, for the fact puppet_vardir.
	VarDir string
	// Settings, if they have a server or an environmentpath, give the facts puppet_server and puppet_environmentpath.
	Settings *value.Hash
	// Warn is told of each external or cloud fact that cannot be read. The others are still gathered.
	Warn func(message string)
}

// SystemDirs returns the folders in which a machine keeps its own external facts.
func SystemDirs() []string {
	if runtime.GOOS == "windows" {
		if dir, trusted := winacl.PuppetFolder("facter/facts.d"); trusted {
			return []string{dir}
		}
		return nil
	}
	return []string{"/opt/puppetlabs/facter/facts.d", "/etc/facter/facts.d", "/etc/puppetlabs/facter/facts.d"}
}

// Gather returns the facts, sorted by name, with a [value.Unknown] for each that could not be gathered.
// External facts override core ones, and FACTER_* variables override both.
func Gather(ctx context.Context, options Options) (*value.Hash, error) {
	// People block mountpoints to keep a run away from a file server, so dropping the fact afterwards would not do.
	found, err := core.Gather(ctx, core.Request{VarDir: options.VarDir, NoMountpoints: options.Config.Blocks("mountpoints")})
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"server", "environmentpath"} {
		if setting, isSet := options.Settings.Lookup(name); isSet {
			found.Put("puppet_"+name, setting)
		}
	}
	if options.Cloud {
		if err := cloud.Read(ctx, cloud.Service, found); err != nil && options.Warn != nil {
			options.Warn("cloud facts: " + err.Error())
		}
	}
	for _, problem := range options.Config.problems {
		options.warn(problem)
	}
	blocked := options.Config.blocked
	if !options.NoLegacy && !slices.Contains(blocked, "legacy") {
		blocked.addLegacyTo(found)
	}
	blocked.removePartsFrom(found)
	blocked.removeFrom(found)
	overrides, err := options.externalFacts(ctx)
	if err != nil {
		return nil, err
	}
	custom, err := options.customFacts(ctx, found, overrides)
	if err != nil {
		return nil, err
	}
	for _, layer := range []*value.Hash{custom, overrides} {
		for name, fact := range layer.All() {
			found.Put(name.String(), fact)
		}
	}
	return core.Sorted(found), context.Cause(ctx)
}

// NodeName returns the name that Puppet would give a node with these facts: its full name in lower case.
func NodeName(facts *value.Hash) string {
	return strings.ToLower(core.Dig(facts, "networking.fqdn").String())
}

// HostName returns this machine's full name in lower case. It gathers no other fact, except on Windows.
func HostName() string {
	if runtime.GOOS != "windows" {
		return strings.ToLower(core.FullName())
	}
	found, err := core.Gather(context.Background(), core.Request{Name: "networking"})
	if err != nil {
		return ""
	}
	return NodeName(found)
}

// OnDemand returns a function that gives one of this machine's built-in facts, or undef. Each fact is gathered when it is first asked for.
// It is safe for concurrent use.
func OnDemand() func(name string) (value.Value, error) {
	var known sync.Map
	return func(name string) (value.Value, error) {
		if fact, found := known.Load(name); found {
			return fact.(value.Value), nil
		}
		found, err := core.Gather(context.Background(), core.Request{Name: name})
		if err != nil {
			return nil, err
		}
		core.AddLegacy(found)
		fact, _ := found.Lookup(name)
		known.Store(name, fact)
		return fact, nil
	}
}
