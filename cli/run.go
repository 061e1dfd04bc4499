package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/cli/internal/jobwatch"
	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

type runFlags struct {
	operator       operatorFlags
	target         targetFlags
	options        events.RunRequest
	expires, wait  time.Duration
	follow, cancel string
	detach, asJSON bool
}

func newRunCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [NODE|PATTERN...]",
		Short: "Make nodes run now, and follow the runs",
		Long: `Ask for a run on each node of a target, show the runs as they happen, and sum them up.
A node must fit one of the names or patterns, if there are any, and every --fact,
--class and --environment. The request is stored, and goes on if this command ends.
With --changed, nodes whose catalog is still the one that they last applied are left out.

The exit status is 0 if every node ran and none failed, 4 if any failed, 3 if none
failed but some have not run, and 1 if the request could not be made.`,
		Example: `  bunraku run web01.example.com
  bunraku run 'web*' --noop
  bunraku run --changed --canary 1
  bunraku run --class nginx --canary 1 --batch 20 --max-failures 3`,
		RunE: func(cmd *cobra.Command, nodes []string) error {
			request, err := f.request(cmd, nodes)
			if err != nil {
				return err
			}
			out := newEventOutput(cmd, f.asJSON, zerolog.WarnLevel)
			job, err := f.run(cmd.Context(), request, out)
			if err = errors.Join(err, out.close()); err != nil || f.detach {
				return err
			}
			if !f.asJSON {
				jobwatch.Summarise(terminal.Detect(out.stdout), job)
			}
			if status := jobwatch.ExitStatus(job); status != 0 {
				return exitStatus(status)
			}
			return nil
		},
	}
	flags := cmd.Flags()
	f.operator.register(flags)
	f.target.register(flags)
	flags.BoolVar(&f.options.Changed, "changed", false, "run only the nodes whose catalog now differs; with no other target, look at all")
	flags.BoolVar(&f.options.Noop, "noop", false, "change nothing, even resources that say noop => false")
	flags.StringSliceVar(&f.options.Tags, "tags", nil, "apply only resources with one of these `tags`")
	flags.IntVar(&f.options.Canary, "canary", 0, "run `N` nodes first, and the rest only if they all succeed")
	flags.IntVar(&f.options.Batch, "batch", 0, "run `N` nodes at a time, each batch after the last has ended")
	flags.IntVar(&f.options.Concurrency, "concurrency", 0, "have at most `N` nodes running at once")
	flags.IntVar(&f.options.MaxFailures, "max-failures", 0, "start no more nodes once `N` have failed")
	durationFlag(flags, &f.expires, "expires", time.Hour, "how long a node has to begin")
	durationFlag(flags, &f.wait, "wait", 30*time.Second, "stop following when no node has been running for this long; 0 follows until the job ends")
	flags.BoolVar(&f.detach, "detach", false, "print the job's ID, and do not follow it")
	flags.StringVar(&f.follow, "follow", "", "follow the `job` with this ID, or its first 8 characters, in place of a new one")
	flags.StringVar(&f.cancel, "cancel", "", "start no more nodes of the `job` with this ID, and follow those that are running")
	flags.BoolVar(&f.asJSON, "json", false, "print every event as a CloudEvent on one line, and the job's state at the end")
	cmd.MarkFlagsMutuallyExclusive("follow", "cancel")
	return cmd
}

func (f *runFlags) request(cmd *cobra.Command, nodes []string) (events.RunRequest, error) {
	flags := cmd.Flags()
	if flags.Changed("follow") || flags.Changed("cancel") {
		requestFlags := []string{
			"fact", "class", "environment", "changed", "noop", "tags", "canary", "batch", "concurrency", "max-failures", "expires",
		}
		hasID := f.follow != "" || f.cancel != ""
		for _, name := range requestFlags {
			if flags.Changed(name) || len(nodes) > 0 || !hasID {
				return events.RunRequest{}, errors.New("--follow and --cancel take a job's ID, and no target or other part of a request")
			}
		}
		return events.RunRequest{}, nil
	}
	target, err := f.target.request(nodes)
	hasTarget := len(nodes) > 0 || len(target.Facts) > 0 || len(target.Classes) > 0 || target.Environment != ""
	switch {
	case err != nil:
		return target, err
	case !hasTarget && !f.options.Changed:
		return target, errors.New("there is no target: name nodes, or give --fact, --class, --environment or --changed; '*' is every node")
	case flags.Changed("tags") && len(f.options.Tags) == 0:
		return target, errors.New("--tags is empty")
	case f.expires < time.Second:
		return target, errors.New("--expires must be at least 1s")
	}
	for _, limit := range []string{"batch", "concurrency", "max-failures"} {
		if flags.Changed(limit) && flags.Lookup(limit).Value.String() == "0" {
			return target, fmt.Errorf("--%s is 0: give 1 or more, or leave it out for no limit", limit)
		}
	}
	request := f.options
	request.Nodes = target.Nodes
	request.Facts = target.Facts
	request.Classes = target.Classes
	request.Environment = target.Environment
	if flags.Changed("expires") {
		request.ExpiresIn = int(f.expires.Seconds())
	}
	return request, nil
}

func (f *runFlags) run(ctx context.Context, request events.RunRequest, out *eventOutput) (events.Job, error) {
	conn, name, err := f.operator.connect(out.log)
	if err != nil {
		return events.Job{}, err
	}
	defer conn.Close()
	// The subscription comes before the request, so that no event is missed.
	client, sub, err := out.subscribe(ctx, conn, events.Filter{})
	if err != nil {
		return events.Job{}, err
	}
	id, err := f.start(ctx, client, request, out)
	if err != nil {
		return events.Job{}, err
	}
	if !request.Noop && f.cancel == "" {
		mentionPause(ctx, out.stderr, rpc.OperatorCaller(conn, name))
	}
	if f.detach {
		_, err := fmt.Fprintln(out.stdout, id)
		return events.Job{}, err
	}
	watch := jobwatch.Watch{Client: client, Events: sub, Show: out.show, Say: out.say, IdleTimeout: f.wait, Busy: jobIsActive(conn, name)}
	job, err := watch.Follow(ctx, id)
	if err != nil || !f.asJSON {
		return job, err
	}
	last, err := events.New(events.TypeJobShown, client.Source, job)
	last.JobID = id
	return job, errors.Join(err, out.show(last))
}

// start returns the ID of the job to follow.
func (f *runFlags) start(ctx context.Context, client *events.Client, request events.RunRequest, out *eventOutput) (string, error) {
	if f.cancel != "" {
		job, err := client.CancelJob(ctx, f.cancel)
		return job.JobID, err
	}
	if f.follow != "" {
		// The flag may hold only the start of the ID, and the job's events carry all of it.
		job, err := client.Job(ctx, f.follow)
		return job.JobID, err
	}
	accepted, err := client.RequestRun(ctx, request)
	for _, unknown := range accepted.Unknown {
		fmt.Fprintln(out.stderr, describeUnknown(unknown))
	}
	if out.view != nil {
		out.view.MakeRoom(accepted.Nodes)
	}
	return accepted.JobID, err
}

func describeUnknown(node events.UnknownNode) string {
	text := "No node is named " + node.Name + ", so the job waits for one to enrol."
	if node.Nearest != "" {
		text += " The nearest is " + node.Nearest + "."
	}
	return terminal.Escape(text)
}

// jobIsActive returns a function that reports whether a job is still worth waiting for: one of its runs has an agent that is
// online, or one of its nodes is busy with another run.
func jobIsActive(conn *nats.Conn, operator string) func(context.Context, events.Job) bool {
	return func(ctx context.Context, job events.Job) bool {
		begun := job.Nodes[events.NodeRunning]
		target := events.RunRequest{Nodes: slices.Concat(begun, job.Nodes[events.NodeWaiting])}
		found, err := api.ListNodes.Call(ctx, rpc.OperatorCaller(conn, operator), target)
		if err != nil {
			return len(begun) > 0
		}
		listed := make(map[string]api.NodeSummary, len(found))
		for _, node := range found {
			listed[node.Name] = node
			if node.Running {
				return true
			}
		}
		// A new node may begin before its first heartbeat is stored.
		return slices.ContainsFunc(begun, func(name string) bool { return listed[name].Online || listed[name].LastSeen.IsZero() })
	}
}
