package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/cli/internal/systemd"
	"github.com/bunraku-project/bunraku/internal/identity/nodeidentity"
	"github.com/bunraku-project/bunraku/internal/terminal"
	"github.com/bunraku-project/bunraku/pkg/facts"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/services/agent"
)

// renewalTimeout is how long a single run waits for a new certificate.
const renewalTimeout = 30 * time.Second

func newAgentCommand(extra Options) *cobra.Command {
	f := agentFlags{extra: extra, gathering: gatherFlags{extra: extra}}
	cmd := &cobra.Command{
		Use:   "agent [--test | --disable [REASON] | --enable]",
		Short: "Keep this machine in the state that the server's code describes",
		Long: `Run in the foreground, applying this node's catalog on a schedule and on request.
With --test or --onetime, do one run and exit.

The first time, give --server and --token as the server prints them.`,
		RunE: f.execute,
	}
	f.register(cmd.Flags())
	addConfigFlag(cmd)
	// The arguments are the reason for --disable.
	cmd.Args = cobra.ArbitraryArgs
	cmd.AddCommand(newAgentConfigureCommand(extra))
	cmd.MarkFlagsMutuallyExclusive("noop", "no-noop")
	for _, once := range []string{"test", "onetime"} {
		cmd.MarkFlagsMutuallyExclusive("disable", "enable", once)
		cmd.MarkFlagsMutuallyExclusive("watch", once)
	}
	return cmd
}

func (f *agentFlags) execute(cmd *cobra.Command, args []string) error {
	disabling := cmd.Flags().Changed("disable")
	if len(args) > 0 && !disabling {
		return fmt.Errorf("unexpected argument %q: only --disable takes one", args[0])
	}
	if len(args) > 0 {
		f.disable = strings.Join(args, " ")
	}
	if err := f.complete(cmd); err != nil {
		return err
	}
	switch {
	case disabling:
		return agent.Disable(f.run.VarDir, f.disable)
	case f.enable:
		return agent.Enable(f.run.VarDir, f.run.PuppetLocks...)
	}
	if err := f.puppet.RefuseUnhonoured(f.onetime); err != nil {
		return err
	}
	if err := claimVarDir(f.run.VarDir); err != nil {
		return err
	}
	service := systemd.Find()
	// A closed pipe must not kill a run half-way, with no report.
	restoreSignal := surviveBrokenPipes()
	defer restoreSignal()
	ctx := cmd.Context()
	log := f.logger(cmd)
	identity, err := f.ensureIdentity(ctx, log)
	if err != nil {
		return err
	}
	if err := f.puppet.RefuseOtherName(identity.Name()); err != nil {
		return err
	}
	conn, err := agent.Connect(identity.Servers(), identity.Name(), log, identity.Options()...)
	if err != nil {
		return err
	}
	defer conn.Close()
	printer := terminal.Printer{
		Out:     terminal.Detect(cmd.OutOrStdout()),
		Err:     terminal.Detect(cmd.ErrOrStderr()),
		Verbose: f.logging.verbose,
		Debug:   f.logging.debug,
	}
	cfg := f.run
	cfg.Conn = conn.Conn
	cfg.WhyAway = conn.WhyAway
	cfg.Node = identity.Name()
	cfg.Log = log
	cfg.Refusals = conn.Refusals()
	cfg.IsRevoked = identity.IsRevoked
	cfg.Types = f.extra.allTypes()
	cfg.Functions = f.extra.Functions
	cfg.Observer = printer.Observer()
	cfg.Facts = func(ctx context.Context, plugins *lang.Environment) (*value.Hash, error) {
		return f.gathering.gather(ctx, plugins, cfg.VarDir, f.logging.logPlainTo(cmd.ErrOrStderr()))
	}
	cfg.Settings = f.codeSettings(identity.Name(), identity.Servers())
	cfg.FormerVardirs = f.former.list(cfg.VarDir)
	cfg.HTTPSIdentity = identity.ForHTTPS
	f.gathering.httpsIdentity = identity.ForHTTPS
	cfg.Version = version()
	if f.onetime {
		return f.runOnce(ctx, cfg, identity, printer)
	}
	return runDaemon(ctx, cfg, identity, service)
}

func (f *agentFlags) logger(cmd *cobra.Command) zerolog.Logger {
	level := zerolog.InfoLevel
	if f.logging.debug {
		level = zerolog.DebugLevel
	} else if f.onetime {
		level = zerolog.WarnLevel // The run's own output says what happens.
	}
	return newLog(cmd.ErrOrStderr(), level)
}

// ensureIdentity loads the node's certificate, and enrols the node if it has none. The host's name is used only to enrol, so
// that renaming the host does not change the node's name.
func (f *agentFlags) ensureIdentity(ctx context.Context, log zerolog.Logger) (*nodeidentity.Identity, error) {
	cfg := f.identity
	// Enrolment is logged even in a single run, which otherwise logs only warnings.
	cfg.Log = log.Level(min(log.GetLevel(), zerolog.InfoLevel))
	if cfg.Certname == "" && !nodeidentity.HasName(cfg.SSLDir) {
		var err error
		if cfg.Certname, err = hostCertname(ctx); err != nil {
			return nil, err
		}
	}
	return nodeidentity.Ensure(ctx, cfg)
}

func hostCertname(ctx context.Context) (string, error) {
	found, err := facts.Gather(ctx, facts.Options{NoLegacy: true})
	if err != nil {
		return "", err
	}
	return facts.NodeName(found), nil
}

// runDaemon runs the agent until ctx ends, or until the connection to the bus is closed for good.
func runDaemon(ctx context.Context, cfg agent.Config, identity *nodeidentity.Identity, service systemd.Service) error {
	closed := cfg.Conn.StatusChanged(nats.CLOSED)
	// A catalog can take much memory, and the next run is a long time away.
	cfg.AfterRun = debug.FreeOSMemory
	cfg.OwnService = command.NewOwnService(service.Unit)
	daemon, err := agent.Start(ctx, cfg)
	if err != nil {
		return err
	}
	defer stopDaemon(daemon, cfg.OwnService, service)
	cfg.Log.Info().Str("certname", cfg.Node).Msg("the agent is running")
	go identity.KeepRenewed(ctx, cfg.Conn)
	if !cfg.Conn.IsClosed() {
		select {
		case <-ctx.Done():
			return nil
		case <-closed:
		}
	}
	return errors.Join(errors.New("the connection to the bus has been closed for good"), cfg.Conn.LastError())
}

// runOnce does one run, renews the node's certificate if that is due, and works out the exit status.
func (f *agentFlags) runOnce(ctx context.Context, cfg agent.Config, identity *nodeidentity.Identity, printer terminal.Printer) error {
	result, err := agent.RunOnce(ctx, cfg)
	if err != nil {
		return err
	}
	if result.Applied != nil && (result.Applied.Error == "" || ctx.Err() != nil) {
		printer.Summarise(result.Applied)
	}
	if result.Spooled {
		cfg.Log.Warn().Msg("the report is not delivered yet; the daemon or the next run will send it")
	}
	renewing, cancel := context.WithTimeout(ctx, renewalTimeout)
	defer cancel()
	if err := identity.RenewIfDue(renewing, cfg.Conn); err != nil {
		cfg.Log.Warn().Err(err).Msg("the next run will try again")
	}
	if result.Error != nil {
		printEscaped(printer.Err.Out, result.Error.Message)
		return exitStatus(1)
	}
	if result.Cached && !cfg.OnlyCache {
		printEscaped(printer.Err.Out, "The node is on its cached catalog: "+result.CachedBecause)
		return exitStatus(1)
	}
	if status := result.Applied.DetailedExitCode(); f.detailedExitCodes && status != 0 {
		return exitStatus(status)
	}
	return nil
}

func printEscaped(out io.Writer, text string) {
	for _, line := range terminal.EscapeLines(text) {
		fmt.Fprintln(out, line)
	}
}
