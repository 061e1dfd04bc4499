package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/cli/internal/bucketclient"
	"github.com/bunraku-project/bunraku/cli/internal/settings"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/identity/nodeidentity"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/internal/node/filebucket"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

// bucketFlags say which buckets a command works on, and which backup in them.
type bucketFlags struct {
	operator                  operatorFlags
	varDir, sslDir, dir, node string
	local                     bool
	run, at                   string
	limits                    backupindex.Retention
	// conn is set once the server has been needed.
	conn *nats.Conn
}

func newBucketCommand() *cobra.Command {
	var f bucketFlags
	cmd := &cobra.Command{
		Use:   "bucket",
		Short: "Find, compare and restore what files held before runs replaced them",
		Long: `Work on this node's backups: those in its own bucket, and those that it has sent to the server.
With --node, work as an operator on the server's backups of any node.

A VERSION is a digest, four or more of its first digits, or a path. A path
means its latest backup, unless --at or --run says otherwise.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(f.newListCommand(), f.newGetCommand(), f.newDiffCommand(), f.newRestoreCommand(), f.newPruneCommand())
	return cmd
}

// registerRetention adds the flags for a bucket's limits. The present values of limits are their defaults.
func registerRetention(flags *pflag.FlagSet, limits *backupindex.Retention) {
	flags.Var((*settings.Duration)(&limits.MaxAge), "bucket-max-age", "how long a backup is kept, unless it is the latest of its file; 0 for no limit")
	flags.IntVar(&limits.MaxVersions, "bucket-max-versions", limits.MaxVersions, "keep at most `N` backups of each path; 0 for no limit")
	flags.Var((*settings.Size)(&limits.MaxSize), "bucket-max-size", "the most disk space that all backups may take; 0 for no limit")
}

// command adds the flags that all the subcommands share, and makes the subcommand call run with a finder.
func (f *bucketFlags) command(cmd *cobra.Command, run func(*cobra.Command, *bucketclient.Finder, []string) error) *cobra.Command {
	flags := cmd.Flags()
	flags.StringVar(&f.varDir, "vardir", "", "the node's `folder` for the state that is kept between runs (default the agent's)")
	flags.StringVar(&f.sslDir, "ssldir", "", "`folder` of the node's identity (default VARDIR/ssl)")
	flags.StringVar(&f.dir, "bucket", "", "the `folder` that a filebucket resource names, in place of VARDIR/clientbucket")
	flags.BoolVar(&f.local, "local", false, "never ask the server")
	flags.String("config", defaultConfigFile, "the `file` of the agent's settings")
	flags.String("confdir", defaultConfDir, "`folder` that holds puppet.conf")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		finder, err := f.finder(cmd)
		if err != nil {
			return err
		}
		defer finder.Close()
		// The connection is made on first use, so f.conn must be read only at the end.
		defer func() { f.conn.Close() }()
		return run(cmd, finder, args)
	}
	return cmd
}

func (f *bucketFlags) registerNode(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.node, "node", "", "as an operator, use the server's backups of the node with this `name`")
	f.operator.register(cmd.Flags())
	for _, local := range []string{"local", "bucket", "vardir"} {
		cmd.MarkFlagsMutuallyExclusive("node", local)
	}
}

func (f *bucketFlags) registerVersion(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.run, "run", "", "what the path held before the run with this `ID`, or a prefix of it")
	cmd.Flags().StringVar(&f.at, "at", "", "what the path held at a `time`: 2026-03-01, '2026-03-01 14:30', RFC 3339, or 2h for that long ago")
	cmd.MarkFlagsMutuallyExclusive("run", "at")
}

// readAgentSettings reads the agent's settings for any folders and limits that were not given on the command line.
func (f *bucketFlags) readAgentSettings(cmd *cobra.Command) (err error) {
	var agent agentFlags
	standIn := &cobra.Command{}
	agent.register(standIn.Flags())
	addConfigFlag(standIn)
	cmd.Flags().Visit(func(given *pflag.Flag) {
		shared := []string{"vardir", "ssldir", "config", "confdir"}
		if slices.Contains(shared, given.Name) || strings.HasPrefix(given.Name, "bucket-max-") {
			err = errors.Join(err, standIn.Flags().Set(given.Name, given.Value.String()))
		}
	})
	// The stand-in command joins the root, since the files may also have settings that only the root's other commands know.
	cmd.Root().AddCommand(standIn)
	defer cmd.Root().RemoveCommand(standIn)
	if err = errors.Join(err, agent.complete(standIn)); err != nil {
		return err
	}
	f.varDir = agent.run.VarDir
	f.sslDir = agent.identity.SSLDir
	f.limits = agent.run.Retention
	return nil
}

// finder returns a finder for the server's bucket with --server or --node. Otherwise it looks in this node's bucket, and
// then on the server if the node has enrolled.
func (f *bucketFlags) finder(cmd *cobra.Command) (*bucketclient.Finder, error) {
	log := newLog(cmd.ErrOrStderr(), zerolog.WarnLevel)
	finder := &bucketclient.Finder{Node: f.node, Warn: func(err error) {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", terminal.Escape(err.Error()))
	}}
	if onServer, _ := cmd.Flags().GetBool("server"); onServer || f.node != "" {
		finder.Connect = sync.OnceValues(func() (bucketclient.Server, error) {
			conn, name, err := f.operator.connect(log)
			f.conn = conn
			return bucketclient.Server{Caller: rpc.OperatorCaller(conn, name), List: api.ListBackups, Read: api.ReadBackup}, err
		})
		return finder, nil
	}
	if f.operator != (operatorFlags{}) {
		return nil, errors.New("--nats and --credentials are for the server's bucket: give --node, or to list and prune --server")
	}
	if err := f.readAgentSettings(cmd); err != nil {
		return nil, err
	}
	finder.Local = cmp.Or(filebucket.Bucket(f.dir), filebucket.InVarDir(f.varDir))
	if !f.local && f.dir == "" && nodeidentity.Enrolled(f.sslDir) {
		finder.Connect = sync.OnceValues(func() (bucketclient.Server, error) {
			identity, err := nodeidentity.Ensure(cmd.Context(), nodeidentity.Config{SSLDir: f.sslDir, Log: log})
			if err != nil {
				return bucketclient.Server{}, err
			}
			f.conn, err = bus.Connect(strings.Join(identity.Servers(), ","), identity.Name(), log, identity.Options()...)
			return bucketclient.Server{Caller: rpc.NodeCaller(f.conn, identity.Name()), List: api.ListOwnBackups, Read: api.ReadOwnBackup}, err
		})
	}
	return finder, nil
}

// version reads the arguments that name a backup, with --at and --run.
func (f *bucketFlags) version(finder *bucketclient.Finder, names ...string) (v bucketclient.Version, err error) {
	v.RunID = strings.ToLower(f.run)
	for _, name := range names {
		if err := v.Add(name); err != nil {
			return v, err
		}
	}
	// Backups are indexed by path, with any symbolic links in the parent folders resolved.
	if dir, err := filepath.EvalSymlinks(filepath.Dir(v.Path)); err == nil && v.Path != "" && finder.Local != "" {
		v.Path = filepath.Join(dir, filepath.Base(v.Path))
	}
	if f.at != "" {
		v.At, err = parseTime(f.at)
	}
	return v, err
}

func parseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", time.DateOnly} {
		if moment, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return moment, nil
		}
	}
	// A bare number is more likely a year or a date than seconds.
	if ago, err := settings.ParseDuration(text); err == nil && strings.Trim(text, "0123456789") != "" {
		return time.Now().Add(-ago), nil
	}
	return time.Time{}, fmt.Errorf("--at: %q is not a time, such as 2026-03-01, '2026-03-01 14:30', or 2h for that long ago", text)
}
