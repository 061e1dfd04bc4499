package cli

import (
	"cmp"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

const rulesUsage = "YAML `file` of rules and actions, which is read again when it changes"

func newAlertsCommand() *cobra.Command {
	var operator operatorFlags
	var cleared time.Duration
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "alerts [NODE|PATTERN...]",
		Short: "List the open alerts",
		Long:  "List the open alerts of all nodes, or of those named, newest first. If the server has refused its rules file, say why, and exit with 1.",
		Args:  cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, nodes []string) error {
			query := api.AlertsQuery{Nodes: nodes}
			if cleared > 0 {
				query.ClearedSince = time.Now().Add(-cleared)
			}
			listing, err := callOnce(cmd, &operator, api.ListAlerts, query)
			if err != nil {
				return err
			}
			if asJSON {
				err = printIndented(cmd.OutOrStdout(), listing)
			} else {
				err = printAlerts(cmd.OutOrStdout(), listing.Alerts, time.Now())
			}
			if err != nil || len(listing.RulesErrors) == 0 {
				return err
			}
			fmt.Fprintln(cmd.ErrOrStderr(), "\nThe rules file is refused, and the rules from before are in force:")
			for _, mistake := range listing.RulesErrors {
				fmt.Fprintln(cmd.ErrOrStderr(), "  "+terminal.Escape(mistake))
			}
			return exitStatus(1)
		},
	}
	operator.register(cmd.Flags())
	cmd.Flags().Var((*lifetime)(&cleared), "cleared", "also list the alerts that were cleared within this time, such as 12h or 7d")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printAlerts(out io.Writer, alerts []api.ListedAlert, now time.Time) error {
	if len(alerts) == 0 {
		_, err := fmt.Fprintln(out, "No alert is open.")
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RULE\tNODE\tRAISED\tSTATE\tMESSAGE")
	for _, a := range alerts {
		state := "open"
		message := a.Message
		if !a.Cleared.IsZero() {
			state = "cleared " + ago(a.Cleared, now)
			message = message + " (" + a.Reason + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", a.Rule, cmp.Or(a.Node, "-"), ago(a.Raised, now), state, terminal.Escape(message))
	}
	return table.Flush()
}
