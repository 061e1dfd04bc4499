package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/cli/internal/settings"
	"github.com/bunraku-project/bunraku/internal/identity/nodeidentity"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/facts"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// printedSettings holds each setting as `config print` shows it, by its name with underscores.
type printedSettings map[string]string

func newConfigCommand() *cobra.Command {
	var section string
	var asJSON bool
	show := &cobra.Command{
		Use:   "print [NAME...]",
		Short: "Print the settings that are in force",
		Long: `Print settings as they follow from bunraku.conf, puppet.conf and the defaults.
One name gives its bare value. Several, or none for all, give lines of NAME = VALUE.`,
		Example: `  bunraku config print certname
  bunraku config print modulepath --section server --environment staging`,
		RunE: func(cmd *cobra.Command, names []string) error {
			all, err := readSettings(cmd, section)
			if err != nil {
				return err
			}
			chosen, err := all.choose(names)
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(chosen)
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), chosen.text())
			return err
		},
	}
	flags := show.Flags()
	flags.StringVar(&section, "section", "main", "the `section` to read, before [main]: agent, server or user")
	flags.BoolVar(&asJSON, "json", false, "print the settings as a JSON object")
	flags.String("environment", "", "the `name` of the environment, for modulepath and manifest")
	flags.String("codedir", "", "`folder` that holds environments and modules")
	flags.String("environmentpath", "", "`folders` that hold environments")
	addConfigFlag(show)
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Look at the settings",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(show)
	return cmd
}

// readSettings returns the settings of both the agent and the server. If both have a setting, the server's value is used only when the
// server's section is asked for.
func readSettings(cmd *cobra.Command, section string) (printedSettings, error) {
	programs := []string{"agent", "server"}
	switch section {
	case "main", "agent", "user":
	case "server", "master":
		section = "server"
		slices.Reverse(programs)
	default:
		return nil, fmt.Errorf("--section is main, agent, server or user, not '%s'", section)
	}
	all := printedSettings{}
	for _, program := range programs {
		flags, err := settingsOf(cmd, program, section, []string{"config", "confdir", "environment", "codedir", "environmentpath"})
		if err != nil {
			return nil, err
		}
		flags.VisitAll(func(flag *pflag.Flag) {
			if settings.IsSetting(flag) || flag.Name == "config" {
				all.fill(strings.ReplaceAll(flag.Name, "-", "_"), settingText(flag))
			}
		})
		if program == "agent" && !flags.Changed("splaylimit") {
			all["splaylimit"] = all["runinterval"]
		}
	}
	if err := all.addNodeDefaults(); err != nil {
		return nil, err
	}
	all.addServerDefaults(section)
	return all, all.addCodeDefaults()
}

// settingText writes a value as Puppet does: a list with commas, and a span of time in seconds.
func settingText(flag *pflag.Flag) string {
	text := flag.Value.String()
	if list, isList := flag.Value.(pflag.SliceValue); isList {
		return strings.Join(list.GetSlice(), ",")
	}
	// For these, the default of zero means that the server works the value out.
	workedOut := []string{"compile-workers", "history-retention", "record-max-age", "record-max-size"}
	if !flag.Changed && slices.Contains(workedOut, flag.Name) {
		return ""
	}
	if flag.Name == "token" && text != "" {
		return "[redacted]"
	}
	if kind := flag.Value.Type(); kind == "duration" || kind == "interval" {
		if span, err := settings.ParseDuration(text); err == nil && span%time.Second == 0 {
			return strconv.FormatInt(int64(span/time.Second), 10)
		}
	}
	return text
}

// fill gives a setting a value, unless it has one.
func (s printedSettings) fill(name, text string) { s[name] = cmp.Or(s[name], text) }

// addNodeDefaults fills in the defaults that an agent computes when it starts.
func (s printedSettings) addNodeDefaults() error {
	if s["vardir"] == "" {
		dir, err := defaultVarDir()
		if err != nil {
			return err
		}
		s["vardir"] = dir
	}
	s.fill("ssldir", filepath.Join(s["vardir"], "ssl"))
	s.fill("csr_attributes", filepath.Join(s["confdir"], "csr_attributes.yaml"))
	name, servers := nodeidentity.Stored(s["ssldir"])
	s.fill("certname", cmp.Or(name, facts.HostName()))
	s.fill("server", strings.Join(servers, ","))
	folders := value.NewHash(0)
	putNodeFolders(folders, s["vardir"])
	for name, path := range folders.All() {
		s.fill(name.String(), path.String())
	}
	return nil
}

// addServerDefaults fills in the defaults that a server computes when it starts.
func (s printedSettings) addServerDefaults(section string) {
	if s["nats"] == "" {
		s.fill("content_dir", filepath.Join(s["datadir"], "content"))
		s.fill("function_data_dir", filepath.Join(s["datadir"], functionDataName))
	}
	if section == "server" {
		s["vardir"] = s["function_data_dir"]
	}
	if s["external_nodes"] != "none" {
		s.fill("node_terminus", "exec")
	}
	s.fill("node_terminus", "plain")
}

// addCodeDefaults fills in the paths of the code, taking the environment's environment.conf into account.
func (s printedSettings) addCodeDefaults() error {
	code := environmentFlags{
		name:            s["environment"],
		codeDir:         s["codedir"],
		confDir:         s["confdir"],
		environmentPath: s["environmentpath"],
		baseModulePath:  s["basemodulepath"],
	}
	// An agent's environment need not exist on its own machine. The options then name no folder.
	options, _ := code.options()
	env, err := lang.OpenEnvironment(options)
	if err != nil {
		return err
	}
	defer env.Close()
	for _, name := range []string{"environmentpath", "basemodulepath", "hiera_config", "modulepath", "manifest"} {
		setting, _ := env.Settings().Lookup(name)
		s.fill(name, setting.String())
	}
	return nil
}

// choose returns the named settings, or all settings if names is empty.
func (s printedSettings) choose(names []string) (printedSettings, error) {
	if len(names) == 0 || slices.Equal(names, []string{"all"}) {
		return s, nil
	}
	chosen := printedSettings{}
	for _, name := range names {
		name = strings.ReplaceAll(name, "-", "_")
		text, isKnown := s[name]
		if !isKnown {
			// Puppet prints an empty line, which a script would go on to use as a path.
			suggestion := diag.Suggest(name, slices.Sorted(maps.Keys(s)))
			return nil, fmt.Errorf("there is no setting '%s'%s", name, suggestion)
		}
		chosen[name] = text
	}
	return chosen, nil
}

func (s printedSettings) text() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if len(s) > 1 {
			text.WriteString(name + " = ")
		}
		text.WriteString(s[name] + "\n")
	}
	return text.String()
}
