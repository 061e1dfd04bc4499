package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

// Layout is where one packaging of Puppet keeps things.
type Layout struct {
	ConfDir string
	// Defaults are its values for the settings that puppet.conf does not give.
	Defaults map[string]string
}

// SystemLayouts returns the layout of Puppet's own packages, and then the layout of Debian's. On Windows there may be none.
func SystemLayouts() []Layout {
	if runtime.GOOS == "windows" {
		if dir, trusted := winacl.PuppetFolder("puppet/etc"); trusted {
			return []Layout{{ConfDir: dir, Defaults: map[string]string{"vardir": filepath.Join(dir, "..", "cache")}}}
		}
		return nil
	}
	return []Layout{
		{ConfDir: "/etc/puppetlabs/puppet", Defaults: map[string]string{"vardir": "/opt/puppetlabs/puppet/cache"}},
		{ConfDir: "/etc/puppet", Defaults: map[string]string{
			"vardir": "/var/cache/puppet", "ssldir": "/var/lib/puppet/ssl",
			"codedir": "/etc/puppet/code", "basemodulepath": "$codedir/modules:/usr/share/puppet/modules",
		}},
	}
}

// chooseLayout returns the layout of a confdir, or with none given, the first that is installed.
func chooseLayout(layouts []Layout, confDir string) Layout {
	for _, layout := range layouts {
		if confDir == "" {
			if _, err := os.Stat(layout.ConfDir); err == nil {
				return layout
			}
		} else if filepath.Clean(confDir) == layout.ConfDir {
			return layout
		}
	}
	if confDir == "" && len(layouts) > 0 {
		return layouts[0]
	}
	return Layout{ConfDir: confDir}
}

// sameMeaning lists the settings of puppet.conf that mean the same to a Bunraku command as they do to Puppet.
func sameMeaning(section string) []string {
	switch section {
	case userSection:
		return []string{"noop", "postrun_command", "prerun_command", "skip_tags", "strict", "strict_variables", "tags"}
	case "agent":
		return []string{
			"postrun_command", "prerun_command", "runtimeout", "strict_environment_mode", "use_cached_catalog",
			"certname", "csr_attributes", "environment", "exclude_unchanged_resources", "ignoreschedules", "include_legacy_facts", "noop",
			"preprocess_deferred", "runinterval", "show_diff", "skip_tags", "splaylimit", "ssldir", "tags", "usecacheonfailure", "vardir", "waitforcert",
		}
	}
	return []string{
		"autosign", "basemodulepath", "ca_ttl", "codedir", "environment", "environmentpath", "fileserverconfig", "hiera_config",
		// The order of these two matters, since inForce looks at node_terminus to decide on external_nodes.
		"node_terminus", "external_nodes",
		"strict", "strict_variables", "trusted_external_command", "vardir",
	}
}

// puppetConf is puppet.conf as one of Puppet's commands would see it.
type puppetConf struct {
	file     file
	layout   Layout
	sections []string
	// given returns the value of a setting that overrides the file's, such as one from the command line.
	given func(name string) (string, bool)
}

func readPuppetConf(layout Layout, section string, given func(string) (string, bool)) (puppetConf, error) {
	conf := puppetConf{layout: layout, sections: []string{section, mainSection}, given: given}
	if section == "server" {
		conf.sections = []string{section, "master", mainSection}
	}
	var err error
	if conf.file, err = readFile(filepath.Join(layout.ConfDir, "puppet.conf")); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return conf, errors.Join(err, conf.checkSections())
}

// checkSections refuses the sections that Puppet refuses, since a setting in such a section would be silently ignored.
func (c puppetConf) checkSections() error {
	sections := []string{mainSection, "agent", "server", "master", userSection}
	var problems []error
	for _, e := range c.file {
		if e.key == "" && !slices.Contains(sections, e.section) {
			problems = append(problems, diag.ErrorAt(e.where, "Puppet has no section [%s], only [%s]%s",
				e.section, strings.Join(sections, "], ["), diag.Suggest(strings.ToLower(e.section), sections)))
		}
	}
	return errors.Join(problems...)
}

// lookup returns a setting from the file, or else the layout's default. As in Puppet, if a key appears twice the first value wins.
func (c puppetConf) lookup(name string) (entry, bool) {
	if found := c.file.find(name, c.sections...); found != nil {
		e := found[0]
		e.value = withoutOwnership(withoutQuotes(e.value))
		return e, true
	}
	value, found := c.layout.Defaults[name]
	if name == "ssldir" && !found {
		value = "$confdir/ssl"
		found = true
	}
	if name == "statedir" {
		value = "$vardir/state"
		found = true
	}
	return entry{key: name, value: value}, found
}

// withoutQuotes drops a pair of quotes around the whole value. A command may end in a quoted argument, which stays whole.
func withoutQuotes(value string) string {
	if value == "" || !strings.ContainsAny(value[:1], `"'`) {
		return value
	}
	quote := value[:1]
	closesEarly := strings.Count(value, quote) > 1 && !strings.HasSuffix(value, quote)
	if closesEarly {
		return value
	}
	return strings.TrimSuffix(value[1:], quote)
}

// withoutOwnership drops the {owner = ..., mode = ...} that may follow a path.
func withoutOwnership(value string) string {
	start := strings.LastIndexByte(value, '{')
	if start >= 0 && strings.HasSuffix(value, "}") && strings.Contains(value[start:], "=") {
		return strings.TrimSpace(value[:start])
	}
	return value
}

// expand interpolates a value. The chain holds the settings that led to it.
func (c puppetConf) expand(value string, chain ...string) (string, error) {
	return interpolate(value, func(name string) (string, error) {
		if slices.Contains(chain, name) {
			return "", fmt.Errorf("$%s is defined by itself", name)
		}
		if name == "confdir" {
			return c.layout.ConfDir, nil
		}
		// Puppet's $vardir and $ssldir are not the flags of those names.
		if value, given := c.given(name); given && name != "vardir" && name != "ssldir" {
			return value, nil
		}
		if e, found := c.lookup(name); found {
			return c.expand(e.value, append(chain, name)...)
		}
		if name == "codedir" {
			return "/etc/puppetlabs/code", nil
		}
		return "", fmt.Errorf("$%s has no value", name)
	})
}

// inForce reports whether a setting of puppet.conf applies. Puppet runs a classifier only if node_terminus is exec. A
// classifier that is given to Bunraku itself needs no node_terminus, so Puppet's is then ignored.
func (c puppetConf) inForce(e entry) bool {
	switch e.key {
	case "node_terminus":
		_, classified := c.given("external_nodes")
		return !classified
	case "external_nodes":
		terminus, _ := c.given("node_terminus")
		return terminus == "exec"
	}
	return true
}

// PuppetServers returns the settings server and ca_server as `puppet apply` would have them with a confdir.
func PuppetServers(confDir string) (server, caServer string, err error) {
	layout := Layout{ConfDir: confDir, Defaults: map[string]string{"server": "puppet", "ca_server": "$server"}}
	noneGiven := func(string) (string, bool) { return "", false }
	conf, err := readPuppetConf(layout, userSection, noneGiven)
	if err != nil {
		return "", "", err
	}
	server, err = conf.expand("$server")
	if err != nil {
		return "", "", err
	}
	caServer, err = conf.expand("$ca_server")
	return server, caServer, err
}
