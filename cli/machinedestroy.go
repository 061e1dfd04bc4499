package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/cli/internal/cloud"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// machineDestroyFlags are the flags of `bunraku machine destroy`.
type machineDestroyFlags struct {
	config, profile     string
	isConfirmed, forget bool
}

func newMachineDestroyCommand() *cobra.Command {
	var f machineDestroyFlags
	cmd := &cobra.Command{
		Use:   "destroy NAME",
		Short: "End a machine that Bunraku created, and purge its node",
		Long: `End a machine that Bunraku created, with its disk, and purge its node. The command
asks first, and checks that the instance is the one recorded. It is safe to repeat.`,
		Args: cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.config, "config", defaultConfigFile, profilesUsage)
	flags.StringVar(&f.profile, "profile", "", "the `name` of the profile by which to reach the provider (default the one that the machine was created with)")
	flags.BoolVar(&f.isConfirmed, "yes", false, "do not ask for confirmation")
	flags.BoolVar(&f.forget, "forget", false, "drop the record and purge the node, and leave the machine itself alone")
	cmd.MarkFlagsMutuallyExclusive("forget", "profile")
	return asAdmin(cmd, func(ctx context.Context, caller rpc.Caller, _ io.Writer, args []string) error {
		m, err := findMachine(ctx, caller, args[0], func(m api.Machine) bool { return m.Provider != api.ProviderNetboot })
		switch {
		case err != nil:
			return err
		case m.Provider == api.ProviderNetboot:
			return f.forgetHardware(cmd, caller, m, args[0])
		case f.forget:
			return f.forgetInstance(cmd, caller, m)
		default:
			return f.destroy(cmd, caller, m)
		}
	})
}

func (f *machineDestroyFlags) confirm(cmd *cobra.Command, warning, name string) error {
	if f.isConfirmed {
		return nil
	}
	return confirmByName(cmd, warning, name)
}

func (f *machineDestroyFlags) destroy(cmd *cobra.Command, caller rpc.Caller, m api.Machine) error {
	ctx := cmd.Context()
	profile, err := cloud.ReadProfile(f.config, cmp.Or(f.profile, m.Profile))
	if err != nil {
		return err
	}
	place, err := profile.Driver.Place(ctx)
	if err != nil {
		return err
	}
	if place != m.Place {
		return fmt.Errorf("%s is in %s, but the profile %s now leads to %s", m.Name, m.Place, profile.Name, place)
	}
	instance, err := profile.Driver.Find(ctx, m)
	if err != nil {
		return err
	}
	isGone := instance.State == cloud.Absent || instance.State == cloud.Ended
	if isGone && m.State == api.MachineStateDestroyed {
		fmt.Fprintln(cmd.OutOrStdout(), m.Name, "has already been destroyed")
		return nil
	}
	warning := fmt.Sprintf("This ends the instance %s in %s, with its disk, and purges the node %s.", instance.ID, m.Place, m.Name)
	if isGone {
		warning = fmt.Sprintf("%s has no instance in %s. This removes what is left of it, and purges the node.", m.Name, m.Place)
	}
	if m.State == api.MachineStateDestroyed {
		warning = fmt.Sprintf("%s was destroyed or forgotten, but its instance %s is still in %s. This ends it, with its disk.", m.Name, instance.ID, m.Place)
	}
	if err := f.confirm(cmd, warning, m.Name); err != nil {
		return err
	}
	if m.State == api.MachineStateDestroyed {
		// The instance appeared, or was left, when the record was closed. Its node has been purged.
		if err := profile.Driver.Destroy(ctx, m); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "Destroyed", m.Name)
		return nil
	}
	destroying := api.MachineDestroying{MachineRef: m.Ref(), MayYetAppear: instance.State == cloud.Absent}
	m, err = api.NoteDestroying.Call(ctx, caller, destroying)
	if err != nil {
		return err
	}
	if err := profile.Driver.Destroy(ctx, m); err != nil {
		return fmt.Errorf("%w\n%s is not destroyed yet; repeat the command to finish", err, m.Name)
	}
	return closeRecord(cmd, caller, m, "Destroyed")
}

// forgetInstance is for a machine that is to live on without Bunraku, or whose provider can no longer be reached.
func (f *machineDestroyFlags) forgetInstance(cmd *cobra.Command, caller rpc.Caller, m api.Machine) error {
	if m.State == api.MachineStateDestroyed {
		fmt.Fprintln(cmd.OutOrStdout(), m.Name, "has already been destroyed or forgotten")
		return nil
	}
	warning := fmt.Sprintf("This drops the record of %s and purges its node. Any instance in %s is left as it is.", m.Name, m.Place)
	if err := f.confirm(cmd, warning, m.Name); err != nil {
		return err
	}
	m, err := api.NoteDestroying.Call(cmd.Context(), caller, api.MachineDestroying{MachineRef: m.Ref()})
	if err != nil {
		return err
	}
	return closeRecord(cmd, caller, m, "Forgot")
}

// closeRecord purges a machine's node, and only then frees its name. So an interruption leaves a record that a second attempt can find.
func closeRecord(cmd *cobra.Command, caller rpc.Caller, m api.Machine, done string) error {
	ctx := cmd.Context()
	if m.NameIsReused {
		fmt.Fprintf(cmd.ErrOrStderr(), "The node %s did not enrol with this machine's token, so it is kept; `bunraku nodes purge %[1]s` purges it\n", m.Name)
	} else if err := purge(ctx, caller, m.Name); err != nil {
		return fmt.Errorf("%s is not wholly purged; repeat the command to finish: %w", m.Name, err)
	}
	if _, err := api.NoteDestroyed.Call(ctx, caller, m.Ref()); err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), done, m.Name)
	return nil
}

// forgetHardware drops the record of a machine that has booted from the network, and never became a node.
func (f *machineDestroyFlags) forgetHardware(cmd *cobra.Command, caller rpc.Caller, m api.Machine, given string) error {
	if !f.forget {
		return fmt.Errorf("%s boots from the network, and Bunraku ends only machines that it has created; `bunraku nodes purge` retires a node", given)
	}
	warning := fmt.Sprintf("This makes %s an unknown machine. If the policy matches it, it is wiped at its next boot.", m.Hardware.MAC)
	if err := f.confirm(cmd, warning, given); err != nil {
		return err
	}
	if _, err := api.ForgetMachine.Call(cmd.Context(), caller, m.Hardware.MAC); err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), "Forgot", given)
	return nil
}
