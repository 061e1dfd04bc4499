package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/cli/internal/impactreport"
	"github.com/bunraku-project/bunraku/cli/internal/migrate"
	"github.com/bunraku-project/bunraku/internal/fleet/selector"
	"github.com/bunraku-project/bunraku/internal/node/factfile"
	"github.com/bunraku-project/bunraku/internal/terminal"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/services/compiler"
)

type migrateFlags struct {
	code                                       environmentFlags
	preview                                    previewFlags
	fileServer                                 fileServerFlags
	facts, catalogs, puppetRuby, externalNodes string
	asJSON, all                                bool
}

func newMigrateCommand(extra Options) *cobra.Command {
	f := migrateFlags{code: environmentFlags{extra: extra}}
	cmd := &cobra.Command{
		Use:   "migrate DIR [NODE|PATTERN...]",
		Short: "Check a control repository, and compare its catalogs with Puppet's",
		Long: `Say what in a control repository runs natively, what needs Ruby, and what is unsupported. The custom facts run on this machine.
With --facts, also compile each node, and compare its catalog with that of the installed Puppet, or with one that Puppet saved.
Then say what an agent could not apply, and what each node needs installed.

The exit status is 0 if nothing is unsupported and every node is identical and can be applied, 2 if not, and 1 if the check could not be made.`,
		Example: `  bunraku migrate control-repo
  bunraku migrate control-repo --facts puppetdb.tgz
  bunraku migrate control-repo --facts facts --catalogs catalogs 'web*'`,
		Args: cobra.MinimumNArgs(1),
		RunE: f.migrate,
	}
	flags := cmd.Flags()
	f.code.registerFolders(flags)
	f.code.registerDialect(flags)
	flags.StringVar(&f.code.name, "environment", defaultEnvironment, "the `name` that the code is compiled under")
	f.preview.register(flags)
	f.fileServer.registerConfig(flags)
	f.fileServer.registerNames(flags)
	flags.StringVar(&f.facts, "facts", "", "the `path` of a folder of fact files or a PuppetDB export")
	flags.StringVar(&f.catalogs, "catalogs", "", "a `folder` of Puppet's catalogs, as NODE.json, in place of the installed Puppet")
	flags.StringVar(&f.puppetRuby, "puppet-ruby", "", "the Ruby `program` that has Puppet's library (default that of Puppet's package, or ruby)")
	flags.StringVar(&f.externalNodes, "external-nodes", "", "the node classifier's `command`, which is given the node's name")
	flags.BoolVar(&f.all, "all", false, "list every place and node, and not only the first few")
	flags.BoolVar(&f.asJSON, "json", false, "print the report as JSON")
	cobra.CheckErr(flags.MarkHidden("environmentpath"))
	cmd.MarkFlagsMutuallyExclusive("catalogs", "puppet-ruby")
	return cmd
}

func (f *migrateFlags) migrate(cmd *cobra.Command, args []string) error {
	comparesNodes := len(args) > 1 || f.catalogs != "" || f.puppetRuby != "" || f.externalNodes != ""
	if f.facts == "" && comparesNodes {
		return errors.New("nodes are compared only with --facts")
	}
	options, err := f.code.sharedOptions()
	if err != nil {
		return err
	}
	if options.Dir, err = filepath.Abs(args[0]); err != nil {
		return err
	}
	f.preview.addTo(&options, cmd)
	env, unlisted, err := openWithPuppetfile(&options)
	if err != nil {
		return err
	}
	defer env.Close()
	isInRepository := func(path string) bool { return exists(path) && strings.HasPrefix(path, options.Dir) }
	if !slices.ContainsFunc(env.CodePaths(), isInRepository) {
		return fmt.Errorf("%s is not a control repository: it has neither a main manifest nor modules", args[0])
	}
	survey, err := env.Survey()
	if err != nil {
		return err
	}
	report := migrate.NewReport(options.Dir, env.ModuleDirs(), survey)
	report.AddFindings(unlisted...)
	// Some facts keep a cache in the vardir, and this machine's own must stay as it is.
	varDir, err := os.MkdirTemp("", "bunraku-migrate")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(varDir) }()
	settings := takenOverSettings(f.code.confDir, varDir)
	inspector := factInspector{f.code.extra.allTypes()}
	customFacts, err := migrate.NewCustomFacts(cmd.Context(), env, settings, inspector)
	if err != nil {
		return err
	}
	if f.facts == "" {
		customFacts.TryHere(cmd.Context())
	} else if err := f.compare(cmd, env, options, args[1:], customFacts, report); err != nil {
		return err
	}
	report.AddFindings(customFacts.Findings()...)
	if f.asJSON {
		err = printIndented(cmd.OutOrStdout(), report)
	} else {
		err = report.Text(terminal.Detect(cmd.OutOrStdout()), f.all)
	}
	if err == nil && !report.IsClear() {
		return exitStatus(2)
	}
	return err
}

// openWithPuppetfile opens a control repository. If its Puppetfile installs modules off the module path, the check includes them, and
// a finding says that a server would not.
func openWithPuppetfile(options *lang.Options) (*lang.Environment, []lang.SurveyFinding, error) {
	env, err := lang.OpenEnvironment(*options)
	if err != nil {
		return nil, nil, err
	}
	unlisted := env.UnlistedModuleDirs()
	if len(unlisted) == 0 {
		return env, nil, nil
	}
	var findings []lang.SurveyFinding
	for _, dir := range unlisted {
		findings = append(findings, lang.SurveyFinding{
			Unsupported: true,
			What:        "the moduledir " + dir + " is not on the module path; add it to modulepath in environment.conf",
			File:        filepath.Join(options.Dir, "Puppetfile"),
		})
	}
	options.ModulePath = append(env.ModulePath(), unlisted...)
	env.Close()
	env, err = lang.OpenEnvironment(*options)
	return env, findings, err
}

// newSourceFinder finds files as a server on this machine would.
func (f *migrateFlags) newSourceFinder(env *lang.Environment, serverFacts *value.Hash) (*compiler.SourceFinder, error) {
	config, err := f.fileServer.configFile(f.code.confDir)
	if err != nil {
		return nil, err
	}
	serverName, _ := serverFacts.Lookup("servername")
	cfg := compiler.Config{FileServerConfig: config, OwnServers: append(f.fileServer.names, serverName.String())}
	return compiler.NewSourceFinder(cfg, env.ModuleDirs())
}

// compare compiles each node that fits the patterns, compares its catalog with Puppet's, and adds the result to the report.
func (f *migrateFlags) compare(cmd *cobra.Command, env *lang.Environment, options lang.Options, patterns []string, customFacts *migrate.CustomFacts, report *migrate.Report) error {
	fleet, err := factfile.ReadNodes(f.facts)
	if err != nil {
		return err
	}
	for _, pattern := range patterns {
		fits := func(node factfile.Node) bool { return selector.Fits(pattern, node.Name) }
		if !slices.ContainsFunc(fleet, fits) {
			return fmt.Errorf("%s has no facts of %s", f.facts, pattern)
		}
	}
	chosen := slices.DeleteFunc(slices.Clone(fleet), func(node factfile.Node) bool {
		fits := func(pattern string) bool { return selector.Fits(pattern, node.Name) }
		return len(patterns) > 0 && !slices.ContainsFunc(patterns, fits)
	})
	serverFacts, err := compiler.ServerFacts(cmd.Context())
	if err != nil {
		return err
	}
	sources, err := f.newSourceFinder(env, serverFacts)
	if err != nil {
		return err
	}
	comparison := migrate.Comparison{
		ServerFacts: serverFacts,
		Sources:     sources,
		CustomFacts: customFacts,
		Code:        env,
		Types:       f.code.extra.allTypes(),
		Environment: options.Name,
		Fleet:       fleet,
		Classifier:  strings.Fields(f.externalNodes),
	}
	if f.catalogs != "" {
		comparison.Puppet = migrate.SavedCatalogs(f.catalogs)
		report.Reference = "saved catalogs"
	} else {
		puppet, err := migrate.StartPuppet(cmd.Context(), f.puppetRuby, options)
		if err != nil {
			return err
		}
		defer puppet.Close()
		comparison.Puppet = puppet
		report.Reference = "Puppet " + puppet.Version
	}
	draw, erase := impactreport.Progress(terminal.Detect(cmd.ErrOrStderr()), len(chosen))
	defer erase()
	for _, node := range chosen {
		result, err := comparison.Compare(cmd.Context(), node)
		if err != nil {
			return cmp.Or(cmd.Context().Err(), err)
		}
		report.AddNode(result)
		draw(len(report.Nodes))
	}
	return nil
}
