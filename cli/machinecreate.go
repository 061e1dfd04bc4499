package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/cli/internal/cloud"
	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/bootstrap"
	"github.com/bunraku-project/bunraku/internal/fleet/outcomes"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

const profilesUsage = "the `file` of settings that has the profile"

// machineCreateFlags are the flags of `bunraku machine create`.
type machineCreateFlags struct {
	operator operatorFlags
	wanted   events.Machine
	config   string
	timeout  time.Duration
	asJSON   bool
}

func newMachineCreateCommand() *cobra.Command {
	var f machineCreateFlags
	cmd := &cobra.Command{
		Use:   "create NAME --role ROLE --profile PROFILE",
		Short: "Create a machine in EC2 or libvirt, and follow it to the end of its first run",
		Long: `Create a machine as a section [profile NAME] of the settings describes it, and enrol it
by cloud-init. The command returns when the node's first run has ended, and exits with 1
if that has failed. If it is interrupted, repeat it: that never makes a second machine.`,
		Example: "  bunraku machine create web03.example.com --role web --profile small",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.wanted.Name = args[0]
			if err := events.CheckNode(f.wanted.Name); err != nil {
				return err
			}
			if f.wanted.Role == "" || f.wanted.Profile == "" {
				return errors.New("give the node's --role, and the --profile that describes the machine")
			}
			profile, err := cloud.ReadProfile(f.config, f.wanted.Profile)
			if err != nil {
				return err
			}
			out := newEventOutput(cmd, f.asJSON, zerolog.WarnLevel)
			err = f.create(cmd.Context(), profile, out)
			if err != nil && cmd.Context().Err() != nil {
				err = fmt.Errorf("interrupted; repeat the command to go on, or use `bunraku machine destroy %s`", f.wanted.Name)
			}
			return errors.Join(err, out.close())
		},
	}
	flags := cmd.Flags()
	f.operator.register(flags)
	flags.StringVar(&f.wanted.Role, "role", "", "the node's `ROLE`, which is $trusted['extensions']['pp_role']")
	flags.StringVar(&f.wanted.Profile, "profile", "", "the `name` of the profile that has the image, size and network")
	flags.StringVar(&f.wanted.Environment, "environment", "", "the `NAME` of the node's environment")
	flags.StringVar(&f.config, "config", defaultConfigFile, profilesUsage)
	durationFlag(flags, &f.timeout, "timeout", 30*time.Minute, "how long to wait for the first run to end; 0 returns once the instance exists")
	flags.BoolVar(&f.asJSON, "json", false, "print every event as a CloudEvent on one line")
	return cmd
}

func (f *machineCreateFlags) create(ctx context.Context, profile cloud.Profile, out *eventOutput) error {
	conn, operator, err := f.operator.connect(out.log)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := checkIsAdmin(conn, operator); err != nil {
		return err
	}
	caller := rpc.OperatorCaller(conn, operator)
	f.wanted.Provider = profile.Provider
	if f.wanted.Place, err = profile.Driver.Place(ctx); err != nil {
		return err
	}
	client := out.client(conn)
	sub, err := client.Join(ctx, events.Filter{Nodes: []string{f.wanted.Name}})
	if err != nil {
		return err
	}
	// The events are shown while the provider works.
	ended := make(chan events.Event, 1)
	shown := make(chan error, 1)
	go func() { shown <- showUntilRunEnds(ctx, sub, out, ended) }()

	var run events.RunFinished
	m, err := ensureInstance(ctx, caller, profile, f.wanted)
	if err == nil && f.timeout > 0 {
		mentionPause(ctx, out.stderr, caller)
		run, err = f.awaitFirstRun(ctx, client, m, ended)
	}
	closeErr := sub.Close()
	showErr := <-shown
	if err := errors.Join(err, closeErr, showErr); err != nil {
		return err
	}
	switch {
	case f.timeout <= 0:
		out.say(fmt.Sprintf("%s is the instance %s", m.Name, m.Instance))
	case run.Status == events.StatusFailed:
		return fmt.Errorf("%s is the instance %s, and its first run failed: %s", m.Name, m.Instance, terminal.Escape(outcomes.OfRun(run)))
	default:
		out.say(fmt.Sprintf("%s is the instance %s, and its first run succeeded: %s", m.Name, m.Instance, outcomes.OfRun(run)))
	}
	return nil
}

// ensureInstance records the machine, and then has the provider create it unless an earlier command has.
func ensureInstance(ctx context.Context, caller rpc.Caller, profile cloud.Profile, wanted events.Machine) (api.Machine, error) {
	m, err := api.ClaimMachine.Call(ctx, caller, wanted)
	if err != nil {
		return m, err
	}
	instance, err := profile.Driver.Find(ctx, m)
	switch {
	case err != nil:
		return m, err
	case instance.State == cloud.Ended, instance.State == cloud.Absent && m.Instance != "":
		return m, fmt.Errorf("the instance of %s has been ended outside Bunraku; use `bunraku machine destroy %[1]s`, and then create it again", m.Name)
	case m.State == api.MachineStateRevoked || m.NameIsReused:
		return m, fmt.Errorf("the node %s has been revoked, or is another machine's; `bunraku machine destroy %[1]s` ends this machine", m.Name)
	case instance.State == cloud.Stopped:
		return m, fmt.Errorf("%s is the instance %s, which is stopped; start it, or use `bunraku machine destroy %[1]s`", m.Name, instance.ID)
	case instance.State == cloud.Absent:
		if instance.ID, err = createInstance(ctx, caller, profile, m); err != nil {
			return m, err
		}
	}
	created, err := api.NoteCreated.Call(ctx, caller, api.MachineCreated{MachineRef: m.Ref(), Instance: instance.ID})
	if err != nil {
		return m, fmt.Errorf("%w\nthe instance %s exists; repeat the command, or end it with `bunraku machine destroy %s`", err, instance.ID, m.Name)
	}
	return created, nil
}

// createInstance makes one attempt, with a token of its own. If the provider refuses, it withdraws the token.
func createInstance(ctx context.Context, caller rpc.Caller, profile cloud.Profile, m api.Machine) (string, error) {
	token, err := api.InviteMachine.Call(ctx, caller, m.Ref())
	if err != nil {
		return "", err
	}
	userData := profile.UserData(bootstrap.InvitationOf(token))
	id, failure := profile.Driver.Create(ctx, m, userData)
	if failure == nil {
		return id, nil
	}
	// The answer may have been lost on its way, or another operator's command may have come first.
	instance, err := profile.Driver.Find(ctx, m)
	if err == nil && instance.State == cloud.Running {
		return instance.ID, nil
	}
	// After an interruption the result of the attempt is unknown, so its token is kept in case an instance was created.
	if ctx.Err() != nil {
		return "", failure
	}
	_, isUnsure := errors.AsType[cloud.UnsureError](failure)
	failed := api.MachineFailed{MachineRef: m.Ref(), TokenID: token.ID, Reason: failure.Error(), IsConfirmed: err == nil && !isUnsure}
	if _, err := api.NoteFailed.Call(ctx, caller, failed); err != nil {
		return "", fmt.Errorf("%w\nthe token %s could not be withdrawn: %w", failure, token.ID, err)
	}
	return "", fmt.Errorf("%w\nThe token is withdrawn. Repeat the command to try again, or give up with `bunraku machine destroy %s`", failure, m.Name)
}

// showUntilRunEnds shows a node's events until the subscription is closed, or a run has ended. It passes on the end of that run.
func showUntilRunEnds(ctx context.Context, sub *events.Subscription, out *eventOutput, ended chan<- events.Event) error {
	sub.OnGap = out.showGap
	for {
		e, err := sub.Next(ctx)
		if err != nil {
			return nil //nolint:nilerr // The subscription was closed or the command interrupted, and the caller knows which.
		}
		if err := out.show(e); err != nil {
			return err
		}
		if e.Type == events.TypeRunFinished {
			ended <- e
			return nil
		}
	}
}

// awaitFirstRun returns the outcome of the machine's first run. It also looks in the record, at intervals, since the run may
// have ended before a repeated command began, or while the connection was down.
func (f *machineCreateFlags) awaitFirstRun(ctx context.Context, client *events.Client, m api.Machine, ended <-chan events.Event) (run events.RunFinished, err error) {
	const interval = 15 * time.Second
	timeout := time.After(f.timeout)
	filter := events.Filter{Nodes: []string{m.Name}, Types: []events.Type{events.TypeRunFinished}}
	for {
		var first *events.Event
		err := client.Read(ctx, filter, m.Recorded, func(e events.Event) error {
			if first == nil {
				first = &e
			}
			return nil
		})
		if first != nil {
			err = first.DataAs(&run)
			return run, err
		}
		if err != nil && ctx.Err() == nil {
			client.OnError(err)
		}
		select {
		case e := <-ended:
			err = e.DataAs(&run)
			return run, err
		case <-time.After(interval):
		case <-ctx.Done():
			return run, ctx.Err()
		case <-timeout:
			return run, fmt.Errorf("%s is the instance %s, but no run of it has ended within %s. Its console shows what cloud-init did; repeat the command to wait longer",
				m.Name, m.Instance, f.timeout)
		}
	}
}
