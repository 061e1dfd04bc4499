package cli

import (
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/cli/internal/settings"
)

// addConfigFlag adds --config, and --confdir unless the command has it. Call it after adding the other flags.
func addConfigFlag(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.String("config", defaultConfigFile, "the `file` of settings, whose keys are these flags")
	settings.CommandLineOnly(flags, "config")
	if flags.Lookup("confdir") == nil {
		flags.String("confdir", defaultConfDir, "`folder` that holds puppet.conf")
	}
}

// durationFlag adds a flag for a span of time in Puppet's notation. The duration flags of pflag do not accept days.
func durationFlag(flags *pflag.FlagSet, target *time.Duration, name string, preset time.Duration, usage string) {
	*target = preset
	flags.Var((*settings.Duration)(target), name, usage)
}

// puppetLayouts returns the places where Puppet may be installed. There is at least one.
func puppetLayouts() []settings.Layout {
	layouts := settings.SystemLayouts()
	if layouts == nil {
		return []settings.Layout{{ConfDir: defaultConfDir}}
	}
	return layouts
}

// applySettings fills in the flags that the command line left out, from a section
// ("server" or "agent") of bunraku.conf and of puppet.conf. A flag that a file sets counts as changed.
func applySettings(cmd *cobra.Command, section string) error {
	config := cmd.Flags().Lookup("config")
	sources := settings.Sources{
		File:     config.Value.String(),
		Optional: !config.Changed,
		Layouts:  puppetLayouts(),
		Commands: map[string]*pflag.FlagSet{section: cmd.Flags()},
	}
	for _, other := range cmd.Root().Commands() {
		if name := other.Name(); name != section && (name == "server" || name == "agent") {
			sources.Commands[name] = other.Flags()
		}
	}
	return sources.Apply(section)
}
