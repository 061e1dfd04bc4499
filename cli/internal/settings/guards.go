package settings

// This file reads the guards of puppet.conf, the settings that prevent or limit a run, where no flag of the same name covers
// them.

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// userSection is the section of puppet.conf for `puppet apply` and `puppet resource`.
const userSection = "user"

// ApplyLocalGuards sets the flags of a local run from the guards in puppet.conf, and fails for a guard that cannot be honoured.
// The confdir may be empty.
func ApplyLocalGuards(flags *pflag.FlagSet, layouts []Layout, confDir string) (err error) {
	r := resolver{flags: flags, section: userSection}
	r.puppet, err = readPuppetConf(chooseLayout(layouts, confDir), userSection, r.given)
	if err != nil {
		return err
	}
	refusals := []error{r.puppet.refuseCommonGuards()}
	// `puppet apply` uses its cached catalog in place of the manifest only if both of these settings are set.
	if r.puppet.text("catalog_cache_terminus") != "" {
		refusals = append(refusals, r.puppet.refuseUnless("use_cached_catalog", "a local run keeps no catalog", "false"))
	}
	refusals = append(refusals, r.puppet.refuseUnless("catalog_terminus", "a local run always compiles its manifest", "compiler", "rest"))
	applyErr := r.applyPuppet()
	return errors.Join(applyErr, errors.Join(refusals...))
}

// PuppetAgent is puppet.conf as Puppet's agent sees it.
type PuppetAgent struct {
	conf puppetConf
	// varDirs are the folders that may be Puppet's vardir if the file names none.
	varDirs []string
}

// ReadPuppetAgent reads the puppet.conf of a confdir. The flags are the agent's, with its settings applied.
func ReadPuppetAgent(flags *pflag.FlagSet, layouts []Layout, confDir string) (PuppetAgent, error) {
	r := resolver{flags: flags}
	layout := chooseLayout(layouts, confDir)
	conf, err := readPuppetConf(layout, "agent", r.given)
	p := PuppetAgent{conf: conf}
	// With a confdir of the user's own choice, it is not known how Puppet was packaged, so the vardirs of all layouts count.
	if layout.Defaults != nil {
		layouts = []Layout{layout}
	}
	for _, candidate := range layouts {
		p.varDirs = append(p.varDirs, candidate.Defaults["vardir"])
	}
	if given, isGiven := r.given("puppet_vardir"); isGiven {
		p.varDirs = []string{given}
	}
	return p, err
}

// DisabledLocks returns the files that `puppet agent --disable` may have written.
func (p PuppetAgent) DisabledLocks() ([]string, error) {
	return p.paths("agent_disabled_lockfile", "$statedir/agent_disabled.lock")
}

// CatalogFolders returns the folders in which Puppet's agent may have cached its catalog.
func (p PuppetAgent) CatalogFolders() ([]string, error) {
	dirs, err := p.paths("client_datadir", "$vardir/client_data")
	for i := range dirs {
		dirs[i] = filepath.Join(dirs[i], "catalog")
	}
	return dirs, err
}

// SSLDir returns the folder of Puppet's certificates. If its place depends on an unknown vardir, the vardir of
// Puppet's own packages is assumed.
func (p PuppetAgent) SSLDir() (string, error) {
	dirs, err := p.paths("ssldir", "")
	if len(dirs) == 0 {
		return "", err
	}
	return dirs[0], nil
}

// paths returns the value of a setting for each folder that may be the vardir.
func (p PuppetAgent) paths(name, preset string) ([]string, error) {
	e, found := p.conf.lookup(name)
	if !found {
		e.value = preset
	}
	var paths []string
	for _, varDir := range p.varDirs {
		if varDir == "" {
			continue // Puppet is not installed.
		}
		conf := p.conf
		conf.layout.Defaults = map[string]string{}
		maps.Copy(conf.layout.Defaults, p.conf.layout.Defaults)
		conf.layout.Defaults["vardir"] = varDir
		path, err := conf.expand(e.value, name)
		if err != nil {
			return nil, locate(e, err)
		}
		if path != "" && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// RefuseUnhonoured fails for each setting that would limit Puppet's agent, and that this agent cannot follow.
func (p PuppetAgent) RefuseUnhonoured(isSingleRun bool) error {
	refusals := []error{
		p.conf.refuseCommonGuards(),
		p.conf.refuseUnless("catalog_terminus", "the agent's catalog always comes from the server; see use_cached_catalog", "rest"),
		p.conf.refuseUnless("catalog_cache_terminus", "the agent always caches its catalog; see usecacheonfailure", "json", "yaml", "msgpack"),
	}
	if !isSingleRun {
		refusals = append(refusals, p.conf.refuseUnless("onetime", "a daemon runs again and again; give --onetime for one run", "false"))
	}
	return errors.Join(refusals...)
}

// RefuseOtherName fails if Puppet's agent would ask for a catalog under a node name other than the one in its certificate.
func (p PuppetAgent) RefuseOtherName(certname string) error {
	return p.conf.refuseUnless("node_name_value", "a node is always known by its certname", certname, "$certname")
}

// refuseCommonGuards refuses the settings that hold back both Puppet's agent and its local runs.
func (c puppetConf) refuseCommonGuards() error {
	const onlyPrints = "with it Puppet only prints, and applies nothing"
	return errors.Join(
		c.refuseUnless("configprint", onlyPrints, ""),
		c.refuseUnless("genconfig", onlyPrints, "false"),
		c.refuseUnless("genmanifest", onlyPrints, "false"),
		c.refuseUnless("facts_terminus", "facts are always gathered from this machine", "facter", "puppetdb_apply"),
		c.refuseUnless("node_name_fact", "a node is always known by its certname", ""),
	)
}

// refuseUnless fails if the file gives a setting any value other than the harmless ones.
func (c puppetConf) refuseUnless(name, reason string, harmless ...string) error {
	e, found := c.lookup(name)
	if !found || slices.Contains(harmless, strings.ToLower(e.value)) {
		return nil
	}
	return locate(e, errors.New("Bunraku cannot honour this setting, so remove it: "+reason))
}

// text returns a setting as it is written, or "" if it is not set.
func (c puppetConf) text(name string) string {
	e, _ := c.lookup(name)
	return e.value
}
