package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/events"
)

func newWatchCommand() *cobra.Command {
	var operator operatorFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "watch [NODE...]",
		Short: "Follow runs as they happen",
		Long: `Follow the runs of all nodes, or of those named, until interrupted.

On a terminal each node has a progress bar, with changes and failures above it.
Anywhere else they are plain lines.`,
		RunE: func(cmd *cobra.Command, nodes []string) error {
			out := newEventOutput(cmd, asJSON, zerolog.WarnLevel)
			return errors.Join(watch(cmd.Context(), &operator, events.Filter{Nodes: nodes}, out), out.close())
		},
	}
	operator.register(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print every event as a CloudEvent on one line")
	return cmd
}

func watch(ctx context.Context, operator *operatorFlags, filter events.Filter, out *eventOutput) error {
	conn, _, err := operator.connect(out.log)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, sub, err := out.subscribe(ctx, conn, filter)
	if err != nil {
		return err
	}
	fmt.Fprintf(out.stderr, "Watching the bus at %s\n", conn.ConnectedAddr())
	if err := out.follow(ctx, sub); err != nil {
		return err
	}
	return sub.Close()
}
