package facts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/model/hocon"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Config holds the settings of a facter.conf. The zero value blocks and caches nothing.
type Config struct {
	// CustomDirs are folders of custom facts, beside those of modules.
	CustomDirs []string

	externalDirs []string
	blocked      nameList
	cache        cache
	// problems are the mistakes in the file.
	problems []error
}

// ExternalDirs returns the folders of the machine's own external facts: those that the file names, or else [SystemDirs].
func (c Config) ExternalDirs() []string {
	if len(c.externalDirs) == 0 {
		return SystemDirs()
	}
	return c.externalDirs
}

// Blocks reports whether a fact is blocked. Whatever gathers custom facts should not run the code of such a fact.
func (c Config) Blocks(name string) bool { return c.blocked.has(name) }

// SystemConfig reads this machine's facter.conf, if it has one. Cached facts are kept where the Facter that owns the file
// keeps them, so that code which deletes them there still has its effect.
func SystemConfig(varDir string) (Config, error) {
	if runtime.GOOS == "windows" {
		return windowsConfig(varDir)
	}
	// Puppet's own packages use the first pair of places, and Debian's the second.
	for _, place := range []struct{ path, cacheDir string }{
		{path: "/etc/puppetlabs/facter/facter.conf", cacheDir: "/opt/puppetlabs/facter/cache/cached_facts"},
		{path: "/etc/facter/facter.conf", cacheDir: "/var/cache/facter/facts"},
	} {
		_, err := os.Stat(place.path)
		if err == nil {
			return ReadConfig(place.path, place.cacheDir)
		}
	}
	return Config{}, nil
}

// windowsConfig uses only folders that no ordinary user can have filled.
func windowsConfig(varDir string) (Config, error) {
	dir, trusted := winacl.PuppetFolder("facter/etc")
	if !trusted {
		return Config{}, nil
	}
	cacheDir, trusted := winacl.PuppetFolder("facter/cache/cached_facts")
	if !trusted {
		cacheDir = filepath.Join(varDir, "cache", "facts")
	}
	config, err := ReadConfig(filepath.Join(dir, "facter.conf"), cacheDir)
	if errors.Is(err, fs.ErrNotExist) {
		return Config{}, nil
	}
	return config, err
}

// ReadConfig reads a facter.conf. Facts that have a time to live in it are kept in cacheDir.
//
// As in Facter, invalid entries are left out, and [Gather] warns of them. A run can then still mend the file. The error says that the file
// does not exist, or that it asks for something that is not implemented.
func ReadConfig(path, cacheDir string) (Config, error) {
	document, err := parseConfig(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, hocon.ErrInclude) {
		return Config{}, err
	}
	if err != nil {
		return Config{problems: []error{fmt.Errorf("facter.conf is not used: %w", err)}}, nil
	}
	global := entry(document, "global")
	if entry(global, "force-dot-resolution") == value.Boolean(true) {
		return Config{}, fmt.Errorf("%s: force-dot-resolution is not implemented", path)
	}
	config := Config{
		externalDirs: texts(entry(global, "external-dir")),
		CustomDirs:   texts(entry(global, "custom-dir")),
		cache:        cache{dir: cacheDir},
	}
	section := entry(document, "facts")
	ownGroups := entry(document, "fact-groups")
	blocklist := entry(section, "blocklist")
	if _, isHash := blocklist.(*value.Hash); isHash {
		config.problems = append(config.problems, fmt.Errorf(`%s: blocklist is a list of names, such as [ "EC2" ]`, path))
	}
	for _, name := range texts(blocklist) {
		config.blocked = append(config.blocked, membersOf(name, ownGroups)...)
	}
	for _, item := range value.Flatten(entry(section, "ttls")) {
		err := config.cache.addGroups(item, ownGroups)
		if err != nil {
			config.problems = append(config.problems, fmt.Errorf("%s: %w", path, err))
		}
	}
	return config, nil
}

func parseConfig(path string) (value.Value, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	document, err := hocon.Parse(&diag.Source{Name: path, Text: string(text)})
	if _, isHash := document.(*value.Hash); err == nil && !isHash {
		return nil, fmt.Errorf("%s holds a list, and not settings", path)
	}
	return document, err
}

// addGroups adds the cache groups that one item of the setting ttls names.
func (c *cache) addGroups(item, ownGroups value.Value) error {
	lifetimes, isHash := item.(*value.Hash)
	if !isHash && !value.IsUndef(item) {
		return fmt.Errorf(`an item of ttls is written { "name": 1 hour }, and this is '%s'`, item)
	}
	for key, lifetime := range lifetimes.All() {
		name := key.String()
		// The name is used as a file name in the cache.
		if !filepath.IsLocal(name) || filepath.Base(name) != name {
			return fmt.Errorf("'%s' in ttls is not the name of a fact, a group or a file", name)
		}
		ttl, err := parseTTL(lifetime.String())
		if err != nil {
			return fmt.Errorf("'%s' is not cached: %w", name, err)
		}
		c.groups = append(c.groups, cacheGroup{name: name, members: membersOf(name, ownGroups), ttl: ttl})
	}
	return nil
}

// entry returns the value that a section has under a name, or undef.
func entry(section value.Value, name string) value.Value {
	hash, _ := section.(*value.Hash)
	found, _ := hash.Lookup(name)
	return found
}

// texts returns a setting that may be one text or a list of them. It is nil only if the setting is absent.
func texts(setting value.Value) []string {
	if value.IsUndef(setting) {
		return nil
	}
	all := []string{}
	for _, item := range value.Flatten(setting) {
		all = append(all, item.String())
	}
	return all
}

// membersOf returns the facts of a group, which is one that the file defines or one of Facter's. Any other name stands for itself.
func membersOf(name string, ownGroups value.Value) []string {
	if members := texts(entry(ownGroups, name)); members != nil {
		return members
	}
	if members := builtInGroup(name); members != nil {
		return members
	}
	return []string{name}
}

// builtInGroup returns the facts of one of Facter's groups, or nil. It leaves out the legacy facts that are blocked with those anyway,
// and a group that would then hold only the fact of its own name.
func builtInGroup(name string) []string {
	groups := map[string][]string{
		"EC2":                          {"ec2_metadata", "ec2_userdata"},
		"GCE":                          {"gce"},
		"Xen":                          {"xen", "xendomains"},
		"ZFS":                          {"zfs_version", "zfs_featurenumbers"},
		"ZFS storage pool":             {"zpool_version", "zpool_featureflags", "zpool_featurenumbers"},
		"desktop management interface": {"dmi"},
		"file system":                  {"mountpoints", "filesystems", "partitions"},
		"fips":                         {"fips_enabled"},
		"id":                           {"identity"},
		"kernel":                       {"kernel", "kernelversion", "kernelrelease", "kernelmajversion"},
		"load_average":                 {"load_averages"},
		"networking":                   {"networking", "dhcp_servers", "interfaces", "ipaddress", "macaddress", "netmask", "network", "scope6"},
		"operating system":             {"os", "lsbdist", "lsbmajdistrelease", "lsbminordistrelease"},
		"disks":                        {"disks", "blockdevices"},
		"processor":                    {"processors"},
		"uptime":                       {"system_uptime"},
		"virtualization":               {"virtual", "is_virtual", "cloud"},
	}
	return groups[name]
}

// parseTTL reads a whole number and a unit, such as "30 days". A number alone counts milliseconds.
func parseTTL(text string) (time.Duration, error) {
	const day = 24 * time.Hour
	number, unitName, _ := strings.Cut(text, " ")
	units := map[string]time.Duration{
		"ns": time.Nanosecond, "nanos": time.Nanosecond, "nanosecond": time.Nanosecond, "nanoseconds": time.Nanosecond,
		"us": time.Microsecond, "micros": time.Microsecond, "microsecond": time.Microsecond, "microseconds": time.Microsecond,
		"": time.Millisecond, "ms": time.Millisecond, "milis": time.Millisecond, "millisecond": time.Millisecond, "milliseconds": time.Millisecond,
		"s": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": day, "day": day, "days": day,
	}
	unit, isUnit := units[strings.TrimSpace(unitName)]
	count, err := strconv.ParseUint(number, 10, 63)
	if err != nil || !isUnit {
		return 0, fmt.Errorf("'%s' is not a whole number and a unit, such as 30 minutes", text)
	}
	// A longer time would overflow, and means the same as this.
	const century = 100 * 365 * day
	return min(time.Duration(count), century/unit) * unit, nil
}
