package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

func newActionsCommand() *cobra.Command {
	var operator operatorFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "actions",
		Short: "List the rules' actions, and the deliveries that were given up",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			listing, err := callOnce(cmd, &operator, api.ListActions, rpc.Empty{})
			if err != nil {
				return err
			}
			if asJSON {
				return printIndented(cmd.OutOrStdout(), listing)
			}
			return printActions(cmd.OutOrStdout(), listing)
		},
	}
	operator.register(cmd.PersistentFlags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.AddCommand(
		newDeadLetterCommand(&operator, "replay", "Try dead letters again", "Queued", api.DeadLettersRequest{}),
		newDeadLetterCommand(&operator, "drop", "Forget dead letters", "Dropped", api.DeadLettersRequest{Drop: true}),
	)
	return cmd
}

func printActions(out io.Writer, listing api.ActionsListing) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ACTION\tTYPE\tWAITING\tDEAD")
	for _, a := range listing.Actions {
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\n", a.Name, cmp.Or(a.Type, "(removed)"), a.Waiting, a.Dead)
	}
	if len(listing.DeadLetters) > 0 {
		fmt.Fprintln(table, "\nDEAD LETTER\tGIVEN UP\tACTION\tEVENT\tNODE\tERROR")
	}
	for _, l := range listing.DeadLetters {
		givenUp := l.Time.Local().Format(time.DateTime)
		node := cmp.Or(l.Node, "-")
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", l.ID, givenUp, l.Action, l.EventType.Name(), node, terminal.Escape(l.Error))
	}
	return table.Flush()
}

// newDeadLetterCommand returns a command that replays or drops dead letters, which are the deliveries that an action has given up.
func newDeadLetterCommand(operator *operatorFlags, verb, short, done string, request api.DeadLettersRequest) *cobra.Command {
	cmd := &cobra.Command{
		Use:   verb + " ID|ACTION... | --all",
		Short: short,
		RunE: func(cmd *cobra.Command, names []string) error {
			request.Names = names
			// Exactly one of the two must be given.
			if request.All == (len(names) > 0) {
				return errors.New("name dead letters or actions, or give --all")
			}
			settled, err := callOnce(cmd, operator, api.SettleDeadLetters, request)
			if err == nil && len(settled) == 0 && !request.All {
				err = errors.New("no dead letter has such an ID or action")
			}
			for _, id := range settled {
				fmt.Fprintln(cmd.OutOrStdout(), done, id)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&request.All, "all", false, "act on every dead letter")
	return cmd
}
