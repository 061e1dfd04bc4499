package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/cli/internal/pastruns"
	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

type reportsFlags struct {
	operator operatorFlags
	query    api.HistoryQuery
	resource string
	asJSON   bool
}

// These are special defaults of --since for [reportsCommand].
const (
	// anyTime puts no limit on how far back the command looks.
	anyTime = 0
	// noSinceFlag is for a command that has no --since.
	noSinceFlag = -1
)

func newReportsCommand() *cobra.Command {
	ofRuns := func(cmd *cobra.Command, f *reportsFlags) {
		f.registerSpan(cmd)
		cmd.Flags().StringSliceVar(&f.query.Outcomes, "status", nil, "only runs with these `statuses`: unchanged, changed, failed")
	}
	cmd := reportsCommand("reports [NODE|PATTERN...]", "List past runs, and what they changed",
		anyTime, api.ListRuns, pastruns.PrintRuns, ofRuns)
	cmd.Example = `  bunraku reports --status failed
  bunraku reports changes web01.example.com
  bunraku reports failures --resource 'Service[nginx]' --since 7d
  bunraku reports quiet --since 2h
  bunraku reports show 7e0a3c52`
	ofResources := func(outcomes ...string) func(*cobra.Command, *reportsFlags) {
		return func(cmd *cobra.Command, f *reportsFlags) {
			f.registerSpan(cmd)
			f.query.Outcomes = outcomes
			cmd.Flags().StringVarP(&f.resource, "resource", "r", "", "only this `resource`, as Type or Type[title]; the title may be a pattern")
		}
	}
	ofOneRun := func(cmd *cobra.Command, f *reportsFlags) {
		cmd.Args = cobra.RangeArgs(1, 2)
		cmd.PreRun = func(_ *cobra.Command, args []string) { f.query.RunID = args[0] }
	}
	noMoreFlags := func(*cobra.Command, *reportsFlags) {}
	cmd.AddCommand(
		reportsCommand("changes [NODE|PATTERN...]", "List the resources that runs changed or refreshed",
			anyTime, api.ListChanges, pastruns.PrintChanges, ofResources("changed", "refreshed")),
		reportsCommand("failures [NODE|PATTERN...]", "List the resources that failed",
			anyTime, api.ListChanges, pastruns.PrintChanges, ofResources("failed")),
		reportsCommand("quiet [NODE|PATTERN...]", "List the nodes that have not reported lately",
			2*time.Hour, api.ListQuiet, pastruns.PrintQuiet, noMoreFlags),
		reportsCommand("show RUN [NODE]", "Show a report, by its run's ID or a prefix of the ID",
			noSinceFlag, api.GetReport, pastruns.PrintReport, ofOneRun),
	)
	return cmd
}

// reportsCommand returns a command that makes one query of the history. since is the default of its --since, or [noSinceFlag].
func reportsCommand[Reply any](
	use, short string,
	since time.Duration,
	ask rpc.Method[api.HistoryQuery, Reply],
	show func(io.Writer, Reply) error,
	register func(*cobra.Command, *reportsFlags),
) *cobra.Command {
	f := &reportsFlags{}
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ArbitraryArgs}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.complete(args, since); err != nil {
			return err
		}
		if err := f.completeJobID(cmd); err != nil {
			return err
		}
		reply, err := callOnce(cmd, &f.operator, ask, f.query)
		if err != nil {
			return err
		}
		if rows := pastruns.Rows(reply); rows > 0 && rows == f.query.Limit {
			defer fmt.Fprintf(cmd.ErrOrStderr(), "These are the latest %d; --limit shows more.\n", rows)
		}
		if !f.asJSON {
			return show(cmd.OutOrStdout(), reply)
		}
		return printIndented(cmd.OutOrStdout(), reply)
	}
	f.operator.register(cmd.Flags())
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print JSON")
	if since != noSinceFlag {
		cmd.Flags().Var((*lifetime)(&since), "since", "how far back to look, such as 12h or 7d")
	}
	register(cmd, f)
	return cmd
}

// registerSpan adds the flags that say which runs are listed, and how many.
func (f *reportsFlags) registerSpan(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.query.Noop, "noop", false, "list noop runs, in place of real ones")
	flags.StringVar(&f.query.JobID, "job", "", "only the runs of the job with this `ID`")
	flags.IntVar(&f.query.Limit, "limit", 50, "list at most `N` results")
}

func (f *reportsFlags) complete(args []string, since time.Duration) error {
	f.query.Nodes = args
	if f.query.RunID != "" {
		f.query.Nodes = args[1:]
	}
	if since > 0 {
		f.query.Since = time.Now().Add(-since)
	}
	for _, status := range f.query.Outcomes {
		if !slices.Contains([]string{"unchanged", "changed", "refreshed", "failed"}, status) {
			return fmt.Errorf("--status is unchanged, changed or failed, not %q", status)
		}
	}
	if !f.query.SelectResource(f.resource) {
		return errors.New("--resource is a type, or a reference such as 'File[/etc/motd]'")
	}
	return nil
}

// completeJobID has the dispatcher complete a --job that is only the start of an ID.
func (f *reportsFlags) completeJobID(cmd *cobra.Command) error {
	if f.query.JobID == "" || uuid.Validate(f.query.JobID) == nil {
		return nil
	}
	found, err := callOnce(cmd, &f.operator, api.FindJob, events.JobRef{JobID: f.query.JobID})
	f.query.JobID = found.JobID
	return err
}
