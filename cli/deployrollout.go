package cli

// This file has the part of `bunraku deploy` that works with the server. Package rolloutfile describes the protocol.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/cli/internal/deploy"
	"github.com/bunraku-project/bunraku/cli/internal/jobwatch"
	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/rolloutfile"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

// rolloutFlags say how deployed code reaches the nodes.
type rolloutFlags struct {
	operator      operatorFlags
	request       events.RunRequest
	expires, wait time.Duration
	detach        bool
}

func (f *rolloutFlags) register(flags *pflag.FlagSet) {
	f.operator.register(flags)
	flags.IntVar(&f.request.Canary, "canary", 0, "roll the code out to `N` nodes first, and to the rest only if they all succeed")
	flags.IntVar(&f.request.Batch, "batch", 0, "roll the code out to `N` nodes at a time, each batch after the last has ended")
	flags.IntVar(&f.request.MaxFailures, "max-failures", 0, "roll the code out, and start no more nodes once `N` have failed")
	flags.IntVar(&f.request.Concurrency, "concurrency", 0, "in a rollout, have at most `N` nodes running at once")
	flags.BoolVar(&f.request.Changed, "changed", false, "in a rollout, run only the nodes whose catalog now differs")
	durationFlag(flags, &f.expires, "expires", time.Hour, "in a rollout, how long a node has to begin")
	durationFlag(flags, &f.wait, "wait", 30*time.Second, "stop following a rollout when no node has been running for this long; 0 follows it to its end")
	flags.BoolVar(&f.detach, "detach", false, "print the ID of the rollout's job, and do not follow it")
}

func (f *rolloutFlags) isWanted() bool {
	return f.request.Canary > 0 || f.request.Batch > 0 || f.request.MaxFailures > 0
}

func (f *rolloutFlags) check(cmd *cobra.Command) error {
	flags := cmd.Flags()
	for _, name := range []string{"canary", "batch", "max-failures", "concurrency"} {
		// A limit of 0 would mean no limit, and so give the code to every node at once.
		if limit, _ := flags.GetInt(name); flags.Changed(name) && limit < 1 {
			return fmt.Errorf("--%s must be at least 1", name)
		}
	}
	for _, name := range []string{"concurrency", "changed", "expires", "wait", "detach"} {
		if flags.Changed(name) && !f.isWanted() {
			return fmt.Errorf("--%s is for a rollout, which needs --canary, --batch or --max-failures", name)
		}
	}
	if f.expires < time.Second {
		return errors.New("--expires must be at least 1s")
	}
	return nil
}

// activate deploys a generation. If a rollout is wanted, it starts that and returns its job.
func (f *rolloutFlags) activate(cmd *cobra.Command, environment string, generations deploy.Generations, next deploy.Record, replaced int) (jobID string, err error) {
	ctx := cmd.Context()
	dir := generations.Dir(next.Number)
	if !f.isWanted() {
		// A generation that is being restored by a rollback may still hold the request file of its old rollout.
		if err := errors.Join(rolloutfile.Remove(dir), ctx.Err()); err != nil {
			return "", err
		}
		return "", generations.Activate(next.Number, replaced)
	}
	conn, name, err := f.operator.connect(newLog(cmd.ErrOrStderr(), zerolog.WarnLevel))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	caller := rpc.OperatorCaller(conn, name)
	ref := api.RolloutRef{ID: uuid.NewString(), Environment: environment, Generation: next.Number}
	if err := f.prepare(ctx, caller, name, ref, dir); err != nil {
		return "", err
	}
	if err := generations.Activate(next.Number, replaced); err != nil {
		return "", err
	}

	jobID, err = api.StartRollout.Call(ctx, caller, ref)
	if rpc.IsRefusal(err) {
		// The compilers have given the code to no node, so going back undoes the deploy.
		return "", errors.Join(err, generations.Activate(replaced, next.Number))
	}
	if err != nil {
		return "", fmt.Errorf("the code is deployed, and its rollout starts when a node next asks for it, if it has not yet: %w", err)
	}
	if !next.IsAdopted() {
		next.JobID = jobID
		err = generations.Save(next)
	}
	if err == nil {
		err = rolloutfile.Remove(dir)
	}
	if err != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning: the rollout has started, but that could not be noted:", err)
	}
	return jobID, nil
}

// prepare writes the request for a rollout into a generation, and makes sure that the server will find it there.
func (f *rolloutFlags) prepare(ctx context.Context, caller rpc.Caller, operator string, ref api.RolloutRef, dir string) error {
	request := f.request
	request.Environment = ref.Environment
	request.ExpiresIn = int(f.expires.Seconds())
	nodes, err := api.ListNodes.Call(ctx, caller, events.RunRequest{Environment: ref.Environment})
	if err != nil {
		return err
	}
	if len(nodes) == 0 {
		return fmt.Errorf("no node is in the environment '%s', so there is nothing to roll out to", ref.Environment)
	}
	rollout := rolloutfile.Rollout{ID: ref.ID, RequestedBy: operator, Written: time.Now().UTC(), Request: request}
	if err := rolloutfile.Write(dir, rollout); err != nil {
		return err
	}
	_, err = api.CheckRollout.Call(ctx, caller, ref)
	return err
}

// fallback returns the generation that a rollback from the next one will go to. That is the one being replaced, unless its
// rollout still holds nodes back: a rollback would then give them the very code that they were kept from.
func (f *rolloutFlags) fallback(cmd *cobra.Command, generations deploy.Generations, replaced int) int {
	record, err := generations.Get(replaced)
	if err != nil {
		// The environment is new, or is a folder that has yet to be given this number.
		return replaced
	}
	if unconfirmed, err := rolloutfile.Read(generations.Dir(replaced)); unconfirmed != nil || err != nil {
		return record.Fallback
	}
	// A deploy with no rollout leaves the hold of an earlier one in place, so the jobs of the skipped generations count too.
	var jobIDs []string
	for number := record.Fallback + 1; number <= replaced; number++ {
		if later, err := generations.Get(number); err == nil && later.JobID != "" {
			jobIDs = append(jobIDs, later.JobID)
		}
	}
	if len(jobIDs) == 0 {
		return replaced
	}
	holds, err := callOnce(cmd, &f.operator, api.ListHolds, rpc.Empty{})
	if err != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: --rollback will pass over generation %d, since its rollout may have stopped: %v\n", replaced, err)
		return record.Fallback
	}
	isOfTheseJobs := func(hold events.Hold) bool { return slices.Contains(jobIDs, hold.JobID) }
	if slices.ContainsFunc(holds, isOfTheseJobs) {
		return record.Fallback
	}
	return replaced
}

// follow shows a rollout as `bunraku run --follow` does.
func (f *rolloutFlags) follow(cmd *cobra.Command, jobID string) error {
	if f.detach {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), jobID)
		return err
	}
	following := runFlags{operator: f.operator, follow: jobID, wait: f.wait}
	const asJSON = false
	out := newEventOutput(cmd, asJSON, zerolog.WarnLevel)
	job, err := following.run(cmd.Context(), events.RunRequest{}, out)
	if err = errors.Join(err, out.close()); err != nil {
		return fmt.Errorf("the code is deployed, but the job %s cannot be followed: %w", jobID, err)
	}
	jobwatch.Summarise(terminal.Detect(out.stdout), job)
	if status := jobwatch.ExitStatus(job); status != 0 {
		return exitStatus(status)
	}
	return nil
}
