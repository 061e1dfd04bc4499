package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/cli/internal/migrate"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/internal/node/filebucket"
	"github.com/bunraku-project/bunraku/internal/node/runhooks"
	"github.com/bunraku-project/bunraku/internal/runsetup"
	"github.com/bunraku-project/bunraku/internal/sys/gcpolicy"
	"github.com/bunraku-project/bunraku/internal/terminal"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// applyFlags are the settings of one local run.
type applyFlags struct {
	environment environmentFlags
	gathering   gatherFlags
	former      formerVardirFlags
	fileServer  fileServerFlags
	// run receives the flags that are options of the run and need no conversion.
	run                            apply.Options
	retention                      backupindex.Retention
	hooks                          runhooks.Commands
	acceptedTypes                  []string
	eventsFile, puppetSSLDir       string
	code, catalogFile, certname    string
	detailedExitCodes, test, graph bool
	preprocessDeferred             bool
}

func newApplyCommand(extra Options) *cobra.Command {
	f := applyFlags{environment: environmentFlags{extra: extra}, gathering: gatherFlags{extra: extra}}
	command := &cobra.Command{
		Use:   "apply MANIFEST | -e CODE",
		Short: "Compile a manifest and apply it to this machine, with no server",
		Long: "Compile a manifest, or a folder of them, and apply it to this machine, with no server.\n" +
			"A MANIFEST of - is standard input.",
		Args: cobra.MaximumNArgs(1),
		RunE: f.apply,
	}
	f.register(command.Flags())
	return command
}

func (f *applyFlags) register(flags *pflag.FlagSet) {
	f.environment.register(flags)
	f.gathering.register(flags)
	f.retention = backupindex.NodeRetention()
	registerRetention(flags, &f.retention)
	f.former.register(flags)
	f.fileServer.registerConfig(flags)
	flags.StringVar(&f.puppetSSLDir, "puppet-ssldir", "", "Puppet's SSL `folder`, whose CA and certificate are used for puppet://HOST/ addresses (default as in puppet.conf)")
	registerAcceptedTypes(flags, &f.acceptedTypes, f.environment.extra.allSchemas())
	registerHooks(flags, &f.hooks)
	flags.StringVarP(&f.code, "execute", "e", "", "`code` in place of a manifest")
	flags.StringVar(&f.catalogFile, "catalog", "", "a compiled catalog, in a JSON `file`, in place of a manifest")
	flags.StringVar(&f.certname, "certname", "", "the node's `name` (default its full host name)")
	flags.BoolVar(&f.run.Noop, "noop", false, "show what would change, and change only what says noop => false")
	flags.StringSliceVar(&f.run.Tags, "tags", nil, "apply only the resources with one of these `tags`")
	flags.StringSliceVar(&f.run.SkipTags, "skip-tags", nil, "skip the resources with one of these `tags`")
	flags.BoolVar(&f.run.IgnoreSchedules, "ignoreschedules", false, "apply resources whatever their schedules say")
	flags.BoolVar(&f.run.ShowDiff, "show-diff", false, "show the changes to files that are not secret")
	flags.Var(&f.run.OnDrift, "on-drift", onDriftUsage)
	flags.BoolVar(&f.detailedExitCodes, "detailed-exitcodes", false, "exit with 2 for changes, 4 for failures and 6 for both")
	flags.BoolVarP(&f.test, "test", "t", false, "short for --verbose --detailed-exitcodes --show-diff")
	flags.StringVar(&f.eventsFile, "events", "", "write the run's CloudEvents to a `file`, one on each line")
	flags.BoolVar(&f.graph, "graph", false, "write the graphs in Graphviz's format")
	flags.StringVar(&f.run.GraphDir, "graphdir", "", "`folder` for the graphs (default VARDIR/state/graphs)")
	flags.StringVar(&f.run.VarDir, "vardir", "", "`folder` for the state that is kept between runs (default /var/lib/bunraku, or ~/.local/state/bunraku)")
	flags.StringVar(&f.run.ReportFile, "lastrunreport", "", "`file` for the report (default VARDIR/state/last_run_report.yaml)")
	flags.StringVar(&f.run.SummaryFile, "lastrunfile", "", "`file` for the summary (default VARDIR/state/last_run_summary.yaml)")
	flags.BoolVar(&f.run.NoBatches, "no-package-batches", false, "call the package manager once for each package, and not once for adjacent ones")
	flags.BoolVar(&f.preprocessDeferred, "preprocess-deferred", true, "resolve Deferred values before the run, and not as each resource is applied")
	flags.BoolVar(&f.gathering.legacy, "include-legacy-facts", true, "include the legacy facts, such as osfamily")
}

func (f *applyFlags) apply(cmd *cobra.Command, args []string) error {
	// postrun_command sees the environment variables that the run has changed.
	ctx := command.WithEnvironment(cmd.Context())
	gcpolicy.ForOneRun()
	// A closed pipe must not kill a run half-way, with no report.
	restoreSignal := surviveBrokenPipes()
	defer restoreSignal()
	if err := applyLocalGuards(cmd.Flags()); err != nil {
		return err
	}
	if f.test {
		f.environment.verbose = true
		f.detailedExitCodes = true
		f.run.ShowDiff = true
	}
	env, err := f.openEnvironment(cmd, args)
	if err != nil {
		return err
	}
	defer env.Close()
	setup := f.newSetup(cmd.ErrOrStderr())
	defer closeModuleTypes(setup, cmd.ErrOrStderr())
	node, err := f.describeNode(ctx, setup, env, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	options := f.runOptions(env, node)
	otherServers := f.otherServers(cmd.Flags(), node.Name)
	defer otherServers.Close()
	options.FileServer = otherServers.Source
	eventLog, err := createEventFile(f.eventsFile, node.Name, f.environment.name, options.Noop)
	if err != nil {
		return err
	}
	compiled, err := f.catalog(ctx, env, node)
	if err != nil {
		return eventLog.finish(err)
	}
	options = setup.Options(options, env, node, compiled)
	printer := terminal.Printer{
		Out:     terminal.Detect(cmd.OutOrStdout()),
		Err:     terminal.Detect(cmd.ErrOrStderr()),
		Verbose: f.environment.verbose,
		Debug:   f.environment.debug,
	}
	options.Observer = eventLog.join(printer.Observer())
	backups := filebucket.InVarDir(options.VarDir).Begin(node.Name, eventLog.runID())
	options.Backups = backups
	showOutput := func(output string) { printEscaped(cmd.ErrOrStderr(), output) }
	if err := f.hooks.Before(ctx, showOutput); err != nil {
		afterErr := f.hooks.After(ctx, showOutput)
		return eventLog.finish(errors.Join(err, afterErr))
	}
	report, err := apply.Run(ctx, compiled, options)
	pruneAfterApply(ctx, backups, options.VarDir, f.retention, cmd.ErrOrStderr())
	if err == nil || ctx.Err() != nil {
		printer.Summarise(report)
	}
	afterErr := f.hooks.After(ctx, showOutput)
	err = eventLog.finish(errors.Join(err, afterErr))
	if err != nil {
		return err
	}
	if status := report.DetailedExitCode(); f.detailedExitCodes && status != 0 {
		return exitStatus(status)
	}
	return nil
}

func (f *applyFlags) newSetup(log io.Writer) *runsetup.Setup {
	logPlain := f.environment.logPlainTo(log)
	return &runsetup.Setup{
		Certname:    f.certname,
		VarDir:      f.run.VarDir,
		Noop:        f.run.Noop,
		Types:       f.environment.extra.allTypes(),
		ExplainRuby: func(message string) { logPlain("ruby", message) },
	}
}

// closeModuleTypes ends the Ruby that applied modules' types. It must come after the report, since a module may have left a reboot for the end.
func closeModuleTypes(types io.Closer, log io.Writer) {
	if err := types.Close(); err != nil {
		fmt.Fprintln(log, "warning:", err)
	}
}

func (f *applyFlags) openEnvironment(cmd *cobra.Command, args []string) (*lang.Environment, error) {
	options, err := f.environment.options()
	if err != nil {
		return nil, err
	}
	options.AcceptNativeTypes = f.acceptedTypes
	given := len(args)
	for _, name := range []string{"execute", "catalog"} {
		if cmd.Flags().Changed(name) {
			given++
		}
	}
	if given != 1 {
		return nil, errors.New("give one of a manifest, --execute CODE or --catalog FILE")
	}
	switch {
	case len(args) == 0:
		// With no code at all, the environment's own manifest would be applied.
		options.Code = cmp.Or(f.code, "\n")
	case args[0] == "-":
		code, err := io.ReadAll(cmd.InOrStdin())
		if err != nil {
			return nil, err
		}
		options.Code = string(code) + "\n"
	default:
		if _, err := os.Stat(args[0]); err != nil {
			return nil, err
		}
		options.Manifest = args[0]
	}
	if f.run.VarDir == "" {
		if f.run.VarDir, err = defaultVarDir(); err != nil {
			return nil, err
		}
	}
	if err := claimVarDir(f.run.VarDir); err != nil {
		return nil, err
	}
	// The node is this machine, so Facter in a function gives its facts, custom ones too.
	options.OwnFact = nil
	options.FormerVardirs = f.former.list(f.run.VarDir)
	f.addSettings(options.Settings)
	return lang.OpenEnvironment(options)
}

func (f *applyFlags) describeNode(ctx context.Context, setup *runsetup.Setup, env *lang.Environment, log io.Writer) (lang.Node, error) {
	found, err := setup.GatherFacts(ctx, env, func() (*value.Hash, error) {
		return f.gathering.gather(ctx, env, f.run.VarDir, f.environment.logPlainTo(log))
	})
	if err != nil {
		return lang.Node{}, err
	}
	return f.environment.node(setup.Certname, found, log), nil
}

func (f *applyFlags) catalog(ctx context.Context, env *lang.Environment, node lang.Node) (*catalog.Catalog, error) {
	if f.catalogFile == "" {
		return env.Compile(ctx, node)
	}
	return migrate.ReadCatalog(f.catalogFile)
}

// runOptions returns the options that are particular to a local run. [runsetup.Setup.Options] adds the rest.
func (f *applyFlags) runOptions(env *lang.Environment, node lang.Node) apply.Options {
	options := f.run
	options.LazyDeferred = !f.preprocessDeferred
	options.Manager = "apply"
	options.Warnings = unknownFactWarnings(node.Facts)
	options.Content = f.localFiles(env, node.Name)

	for _, tags := range [][]string{options.Tags, options.SkipTags} {
		for i := range tags {
			tags[i] = strings.TrimSpace(tags[i])
		}
	}
	if f.graph {
		options.GraphDir = cmp.Or(options.GraphDir, filepath.Join(options.VarDir, "state", "graphs"))
	} else {
		options.GraphDir = ""
	}
	return options
}
