package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

// eventOutput is where a command shows events, and its log.
type eventOutput struct {
	stdout io.Writer
	// stderr writes above the progress bars, if there are any.
	stderr io.Writer
	// view is nil if events are printed as JSON.
	view *terminal.View
	log  zerolog.Logger
}

func newEventOutput(cmd *cobra.Command, asJSON bool, level zerolog.Level) *eventOutput {
	out := &eventOutput{stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr()}
	screen := terminal.Detect(out.stdout)
	logScreen := terminal.Detect(out.stderr)
	if !asJSON {
		out.view = terminal.NewView(screen)
		// Only a terminal has a size. If both streams are terminals, the log must not overwrite the progress bars.
		if screen.Size != nil && logScreen.Size != nil {
			out.stderr = out.view
		}
	}
	out.log = newLogOn(terminal.Screen{Out: out.stderr, Colour: logScreen.Colour}, level)
	return out
}

func newLog(out io.Writer, level zerolog.Level) zerolog.Logger {
	return newLogOn(terminal.Detect(out), level)
}

func newLogOn(screen terminal.Screen, level zerolog.Level) zerolog.Logger {
	console := zerolog.ConsoleWriter{Out: zerolog.SyncWriter(screen.Out), NoColor: !screen.Colour, TimeFormat: time.TimeOnly}
	// An error may quote a node, and zerolog's console prints errors as they are.
	console.FormatErrFieldValue = func(text any) string { return terminal.Escape(fmt.Sprint(text)) }
	return zerolog.New(console).Level(level).With().Timestamp().Logger()
}

func (o *eventOutput) client(conn *nats.Conn) *events.Client {
	client := events.NewClient(conn)
	client.OnError = func(err error) { o.log.Warn().Err(err).Msg("trouble on the bus") }
	return client
}

func (o *eventOutput) subscribe(ctx context.Context, conn *nats.Conn, filter events.Filter) (*events.Client, *events.Subscription, error) {
	client := o.client(conn)
	sub, err := client.Subscribe(ctx, filter)
	return client, sub, err
}

// showGap says that events were lost. With --json that goes to the log, so that standard output has only events.
func (o *eventOutput) showGap(gap events.Gap) {
	if o.view != nil {
		o.view.ShowGap(gap)
	} else {
		o.log.Warn().Str("node", gap.Node).Str("run", gap.RunID).Msgf("a gap: events %d to %d were lost", gap.First, gap.Last)
	}
}

// say prints a line of text. With --json it goes to standard error, so that standard output has only events.
func (o *eventOutput) say(text string) {
	if o.view != nil {
		fmt.Fprintln(o.view, text)
	} else {
		fmt.Fprintln(o.stderr, text)
	}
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
		escaped := terminal.EscapeJSON(line)
		_, err = w.Write(append(escaped, '\n'))
	}
	return err
}
