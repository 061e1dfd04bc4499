package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

func newNodesCommand() *cobra.Command {
	var operator operatorFlags
	var target targetFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "nodes [NODE|PATTERN...]",
		Short: "List the nodes, with their agents' state and their last run",
		Long:  "List all nodes, or those that `bunraku run` would select with the same target.",
		Args:  cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, names []string) error {
			request, err := target.request(names)
			if err != nil {
				return err
			}
			conn, name, err := operator.connect(newLog(cmd.ErrOrStderr(), zerolog.WarnLevel))
			if err != nil {
				return err
			}
			defer conn.Close()
			nodes, err := api.ListNodes.Call(cmd.Context(), rpc.OperatorCaller(conn, name), request)
			if err != nil {
				return err
			}
			mentionPause(cmd.Context(), cmd.ErrOrStderr(), rpc.OperatorCaller(conn, name))
			if asJSON {
				return printIndented(cmd.OutOrStdout(), nodes)
			}
			return printNodes(cmd.OutOrStdout(), nodes, time.Now())
		},
	}
	operator.register(cmd.PersistentFlags())
	target.register(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.AddCommand(newPurgeCommand(&operator))
	return cmd
}

func printNodes(out io.Writer, nodes []api.NodeSummary, now time.Time) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODE\tENVIRONMENT\tSEEN\tLAST RUN\tAGENT")
	for _, node := range nodes {
		state := "offline"
		switch {
		case node.Running:
			state = "running"
		case node.Online:
			state = "online"
		case strings.HasPrefix(node.Version, api.PuppetAgent):
			state = node.Version
		}
		if node.Online && node.Noop {
			state += ", set to noop"
		}
		if node.Disabled != "" {
			state += ", disabled: " + node.Disabled
		}
		if node.Held != nil {
			state += ", held by the job " + node.Held.JobID
		}
		if node.Unreadable != "" {
			state += ", unreadable: run it to mend that"
		}
		if node.Duplicate != "" {
			state += ", duplicate: " + node.Duplicate
		}
		last := "-"
		if run := node.LastRun; run.Status != "" {
			last = string(run.Status) + " " + ago(run.Finished, now)
			if run.Cached {
				last += ", on its cached catalog"
			}
			if run.Partial {
				last += ", limited by tags"
			}
		} else if run := node.LastNoopRun; run.Status != "" {
			last = "noop " + ago(run.Finished, now)
		}
		if node.HasFailedNoop() {
			last += ", and the last noop run failed"
		}
		environment := terminal.Escape(cmp.Or(node.Environment, "-"))
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n",
			node.Name, environment, ago(node.LastSeen, now), terminal.Escape(last), terminal.Escape(state))
	}
	return table.Flush()
}

func ago(then, now time.Time) string {
	const day = 24 * time.Hour
	switch age := max(now.Sub(then), 0); {
	case then.IsZero():
		return "-"
	case age < 2*time.Minute:
		return fmt.Sprintf("%ds ago", age/time.Second)
	case age < 2*time.Hour:
		return fmt.Sprintf("%dm ago", age/time.Minute)
	case age < 2*day:
		return fmt.Sprintf("%dh ago", age/time.Hour)
	default:
		return fmt.Sprintf("%dd ago", age/day)
	}
}

func newPurgeCommand(operator *operatorFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "purge NODE...",
		Short: "Revoke nodes, and drop their facts, catalogs and exports",
		Long: `Revoke each node's certificate, disconnect it, and drop all its data except its
reports and backups. Its name is then free for another machine. It is safe to repeat.`,
		RunE: func(cmd *cobra.Command, nodes []string) error {
			if len(nodes) == 0 {
				return errors.New("name the nodes to purge")
			}
			for _, node := range nodes {
				if err := events.CheckNode(node); err != nil {
					return err
				}
			}
			conn, name, err := operator.connect(newLog(cmd.ErrOrStderr(), zerolog.WarnLevel))
			if err != nil {
				return err
			}
			defer conn.Close()
			for _, node := range nodes {
				if err := purge(cmd.Context(), rpc.OperatorCaller(conn, name), node); err != nil {
					return fmt.Errorf("%s is not wholly purged: %w", node, err)
				}
				fmt.Fprintln(cmd.OutOrStdout(), "Purged", node)
			}
			return nil
		},
	}
}

// purge revokes a node and drops its data. It revokes first, so that the node cannot store its data again.
func purge(ctx context.Context, caller rpc.Caller, node string) error {
	for _, step := range []rpc.Method[api.NodeName, rpc.Empty]{api.PurgeCertificate, api.ForgetNode, api.ForgetPresence} {
		if _, err := step.Call(ctx, caller, api.NodeName{Node: node}); err != nil {
			return err
		}
	}
	return nil
}
