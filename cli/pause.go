package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

func newPauseCommand() *cobra.Command {
	var operator operatorFlags
	cmd := &cobra.Command{
		Use:   "pause [REASON]",
		Short: "Start no runs in the fleet until resume",
		Long: `Keep every agent from starting a run, scheduled or requested, until "bunraku resume".
Runs that have begun go on. Noop requests, and "agent --test" on a node, still run.`,
		RunE: func(cmd *cobra.Command, reason []string) error {
			state, err := callOnce(cmd, &operator, api.PauseFleet, api.PauseRequest{Reason: strings.Join(reason, " ")})
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), "The fleet is", describePause(state))
			}
			return err
		},
	}
	operator.register(cmd.Flags())
	return cmd
}

func newResumeCommand() *cobra.Command {
	var operator operatorFlags
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "Let the fleet run again after a pause",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ended, err := callOnce(cmd, &operator, api.ResumeFleet, rpc.Empty{})
			if err == nil && ended.Paused {
				fmt.Fprintln(cmd.OutOrStdout(), "Resumed. The fleet was", describePause(ended))
			} else if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), "The fleet is not paused.")
			}
			return err
		},
	}
	operator.register(cmd.Flags())
	return cmd
}

func describePause(state api.PauseState) string {
	return fmt.Sprintf("paused since %s, by %s: %s", state.Since.Local().Format(time.DateTime), state.By, terminal.Escape(state.Reason))
}

// mentionPause prints a notice if the fleet is paused, since that explains why nodes do not run.
func mentionPause(ctx context.Context, out io.Writer, caller rpc.Caller) {
	if state, err := api.ShowPause.Call(ctx, caller, rpc.Empty{}); err == nil && state.Paused {
		fmt.Fprintf(out, "The fleet is %s\nOnly noop runs start until `bunraku resume`.\n", describePause(state))
	}
}
