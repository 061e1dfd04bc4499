package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/cli/internal/bucketclient"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/internal/node/filebucket"
	"github.com/bunraku-project/bunraku/internal/sys/filelock"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/services/agent"
)

func (f *bucketFlags) newRestoreCommand() *cobra.Command {
	var how bucketclient.Restoration
	cmd := f.command(&cobra.Command{
		Use:   "restore VERSION | PATH DIGEST | --run ID [PATH]",
		Short: "Put back a file, or every file that a run replaced or removed",
		Args:  cobra.MaximumNArgs(2),
	}, func(cmd *cobra.Command, finder *bucketclient.Finder, args []string) error {
		if !how.Noop {
			unlock, err := holdOffRuns(f.varDir)
			if err != nil {
				return err
			}
			defer unlock()
		}
		entries, err := f.toRestore(cmd.Context(), finder, args)
		if err != nil || len(entries) == 0 {
			return err
		}
		restoreSignal := surviveBrokenPipes()
		defer restoreSignal()
		how.Run = finder.Local.Begin(entries[0].Node, "")
		how.Out = cmd.OutOrStdout()
		return finder.Restore(cmd.Context(), entries, how)
	})
	f.registerVersion(cmd)
	cmd.Flags().BoolVar(&how.Noop, "noop", false, "check and show what would be restored, and change nothing")
	cmd.Flags().BoolVar(&how.Partial, "partial", false, "restore the rest, though some backups are pruned, missing or damaged")
	return cmd
}

// toRestore returns the backups that the arguments name: all those of a run, or a single one.
func (f *bucketFlags) toRestore(ctx context.Context, finder *bucketclient.Finder, args []string) ([]backupindex.Entry, error) {
	v, err := f.version(finder, args...)
	switch {
	case err != nil:
		return nil, err
	case len(args) == 2 && (v.Path == "" || v.SHA256 == ""), len(args) == 0 && v.RunID == "":
		return nil, errors.New("give a path, a digest, one of each, or --run")
	case v.RunID != "" && v.SHA256 == "":
		return finder.BeforeRun(ctx, v.Query)
	case v.Path == "":
		candidates, err := finder.Candidates(ctx, v)
		if err != nil {
			return nil, err
		}
		if err := bucketclient.Unique(candidates, "path", backupindex.Entry.File); err != nil {
			return nil, fmt.Errorf("%w: give the path too", err)
		}
	}
	entry, err := finder.Find(ctx, v)
	return []backupindex.Entry{entry}, err
}

// holdOffRuns takes the run locks of both the agent and package apply, or fails with [apply.ErrLocked].
func holdOffRuns(varDir string) (unlock func(), err error) {
	unlockAgent, err := agent.HoldOffRuns(varDir)
	if err != nil {
		return nil, err
	}
	var unlockEngine func()
	path := filepath.Join(varDir, "state", "run.lock")
	if err = os.MkdirAll(filepath.Dir(path), 0o755); err == nil {
		unlockEngine, err = filelock.Try(path)
	}
	if err == nil && unlockEngine == nil {
		err = fmt.Errorf("%w: it holds %s", apply.ErrLocked, path)
	}
	if err != nil {
		unlockAgent()
		return nil, err
	}
	return func() {
		unlockEngine()
		unlockAgent()
	}, nil
}

func (f *bucketFlags) newPruneCommand() *cobra.Command {
	var noop, onServer bool
	cmd := f.command(&cobra.Command{
		Use:   "prune",
		Short: "Remove the backups that are over the limits, now",
		Args:  cobra.NoArgs,
	}, func(cmd *cobra.Command, finder *bucketclient.Finder, _ []string) error {
		prune := f.pruneNode
		if onServer {
			prune = pruneServer
		}
		pruning, err := prune(cmd.Context(), finder, noop)
		if err != nil {
			return err
		}
		verb := "Removed"
		if noop {
			verb = "Would remove"
		}
		if len(pruning.Removed) > 0 {
			err = printBackups(cmd.OutOrStdout(), pruning.Removed)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s %d backups, and %d bytes of content.\n", verb, len(pruning.Removed), pruning.Bytes)
		return err
	})
	flags := cmd.Flags()
	f.limits = backupindex.NodeRetention()
	registerRetention(flags, &f.limits)
	f.operator.register(flags)
	flags.BoolVar(&noop, "noop", false, "show what would be removed, and remove nothing")
	flags.BoolVar(&onServer, "server", false, "as an operator, prune the server's bucket, by the server's own limits")
	for _, local := range []string{"local", "bucket", "vardir", "bucket-max-age", "bucket-max-versions", "bucket-max-size"} {
		cmd.MarkFlagsMutuallyExclusive("server", local)
	}
	return cmd
}

func pruneServer(ctx context.Context, finder *bucketclient.Finder, noop bool) (backupindex.Pruning, error) {
	server, err := finder.Connect()
	if err != nil {
		return backupindex.Pruning{}, err
	}
	return api.PruneBackups.Call(ctx, server.Caller, api.PruneRequest{Noop: noop})
}

func (f *bucketFlags) pruneNode(ctx context.Context, finder *bucketclient.Finder, noop bool) (pruning backupindex.Pruning, err error) {
	if !noop {
		unlock, err := holdOffRuns(f.varDir)
		if err != nil {
			return pruning, err
		}
		defer unlock()
	}
	waiting, err := agent.WaitingBackups(f.varDir)
	if err != nil {
		return pruning, err
	}
	if pruning, err = finder.Local.Prune(ctx, f.limits, waiting, noop); err != nil || noop {
		return pruning, err
	}
	return pruning, finder.Local.Sweep(ctx, f.limits.MaxAge)
}

// pruneAfterApply prunes the bucket if the run made any backup. If an agent's run has begun meanwhile, the pruning is left to
// that run.
func pruneAfterApply(ctx context.Context, run *filebucket.Run, varDir string, limits backupindex.Retention, log io.Writer) {
	if !run.Wrote() {
		return
	}
	unlock, err := agent.HoldOffRuns(varDir)
	if err == nil {
		defer unlock()
		err = agent.PruneBackups(ctx, run, varDir, limits)
	}
	if err != nil && !errors.Is(err, apply.ErrLocked) {
		printEscaped(log, "warning: old backups were not pruned: "+err.Error())
	}
}
