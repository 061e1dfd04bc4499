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
	return settingSources(cmd, section).Apply(section)
}

func settingSources(cmd *cobra.Command, section string) settings.Sources {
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
	return sources
}

// settingsOf returns the flags of `bunraku server` or `bunraku agent`, as a section of the files of settings fills them in. If any of the
// named flags were passed to cmd, they take precedence, as if they were on that program's command line.
func settingsOf(cmd *cobra.Command, programName, section string, given []string) (*pflag.FlagSet, error) {
	program, _, err := cmd.Root().Find([]string{programName})
	if err != nil {
		return nil, err
	}
	flags := program.Flags()
	for _, name := range given {
		if !cmd.Flags().Changed(name) || flags.Lookup(name) == nil {
			continue
		}
		text := cmd.Flags().Lookup(name).Value.String()
		if err := flags.Set(name, text); err != nil {
			return nil, err
		}
	}
	sources := settingSources(program, programName)
	sources.Section = section
	return flags, sources.Apply(programName)
}

// copyServerSettings gives some flags of a command the values that the server on this machine has.
func copyServerSettings(cmd *cobra.Command, names []string) error {
	server, err := settingsOf(cmd, "server", "server", append([]string{"config"}, names...))
	if err != nil {
		return err
	}
	for _, name := range names {
		text := server.Lookup(name).Value.String()
		if err := cmd.Flags().Lookup(name).Value.Set(text); err != nil {
			return err
		}
	}
	return nil
}
