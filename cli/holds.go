package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

func newHoldsCommand() *cobra.Command {
	var operator operatorFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "holds",
		Short: "List the jobs that are holding nodes back from new code",
		Long: `A job with canaries, batches or a limit of failures lets nodes have new code only as their turn comes.
The other nodes are held: they go on applying their cached catalog, even after the job has stopped.
A hold ends with newer code, a new "bunraku run" for the node, or "bunraku holds release".`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			holds, err := callOnce(cmd, &operator, api.ListHolds, rpc.Empty{})
			if err != nil {
				return err
			}
			if asJSON {
				return printIndented(cmd.OutOrStdout(), holds)
			}
			return printHolds(cmd.OutOrStdout(), holds)
		},
	}
	operator.register(cmd.PersistentFlags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.AddCommand(newReleaseCommand(&operator))
	return cmd
}

func printHolds(out io.Writer, holds []events.Hold) error {
	if len(holds) == 0 {
		_, err := fmt.Fprintln(out, "No node is held.")
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "JOB\tNODES\tSINCE")
	for _, hold := range holds {
		fmt.Fprintf(table, "%s\t%s\t%s\n", hold.JobID, firstNames(hold.Nodes, hold.Count), terminal.Escape(hold.Reason))
	}
	return table.Flush()
}

// firstNames names the first few of a number of nodes.
func firstNames(nodes []string, total int) string {
	const most = 3
	named := nodes[:min(len(nodes), most)]
	text := terminal.Escape(strings.Join(named, ", "))
	if total > len(named) {
		text += fmt.Sprintf(" and %d more", total-len(named))
	}
	return text
}

func newReleaseCommand(operator *operatorFlags) *cobra.Command {
	var request api.ReleaseRequest
	cmd := &cobra.Command{
		Use:   "release [NODE|PATTERN...]",
		Short: "Let held nodes have the new code at their next run",
		Example: `  bunraku holds release 'web*'
  bunraku holds release --job 0b6c1f0e-5d0c-4f43-9a57-2f1f3c1d7e11`,
		RunE: func(cmd *cobra.Command, nodes []string) error {
			request.Nodes = nodes
			released, err := callOnce(cmd, operator, api.ReleaseHolds, request)
			switch {
			case err != nil:
				return err
			case len(released) == 0:
				fmt.Fprintln(cmd.OutOrStdout(), "No such node is held.")
			default:
				fmt.Fprintln(cmd.OutOrStdout(), "Released", firstNames(released, len(released)))
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&request.JobID, "job", "", "release only from the job with this `ID`")
	return cmd
}
