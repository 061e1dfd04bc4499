package cli

// This file applies the guards of puppet.conf: the settings, such as noop and tags, that prevent or limit a run.

import (
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/cli/internal/settings"
	"github.com/bunraku-project/bunraku/internal/node/runhooks"
)

func registerHooks(flags *pflag.FlagSet, hooks *runhooks.Commands) {
	flags.StringVar(&hooks.Prerun, "prerun-command", "", "a `command` to run before applying; if it fails, nothing is applied")
	flags.StringVar(&hooks.Postrun, "postrun-command", "", "a `command` to run after each run; if it fails, so does the run")
}

// findPuppetsGuards finds the lock files that disable Puppet's agent, and the folders in which it caches its catalog.
func (f *agentFlags) findPuppetsGuards(flags *pflag.FlagSet) (err error) {
	f.puppet, err = settings.ReadPuppetAgent(flags, puppetLayouts(), f.confDir)
	if err != nil {
		return err
	}
	if f.run.OnlyCache {
		f.run.PuppetCatalogs, err = f.puppet.CatalogFolders()
		if err != nil {
			return err
		}
	}
	switch {
	case !flags.Changed("agent-disabled-lockfile"):
		f.run.PuppetLocks, err = f.puppet.DisabledLocks()
	case f.puppetLock != "":
		f.run.PuppetLocks = []string{f.puppetLock}
	}
	return err
}

// applyLocalGuards reads the puppet.conf that `puppet apply` would: the system's for root, and their own for other users.
func applyLocalGuards(flags *pflag.FlagSet) error {
	layouts := puppetLayouts()
	if flags.Changed("confdir") {
		return settings.ApplyLocalGuards(flags, layouts, flags.Lookup("confdir").Value.String())
	}
	// On Windows the user ID is always -1, so the system's file is read.
	if os.Geteuid() > 0 {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil //nolint:nilerr // A user with no home has no puppet.conf.
		}
		layouts = []settings.Layout{
			{ConfDir: filepath.Join(home, ".puppetlabs", "etc", "puppet")},
			{ConfDir: filepath.Join(home, ".puppet", "etc")},
		}
	}
	return settings.ApplyLocalGuards(flags, layouts, "")
}
