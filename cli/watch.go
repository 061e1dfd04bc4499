package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

type watchFlags struct {
	operator         operatorFlags
	filter           events.Filter
	names, outcomes  []string
	since            time.Duration
	asJSON, showsAll bool
}

func newWatchCommand() *cobra.Command {
	var f watchFlags
	cmd := &cobra.Command{
		Use:   "watch [NODE...]",
		Short: "Follow runs as they happen, or replay one",
		Long: `Follow the runs of all nodes, or of those named, until interrupted. Runs that are
under way are shown from their start. With --run, show that one run, to its end.

On a terminal each node has a progress bar, with changes and failures above it.
Anywhere else they are plain lines. Events that were lost are shown as a gap.`,
		Example: `  bunraku watch web01.example.com
  bunraku watch --type package --outcome failed,changed
  bunraku watch --run 7e0a3c52-0f0b-4f0e-8a55-2f6f5f1f7c11`,
		RunE: func(cmd *cobra.Command, nodes []string) error {
			if err := f.complete(nodes); err != nil {
				return err
			}
			out := newEventOutput(cmd, f.asJSON, zerolog.WarnLevel)
			if out.view != nil && (f.showsAll || slices.Contains(f.filter.Outcomes, events.OutcomeUnchanged)) {
				out.view.ShowUnchanged()
			}
			return errors.Join(f.watch(cmd.Context(), out), out.close())
		},
	}
	flags := cmd.Flags()
	f.operator.register(flags)
	flags.StringVar(&f.filter.RunID, "run", "", "only the run with this `ID`, which may have finished")
	flags.StringVar(&f.filter.JobID, "job", "", "only the runs of the job with this `ID`, or its first 8 characters")
	flags.StringSliceVar(&f.filter.ResourceTypes, "type", nil, "only resources of these `types`, such as file")
	flags.StringSliceVar(&f.names, "event", nil, "only events of these `types`, such as run.finished")
	flags.StringSliceVar(&f.outcomes, "outcome", nil, "only resources and runs with these `outcomes`: unchanged, changed, refreshed, failed, skipped")
	flags.Var((*lifetime)(&f.since), "since", "show the recorded events of this past span of time, such as 2h or 7d, and exit")
	flags.BoolVar(&f.showsAll, "unchanged", false, "give unchanged resources a line too")
	flags.BoolVar(&f.asJSON, "json", false, "print every event as a CloudEvent on one line")
	cmd.MarkFlagsMutuallyExclusive("run", "since")
	return cmd
}

func (f *watchFlags) complete(nodes []string) error {
	f.filter.Nodes = nodes
	if f.filter.RunID != "" && uuid.Validate(f.filter.RunID) != nil {
		return fmt.Errorf("%q is not the whole ID of a run", f.filter.RunID)
	}
	for _, name := range f.names {
		// The name may be given with or without the prefix and the version of the event's type.
		short := strings.TrimPrefix(name, "bunraku.")
		short = strings.TrimSuffix(short, ".v1")
		t := events.Type("bunraku." + short + ".v1")
		sample := events.Event{Type: t}
		if _, err := sample.Payload(); errors.Is(err, events.ErrUnknownType) {
			return fmt.Errorf("--event: there is no event %q; they have names such as run.finished", name)
		}
		f.filter.Types = append(f.filter.Types, t)
	}
	for _, outcome := range f.outcomes {
		f.filter.Outcomes = append(f.filter.Outcomes, events.Outcome(outcome))
	}
	return nil
}

func (f *watchFlags) watch(ctx context.Context, out *eventOutput) error {
	conn, name, err := f.operator.connect(out.log)
	if err != nil {
		return err
	}
	defer conn.Close()
	caller := rpc.OperatorCaller(conn, name)
	if err := f.completeJobID(ctx, caller); err != nil {
		return err
	}
	client := out.client(conn)
	if f.since > 0 {
		return client.Read(ctx, f.filter, time.Now().Add(-f.since), out.show)
	}
	if f.filter.RunID != "" {
		return f.watchRun(ctx, client, caller, out)
	}
	sub, err := client.Join(ctx, f.filter)
	if err != nil {
		return err
	}
	sub.OnGap = out.showGap
	fmt.Fprintf(out.stderr, "Watching the bus at %s\n", conn.ConnectedAddr())
	if err := out.follow(ctx, sub); err != nil {
		return err
	}
	return sub.Close()
}

// completeJobID has the dispatcher complete a --job that is only the start of an ID, since events carry all of it.
func (f *watchFlags) completeJobID(ctx context.Context, caller rpc.Caller) error {
	if f.filter.JobID == "" || uuid.Validate(f.filter.JobID) == nil {
		return nil
	}
	found, err := api.FindJob.Call(ctx, caller, events.JobRef{JobID: f.filter.JobID})
	f.filter.JobID = found.JobID
	return err
}

// watchRun shows the stored events of a run, and then follows it if it has not ended.
func (f *watchFlags) watchRun(ctx context.Context, client *events.Client, caller rpc.Caller, out *eventOutput) error {
	node, err := f.nodeOfRun(ctx, client, caller)
	if err != nil {
		return err
	}
	// The subscription comes before the stored events are read, so that no event falls between the two.
	sub, err := client.Subscribe(ctx, events.Filter{Nodes: []string{node}, RunID: f.filter.RunID})
	if err != nil {
		return err
	}
	past, err := client.RunEvents(ctx, node, f.filter.RunID)
	if err != nil {
		return err
	}
	if len(past) == 0 {
		return fmt.Errorf("nothing is kept of a run %s of %s", f.filter.RunID, node)
	}
	// Once a run's live progress has expired, only its recorded events are left. One notice then replaces a gap line for each
	// missing event.
	onlyRecorded := !slices.ContainsFunc(past, func(e events.Event) bool { return !e.Type.Recorded() })
	if last := past[len(past)-1]; onlyRecorded && last.Sequence > uint64(len(past)) {
		fmt.Fprintln(out.stderr, "Only the record of this run is kept, which leaves out unchanged resources and output.")
	}
	// This is the sequence number of the last event that was shown.
	var shown uint64
	for {
		var e events.Event
		if len(past) > 0 {
			e = past[0]
			past = past[1:]
		} else if e, err = sub.Next(ctx); err != nil {
			return sub.Close() // The user has interrupted the command.
		} else {
			onlyRecorded = false
			wasShown := e.Sequence > 0 && e.Sequence <= shown
			if !e.Type.FromAgent() || wasShown {
				continue
			}
		}
		if e.Sequence > shown+1 && !onlyRecorded {
			out.showGap(events.Gap{Node: node, RunID: e.RunID, First: shown + 1, Last: e.Sequence - 1})
		}
		shown = e.Sequence
		if f.filter.Match(e) {
			if err := out.show(e); err != nil {
				return err
			}
		}
		if e.Type == events.TypeRunFinished {
			return sub.Close()
		}
	}
}

func (f *watchFlags) nodeOfRun(ctx context.Context, client *events.Client, caller rpc.Caller) (node string, err error) {
	if len(f.filter.Nodes) == 1 {
		return f.filter.Nodes[0], nil
	}
	reported, err := api.ListRuns.Call(ctx, caller, api.HistoryQuery{RunID: f.filter.RunID, Nodes: f.filter.Nodes, Limit: 1})
	if err == nil && len(reported) > 0 {
		return reported[0].Node, nil
	}
	// A run with no report yet is a recent one.
	starts := events.Filter{Nodes: f.filter.Nodes, RunID: f.filter.RunID, Types: []events.Type{events.TypeRunStarted}}
	readErr := client.Read(ctx, starts, time.Now().Add(-24*time.Hour), func(e events.Event) error {
		node = e.Node
		return nil
	})
	if node != "" {
		return node, nil
	}
	return "", cmp.Or(err, readErr, fmt.Errorf("the record has no run %s", f.filter.RunID))
}
