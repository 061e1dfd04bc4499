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
)

type migrateFlags struct {
	code                                       environmentFlags
	preview                                    previewFlags
	facts, catalogs, puppetRuby, externalNodes string
	asJSON, all                                bool
}

func newMigrateCommand(extra Options) *cobra.Command {
	f := migrateFlags{code: environmentFlags{extra: extra}}
	cmd := &cobra.Command{
		Use:   "migrate DIR [NODE|PATTERN...]",
		Short: "Check a control repository, and compare its catalogs with Puppet's",
		Long: `Say what in a control repository runs natively, what needs Ruby, and what is unsupported.
With --facts, also compile each node, and compare its catalog with that of the installed Puppet, or with one that Puppet saved.

The exit status is 0 if nothing is unsupported and every node is identical, 2 if not, and 1 if the check could not be made.`,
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
	flags.StringVar(&f.facts, "facts", "", "a folder of fact files, or a PuppetDB export (`path`)")
	flags.StringVar(&f.catalogs, "catalogs", "", "a `folder` of Puppet's catalogs, as NODE.json, in place of the installed Puppet")
	flags.StringVar(&f.puppetRuby, "puppet-ruby", "", "the Ruby (`program`) that has Puppet's library (default that of Puppet's package, or ruby)")
	flags.StringVar(&f.externalNodes, "external-nodes", "", "the node classifier's `command`, which is given the node's name")
	flags.BoolVar(&f.all, "all", false, "list every place and node, and not only the first few")
	flags.BoolVar(&f.asJSON, "json", false, "print the report as JSON")
	cobra.CheckErr(flags.MarkHidden("environmentpath"))
	cmd.MarkFlagsMutuallyExclusive("catalogs", "puppet-ruby")
	return cmd
}

func (f *migrateFlags) migrate(cmd *cobra.Command, args []string) error {
	if f.facts == "" && (len(args) > 1 || f.catalogs+f.puppetRuby+f.externalNodes != "") {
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
	env, err := lang.OpenEnvironment(options)
	if err != nil {
		return err
	}
	defer env.Close()
	if !slices.ContainsFunc(env.CodePaths(), func(path string) bool {
		_, err := os.Stat(path)
		return err == nil && strings.HasPrefix(path, options.Dir)
	}) {
		return fmt.Errorf("%s is not a control repository: it has neither a main manifest nor modules", args[0])
	}
	survey, err := env.Survey()
	if err != nil {
		return err
	}
	report := migrate.NewReport(options.Dir, survey)
	if f.facts != "" {
		if err := f.compare(cmd, env, options, args[1:], report); err != nil {
			return err
		}
	}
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

func (f *migrateFlags) compare(cmd *cobra.Command, env *lang.Environment, options lang.Options, patterns []string, report *migrate.Report) error {
	fleet, err := factfile.ReadNodes(f.facts)
	if err != nil {
		return err
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(fleet, func(node factfile.Node) bool { return selector.Fits(pattern, node.Name) }) {
			return fmt.Errorf("%s has no facts of %s", f.facts, pattern)
		}
	}
	chosen := slices.DeleteFunc(slices.Clone(fleet), func(node factfile.Node) bool {
		return len(patterns) > 0 && !slices.ContainsFunc(patterns, func(pattern string) bool { return selector.Fits(pattern, node.Name) })
	})
	comparison := migrate.Comparison{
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
		report.Nodes = append(report.Nodes, result)
		draw(len(report.Nodes))
	}
	return nil
}
