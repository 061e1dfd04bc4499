package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

func newWatchCommand() *cobra.Command {
	var url string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "watch [NODE...]",
		Short: "Follow runs as they happen",
		Long: `Follow the runs of all nodes, or of those named, until interrupted.

On a terminal each node has a progress bar, with changes and failures above it.
Anywhere else they are plain lines.`,
		RunE: func(cmd *cobra.Command, nodes []string) error {
			if url = cmp.Or(url, os.Getenv("NATS_URL")); url == "" {
				return errors.New("there is no bus to watch: set NATS_URL to the address that `bunraku dev` prints, or give --nats")
			}
			out := newEventOutput(cmd, asJSON, zerolog.WarnLevel)
			return errors.Join(watch(cmd.Context(), url, events.Filter{Nodes: nodes}, out), out.close())
		},
	}
	cmd.Flags().StringVar(&url, "nats", "", "the bus's `URL`; other users can read a flag, so prefer $NATS_URL")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print every event as a CloudEvent on one line")
	return cmd
}

func watch(ctx context.Context, url string, filter events.Filter, out *eventOutput) error {
	conn, err := bus.Connect(url, "watch", out.log)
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

// eventOutput is where a command shows events, and its log.
type eventOutput struct {
	stdout io.Writer
	// stderr keeps clear of the progress bars.
	stderr io.Writer
	// view is nil if events are printed as JSON.
	view *terminal.View
	log  zerolog.Logger
}

func newEventOutput(cmd *cobra.Command, asJSON bool, level zerolog.Level) *eventOutput {
	out := &eventOutput{stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr()}
	screen, logScreen := terminal.Detect(out.stdout), terminal.Detect(out.stderr)
	if !asJSON {
		out.view = terminal.NewView(screen)
		if screen.Size != nil && logScreen.Size != nil {
			out.stderr = out.view
		}
	}
	console := zerolog.ConsoleWriter{Out: zerolog.SyncWriter(out.stderr), NoColor: !logScreen.Colour, TimeFormat: time.TimeOnly}
	// An error may quote a node, and zerolog's console prints errors as they are.
	console.FormatErrFieldValue = func(text any) string { return terminal.Escape(fmt.Sprint(text)) }
	out.log = zerolog.New(console).Level(level).With().Timestamp().Logger()
	return out
}

func (o *eventOutput) subscribe(ctx context.Context, conn *nats.Conn, filter events.Filter) (*events.Client, *events.Subscription, error) {
	client := events.NewClient(conn)
	client.OnError = func(err error) { o.log.Warn().Err(err).Msg("watching the bus") }
	sub, err := client.Subscribe(ctx, filter)
	return client, sub, err
}

// follow shows events until ctx or the subscription ends.
func (o *eventOutput) follow(ctx context.Context, sub *events.Subscription) error {
	for {
		e, err := sub.Next(ctx)
		if errors.Is(err, io.EOF) || errors.Is(err, context.Canceled) {
			return nil
		}
		if err == nil {
			err = o.show(e)
		}
		if err != nil {
			return err
		}
	}
}

func (o *eventOutput) show(e events.Event) error {
	if o.view != nil {
		return o.view.Show(e)
	}
	return writeEventLine(o.stdout, e)
}

func (o *eventOutput) close() error {
	if o.view == nil {
		return nil
	}
	return o.view.Close()
}

func writeEventLine(w io.Writer, e events.Event) error {
	line, err := e.MarshalJSON()
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}
