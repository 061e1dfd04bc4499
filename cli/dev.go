package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/cli/internal/dev"
	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/services/reporter"
)

const maxDevNodes = 1000

type devFlags struct {
	dev.Config
	code                  environmentFlags
	count                 int
	once, asJSON, verbose bool
}

func newDevCommand(extra Options) *cobra.Command {
	f := devFlags{code: environmentFlags{extra: extra}}
	cmd := &cobra.Command{
		Use:   "dev DIR",
		Short: "Run the whole system in one process, on the environment in DIR",
		Long: `Start a bus on a free loopback port, every service, and an agent for each node;
then run each node once, and again whenever a run is requested on the bus.

The agents act on this host, so runs change nothing without --apply. Each node
has a scratch folder of its own, named by the fact dev_root. The code is read
afresh for every run. With --once, the exit status is 1 if any run failed.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give the folder of one environment, as in: bunraku dev examples/quickstart")
			}
			if err := f.complete(args[0]); err != nil {
				return err
			}
			level := zerolog.WarnLevel
			if f.verbose {
				level = zerolog.InfoLevel
			}
			out := newEventOutput(cmd, f.asJSON, level)
			if out.view != nil {
				out.view.MakeRoom(f.Nodes)
			}
			err := f.run(cmd.Context(), out)
			closeErr := out.close()
			if err == nil {
				err = closeErr
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.Apply, "apply", false, "let runs change this host")
	flags.IntVar(&f.count, "nodes", 1, "run `N` agents, named node1, node2 and so on")
	flags.StringArrayVar(&f.Nodes, "certname", nil, "run an agent with this `NAME`, in place of --nodes; may be repeated")
	flags.BoolVar(&f.once, "once", false, "exit when no run is pending")
	flags.BoolVar(&f.ExportRuns, "export-runs", true, "run the nodes that collect exported resources when those change")
	flags.BoolVar(&f.asJSON, "json", false, "print every event as a CloudEvent on one line")
	flags.StringVar(&f.StateDir, "state-dir", "", "keep state in `DIR`, and not in a scratch folder that is removed on exit")
	flags.BoolVar(&f.ShowDiff, "show-diff", false, "show how files change")
	flags.Var(&f.OnDrift, "on-drift", onDriftUsage)
	flags.IntVar(&f.MaxChanges, "max-changes", reporter.DefaultMaxChanges, "raise an alert when a run changes more than `N` resources; -1 for never")
	flags.StringVar(&f.RulesFile, "rules", "", rulesUsage)
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "log what the services do")
	flags.StringVar(&f.code.baseModulePath, "basemodulepath", "", "`folders` of modules besides the environment's own")
	flags.StringVar(&f.FileServerConfig, "fileserverconfig", "", "the `file` that gives the mounts of puppet:/// addresses (default none)")
	f.code.registerDialect(flags)
	cmd.MarkFlagsMutuallyExclusive("nodes", "certname")
	return cmd
}

// complete checks the flags, and fills in the settings that are derived from them.
func (f *devFlags) complete(dir string) (err error) {
	if f.count < 1 || f.count > maxDevNodes {
		return fmt.Errorf("--nodes must be from 1 to %d", maxDevNodes)
	}
	if f.MaxChanges == 0 {
		return errors.New("--max-changes must be at least 1, or -1 for no limit")
	}
	if len(f.Nodes) == 0 {
		for i := range f.count {
			f.Nodes = append(f.Nodes, fmt.Sprintf("node%d", i+1))
		}
	}
	for i, node := range f.Nodes {
		if err := events.CheckNode(node); err != nil {
			return err
		}
		if slices.Contains(f.Nodes[:i], node) {
			return fmt.Errorf("the node %s is named twice", node)
		}
	}
	if err := checkFileServerConfig(f.FileServerConfig); err != nil {
		return err
	}
	// An empty catalog from a mistyped path would look like success.
	if !exists(filepath.Join(dir, "manifests")) && !exists(filepath.Join(dir, "environment.conf")) {
		return fmt.Errorf("%s is not a Puppet environment: it has no manifests folder and no environment.conf", dir)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	f.Types = f.code.extra.allTypes()
	f.Environment = lang.Options{
		Dir:             dir,
		BaseModulePath:  filepath.SplitList(f.code.baseModulePath),
		Schemas:         f.code.extra.allSchemas(),
		Functions:       f.code.extra.Functions,
		Strict:          f.code.strict,
		StrictVariables: f.code.strictVariables,
		LegacySyntax:    f.code.legacySyntax,
	}
	// As in Puppet, an environment is named after its folder, if the folder's name is a valid environment name.
	if name := filepath.Base(dir); strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_") == "" {
		f.Environment.Name = name
	}
	return nil
}

func (f *devFlags) run(ctx context.Context, out *eventOutput) (err error) {
	// A closed pipe must end the command by an error, so that it stops its runs and cleans up.
	restoreSignal := surviveBrokenPipes()
	defer restoreSignal()

	cfg := f.Config
	cfg.Log = out.log
	cfg.Facts = func(ctx context.Context, plugins *lang.Environment, varDir string) (*value.Hash, error) {
		gathering := gatherFlags{extra: f.code.extra, legacy: true}
		return gathering.gather(ctx, plugins, varDir, f.code.logPlainTo(out.stderr))
	}
	cfg.Scratch = cfg.StateDir == ""
	if cfg.Scratch {
		if cfg.StateDir, err = os.MkdirTemp("", "bunraku-dev-"); err != nil {
			return err
		}
		defer func() {
			if err := os.RemoveAll(cfg.StateDir); err != nil {
				out.log.Warn().Err(err).Msg("could not remove the scratch folder")
			}
		}()
		// Others must be able to enter the folder. Otherwise every file in it would count as private, and its backups would not go to
		// the bucket service.
		if err := os.Chmod(cfg.StateDir, 0o711); err != nil {
			return err
		}
	}
	if cfg.StateDir, err = filepath.Abs(cfg.StateDir); err != nil {
		return err
	}
	// Passwords that functions generate here are only for trying code, so no former vardir is searched for real ones.
	cfg.Environment.Settings = devSettings()
	putVarDir(cfg.Environment.Settings, filepath.Join(cfg.StateDir, functionDataName))
	cfg.NodeSettings = func(node, varDir string) *value.Hash {
		settings := devSettings()
		putNodeFolders(settings, varDir)
		putText(settings, "certname", node)
		return settings.Put("show_diff", value.Boolean(cfg.ShowDiff))
	}
	system, err := dev.Open(cfg)
	if err != nil {
		return err
	}
	defer system.Close()
	conn, err := system.Connect("dev")
	if err != nil {
		return err
	}
	client, sub, err := out.subscribe(ctx, conn, events.Filter{})
	if err != nil {
		return err
	}
	var runs *dev.Tracker
	if f.once {
		if runs, err = dev.Track(conn, cfg.Nodes); err != nil {
			return err
		}
	}
	if err := system.Start(ctx); err != nil {
		return err
	}
	if !f.once {
		link, err := system.StartConsole(ctx, devOperator)
		if err != nil {
			return err
		}
		fmt.Fprintf(out.stderr, "The console is at this link, which logs in once; `bunraku console login` gives another:\n  %s\n", link)
	}
	job, err := client.RequestRun(ctx, events.RunRequest{Nodes: cfg.Nodes, Noop: !cfg.Apply})
	if err != nil {
		return err
	}
	f.printLocations(out, system.URL(), cfg.StateDir)

	following, stopFollowing := context.WithCancel(ctx)
	defer stopFollowing()
	outcome := make(chan error, 1)
	if f.once {
		go func() {
			succeeded, err := runs.Wait(following, job, system.ExportRuns)
			if err == nil && !succeeded {
				err = exitStatus(1)
			}
			outcome <- err
			stopFollowing()
		}()
	}
	if err := out.follow(following, sub); err != nil {
		return err
	}
	// Show the final events: alerts, and the end of any run that was interrupted.
	system.Stop()
	closeErr := sub.Close()
	followErr := out.follow(context.WithoutCancel(ctx), sub)
	if err := errors.Join(closeErr, followErr); err != nil {
		return err
	}
	if f.once {
		return <-outcome
	}
	return nil
}

// printLocations prints where the state and the bus are. Scripts read the line with NATS_URL too.
func (f *devFlags) printLocations(out *eventOutput, url, stateDir string) {
	whatHappens := "is removed on exit"
	if f.StateDir != "" {
		whatHappens = "is kept"
	}
	fmt.Fprintf(out.stderr, "State is in %s, and %s.\n", stateDir, whatHappens)
	if !f.Apply {
		fmt.Fprintln(out.stderr, "Runs change nothing: add --apply to let them.")
	}
	fmt.Fprintf(out.stderr, "To reach the bus with `bunraku watch` or any NATS client:\n  export NATS_URL=%s\n\n", url)
}
