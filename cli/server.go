package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/cli/internal/server"
	"github.com/bunraku-project/bunraku/cli/internal/settings"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/internal/sys/gcpolicy"
	"github.com/bunraku-project/bunraku/pkg/facts"
	"github.com/bunraku-project/bunraku/services/bucket"
	"github.com/bunraku-project/bunraku/services/reporter"
)

type serverFlags struct {
	server.Config
	ca       caFlags
	compiler compilerFlags
	former   formerVardirFlags
	logLevel string
}

func newServerCommand(extra Options) *cobra.Command {
	f := serverFlags{compiler: compilerFlags{code: environmentFlags{extra: extra}}}
	cmd := &cobra.Command{
		Use:   "server",
		Short: "Run the services of a fleet",
		Long: `Run the certificate authority, compiler, dispatcher, reporter, bucket and console
until interrupted. On an empty data folder it makes a CA and a bus, and prints the
command with which the first node joins.

With --nats it uses that bus in place of its own. Any service can then run alone,
and any number of times. With --gateway it also serves stock Puppet agents, with
--puppetdb PuppetDB's query API, and with --netboot machines that boot by iPXE.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := applySettings(cmd, "server"); err != nil {
				return err
			}
			if err := f.complete(cmd); err != nil {
				return err
			}
			f.addOwnServers()
			if len(f.Only) == 0 || slices.Contains(f.Only, "compiler") {
				restoreGC := gcpolicy.ForManyCompiles()
				defer restoreGC()
			}
			// A start that a signal cuts short is not a failure.
			if err := f.run(cmd.Context(), cmd.OutOrStdout()); err != nil && cmd.Context().Err() == nil {
				return err
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.DataDir, "datadir", defaultDataDir, "`folder` for the CA, the bus's store and large files")
	flags.StringVar(&f.Listen, "listen", "0.0.0.0:4222", "`address` of the server's own bus")
	flags.StringSliceVar(&f.Advertise, "advertise", nil, "`addresses` at which nodes reach the bus, for join commands and credentials; one with no port gets that of the server's own bus (default this host's name, or those of --nats)")
	flags.StringSliceVar(&f.Servers, "nats", nil, "`addresses` of a bus to use, in place of the server's own")
	flags.StringSliceVar(&f.Only, "only", nil, "run only these `services`: "+strings.Join(server.Names(), ", "))
	flags.StringVar(&f.Credentials, "credentials", "", "`file` with the role service, for a server with --nats that does not hold the CA")
	flags.StringVar(&f.Bucket.Dir, "content-dir", "", "`folder` for large files, which all buckets must share (default DATADIR/content, or with --nats none)")
	flags.StringVar(&f.FunctionData, "function-data-dir", "", "`folder` in which functions keep data, which all compilers must share (default DATADIR/function-data, or with --nats none)")
	f.former.register(flags)
	f.former.registerPuppetVarDir(flags)
	flags.IntVar(&f.Reporter.MaxChanges, "max-changes", reporter.DefaultMaxChanges, "raise an alert when a run changes more than `N` resources; -1 for never")
	flags.StringVar(&f.Reporter.RulesFile, "rules", "", rulesUsage)
	flags.Var((*settings.Duration)(&f.Reporter.RecordLimits.MaxAge), "record-max-age", "how long stored events and reports (the record) are kept (default as last set, and at first 30d)")
	flags.Var((*settings.Size)(&f.Reporter.RecordLimits.MaxSize), "record-max-size", "the size beyond which the record drops its oldest events and reports (default a quarter of the room on the bus's disk)")
	flags.Var((*lifetime)(&f.Reporter.HistoryRetention), "history-retention", "how long 'bunraku reports' can list a run (default as long as the record, and at least 30d)")
	flags.StringVar(&f.MetricsListen, "metrics-listen", "", "`address` at which to serve /metrics and /healthz")
	flags.BoolVar(&f.Profiles, "metrics-profiles", false, "serve Go's profiles at the address of --metrics-listen, under /debug/pprof/")
	flags.StringVar(&f.logLevel, "log-level", "info", "the lowest `level` that is logged: debug, info, warn or error")
	f.Bucket.Retention = new(backupindex.ServerRetention())
	f.Bucket.ModuleFileAge = bucket.DefaultModuleFileAge
	registerRetention(flags, f.Bucket.Retention)
	flags.Var((*settings.Duration)(&f.Bucket.ModuleFileAge), "module-file-max-age", "how long the bucket keeps a module file that no catalog names and no node reads")
	registerConsole(flags, &f.Console)
	flags.StringVar(&f.Gateway.Listen, "gateway", "", "`address` at which to serve stock Puppet agents, such as :8140 (default none)")
	flags.StringSliceVar(&f.Gateway.Names, "gateway-names", nil, "host `names` and addresses by which stock Puppet agents reach the gateway (default this host's name, puppet and localhost)")
	flags.StringVar(&f.PuppetDB.Listen, "puppetdb", "", "`address` at which to serve PuppetDB's query API, such as :8081 (default none)")
	flags.StringSliceVar(&f.PuppetDB.Names, "puppetdb-names", nil, "host `names` and addresses by which clients reach PuppetDB's query API (default this host's name, puppetdb and localhost)")
	flags.StringVar(&f.Netboot.Listen, "netboot", "", "`address` at which to answer iPXE over HTTP, such as 10.0.0.1:8150 (default none)")
	flags.StringVar(&f.Netboot.PolicyFile, "netboot-policy", "", "`file` that says which machines netboot installs (default none: they are only recorded)")
	f.ca.register(flags)
	f.compiler.register(flags)
	addConfigFlag(cmd)
	f.addBackupCommands(cmd)
	groupFlags(cmd, serverFlagGroups())
	return cmd
}

func (f *serverFlags) complete(cmd *cobra.Command) (err error) {
	levels := map[string]zerolog.Level{
		"debug": zerolog.DebugLevel, "info": zerolog.InfoLevel, "warn": zerolog.WarnLevel, "error": zerolog.ErrorLevel,
	}
	level, known := levels[f.logLevel]
	switch {
	case !known:
		return fmt.Errorf("--log-level is debug, info, warn or error, not %q", f.logLevel)
	case f.Reporter.MaxChanges == 0:
		return errors.New("--max-changes must be at least 1, or -1 for no limit")
	case f.Bucket.ModuleFileAge < 24*time.Hour:
		return errors.New("--module-file-max-age must be 1d or more")
	case cmd.Flags().Changed("record-max-age") && f.Reporter.RecordLimits.MaxAge < 24*time.Hour:
		return errors.New("--record-max-age must be 1d or more")
	case cmd.Flags().Changed("record-max-size") && f.Reporter.RecordLimits.MaxSize < reporter.LeastRecordSize:
		return fmt.Errorf("--record-max-size must be %dM or more", reporter.LeastRecordSize>>20)
	case !(f.ca.cfg.EnrolRate > 0):
		// The comparison is negated so that NaN is refused too.
		return errors.New("--enrol-rate must be more than 0")
	case f.Profiles && f.MetricsListen == "":
		return errors.New("--metrics-profiles needs --metrics-listen")
	case f.Credentials != "" && len(f.Servers) == 0:
		return errors.New("--credentials needs --nats")
	case cmd.Flags().Changed("listen") && len(f.Servers) > 0:
		return errors.New("--listen is for the server's own bus, and with --nats it has none")
	}
	if err := f.Console.Check(); err != nil {
		return err
	}
	if f.Profiles {
		// This is Go's default, which main has turned off.
		runtime.MemProfileRate = 512 << 10
	}
	f.Log = newLog(cmd.ErrOrStderr(), level)
	if err := f.locate(); err != nil {
		return err
	}
	if f.Compiler, err = f.compiler.config(); err != nil {
		return err
	}
	environmentPath := strings.Join(f.Compiler.EnvironmentPath, string(filepath.ListSeparator))
	putPaths(f.Compiler.Environment.Settings, "environmentpath", environmentPath)
	f.addSettings(f.Compiler.Environment.Settings)
	f.Compiler.Environment.FormerVardirs = f.former.list(f.FunctionData, filepath.Join(f.DataDir, functionDataName))
	// Only a server that has its own bus, a gateway or a query API needs this host's name.
	if len(f.Servers) > 0 && f.Gateway.Listen == "" && f.PuppetDB.Listen == "" {
		return nil
	}
	host, err := facts.Gather(cmd.Context(), facts.Options{})
	if err == nil {
		f.HostName = facts.NodeName(host)
	}
	return err
}

// locate works out where each store is.
func (f *serverFlags) locate() (err error) {
	f.DataDir, err = filepath.Abs(f.DataDir)
	f.Reporter.HistoryFile = filepath.Join(f.DataDir, "history.db")
	f.CA = f.ca.config(f.DataDir, nil, nil, f.Log)
	if len(f.Servers) == 0 {
		f.Bucket.Dir = cmp.Or(f.Bucket.Dir, filepath.Join(f.DataDir, "content"))
		// With several compilers, a folder on each would give each its own passwords.
		f.FunctionData = cmp.Or(f.FunctionData, filepath.Join(f.DataDir, functionDataName))
	}
	return err
}

func (f *serverFlags) run(ctx context.Context, out io.Writer) error {
	restoreSignal := surviveBrokenPipes()
	defer restoreSignal()
	s, err := server.Start(ctx, f.Config)
	if err != nil {
		return err
	}
	defer s.Stop()
	adminFile := filepath.Join(f.DataDir, adminCredentialsFile)
	if s.Runs("ca") {
		if err := f.setUpAdmin(ctx, s, adminFile, out); err != nil {
			return err
		}
	}
	if s.Runs("compiler") && !slices.ContainsFunc(f.Compiler.EnvironmentPath, exists) {
		f.Log.Warn().Strs("environmentpath", f.Compiler.EnvironmentPath).Msg("there is no code yet, so every compile will fail")
	}
	f.Log.Info().Strs("bus", s.Advertised()).Msg("ready")
	// Until the server is stopped, it renews the admin's credentials when they are due, and checks that once a day.
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(24 * time.Hour):
		}
		if s.Runs("ca") {
			if err := s.KeepAdminCredentials(adminFile); err != nil {
				f.Log.Warn().Err(err).Msg("could not renew " + adminFile)
			}
		}
	}
}

// setUpAdmin writes the admin's credentials. On the first start it also prints the command with which a node joins. Later starts
// do not, so that they leave no token in a log.
func (f *serverFlags) setUpAdmin(ctx context.Context, s *server.Server, adminFile string, out io.Writer) error {
	_, err := os.Stat(adminFile)
	isFirstStart := errors.Is(err, fs.ErrNotExist)
	if !isFirstStart {
		return s.KeepAdminCredentials(adminFile)
	}
	const operator = "server"
	conn, err := s.Connect(ctx, api.RoleAdmin, operator)
	if err != nil {
		return err
	}
	defer conn.Close()
	join, err := joinCommand(ctx, rpc.OperatorCaller(conn, operator))
	if err = errors.Join(err, s.KeepAdminCredentials(adminFile)); err != nil {
		return err
	}
	fmt.Fprintf(out, "To join a node, run this on it as root. It works once; `bunraku ca token create` gives another.\n\n  %s\n\n", join)
	if f.DataDir != defaultDataDir {
		fmt.Fprintf(out, "For `bunraku run`, `nodes`, `watch` and `ca` on this machine:\n\n  export BUNRAKU_CREDENTIALS=%s\n\n", adminFile)
	}
	return nil
}
