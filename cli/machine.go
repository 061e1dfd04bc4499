package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/hardware"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

func newMachineCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "machine",
		Short: "Create and destroy virtual machines, and reinstall bare metal",
		Long: `Create and destroy machines in EC2 and libvirt, and manage those that the server's netboot
service installs. Listing needs credentials of the role watch, and the rest those of admin.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newMachineCreateCommand(), newMachineListCommand(), newMachineDestroyCommand(), newMachineReinstallCommand())
	return cmd
}

func newMachineListCommand() *cobra.Command {
	var operator operatorFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the machines that were created, installed or seen booting",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			machines, err := callOnce(cmd, &operator, api.ListMachines, rpc.Empty{})
			if err != nil {
				return err
			}
			now := time.Now()
			const heading = "NAME\tSTATE\tROLE\tPROVIDER\tID\tLAST STEP\tDETAILS"
			return printListing(cmd.OutOrStdout(), asJSON, machines, heading, func(m api.Machine) []string {
				id := cmp.Or(m.Instance, m.Hardware.MAC, "-")
				name := cmp.Or(m.Name, "-")
				role := cmp.Or(m.Role, "-")
				return []string{name, string(m.State), role, m.Provider, id, ago(m.Changed, now), machineDetails(m)}
			})
		},
	}
	operator.register(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// machineDetails says in one line where a machine is, or which hardware it reported.
func machineDetails(m api.Machine) string {
	details := []string{m.Place, strings.TrimSpace(m.Hardware.Vendor + " " + m.Hardware.Product)}
	if m.Hardware.Serial != "" {
		details = append(details, "serial "+m.Hardware.Serial)
	}
	if !hardware.IsPlaceholder(m.Hardware.UUID) {
		details = append(details, "UUID "+m.Hardware.UUID)
	}
	reason := strings.Join(strings.Fields(m.Reason), " ")
	details = append(details, reason)
	details = slices.DeleteFunc(details, func(detail string) bool { return detail == "" })
	return strings.Join(details, "; ")
}

func newMachineReinstallCommand() *cobra.Command {
	var isConfirmed, cancel bool
	cmd := &cobra.Command{
		Use:   "reinstall {NAME | MAC}",
		Short: "Have netboot wipe and install a machine at its next boot",
		Long: `Have the netboot service wipe a machine and install it as the policy says, if it boots
from the network within a day. Its certificate is revoked when the installer starts.
This does not restart the machine.`,
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVar(&isConfirmed, "yes", false, "do not ask for confirmation")
	cmd.Flags().BoolVar(&cancel, "cancel", false, "keep a machine that is due from being installed")
	return asAdmin(cmd, func(ctx context.Context, caller rpc.Caller, out io.Writer, args []string) error {
		m, err := findMachine(ctx, caller, args[0], func(m api.Machine) bool { return m.Provider == api.ProviderNetboot })
		if err != nil {
			return err
		}
		if m.Provider != api.ProviderNetboot {
			return fmt.Errorf("%s was not installed by netboot; destroy it and create it again", m.Name)
		}
		if !cancel && !isConfirmed {
			warning := fmt.Sprintf("This wipes the machine %s (%s) at its next boot.", m.Hardware.MAC, machineDetails(m))
			if m.Name != "" {
				warning += fmt.Sprintf(" The certificate of %s is then revoked.", m.Name)
			}
			if err := confirmByName(cmd, warning, args[0]); err != nil {
				return err
			}
		}
		if _, err := api.ReinstallMachine.Call(ctx, caller, api.Reinstall{MAC: m.Hardware.MAC, Cancel: cancel}); err != nil {
			return err
		}
		if cancel {
			fmt.Fprintln(out, args[0], "will boot from its disk")
		} else {
			fmt.Fprintf(out, "%s will be wiped if it boots from the network within %.0f hours; --cancel takes that back\n", args[0], api.ReinstallWindow.Hours())
		}
		return nil
	})
}

// findMachine returns the machine with a name or a MAC address. If several machines have had the name, isPreferred chooses among them.
func findMachine(ctx context.Context, caller rpc.Caller, nameOrMAC string, isPreferred func(api.Machine) bool) (api.Machine, error) {
	found, err := api.FindMachine.Call(ctx, caller, nameOrMAC)
	// A name is tried first, since a name such as 52-54-00-12-34-56 is also an address.
	if mac, parseErr := hardware.ParseMAC(nameOrMAC); err == nil && len(found) == 0 && parseErr == nil {
		found, err = api.FindMachine.Call(ctx, caller, mac)
	}
	if err != nil {
		return api.Machine{}, err
	}
	if slices.ContainsFunc(found, isPreferred) {
		found = slices.DeleteFunc(found, func(m api.Machine) bool { return !isPreferred(m) })
	}
	switch len(found) {
	case 0:
		return api.Machine{}, fmt.Errorf("no machine %q was created or installed by Bunraku; `bunraku machine list` shows those that were", nameOrMAC)
	case 1:
		return found[0], nil
	default:
		return api.Machine{}, fmt.Errorf("%d machines have had the name %s; give the MAC address that `bunraku machine list` shows", len(found), nameOrMAC)
	}
}

// confirmByName prints a warning, and fails unless the user then types the name.
func confirmByName(cmd *cobra.Command, warning, name string) error {
	fmt.Fprintf(cmd.ErrOrStderr(), "%s\nType %s to go on: ", terminal.Escape(warning), name)
	// A read cannot be interrupted, so it has a goroutine of its own.
	answers := make(chan string, 1)
	go func() {
		lines := bufio.NewScanner(cmd.InOrStdin())
		lines.Scan()
		answers <- strings.TrimSpace(lines.Text())
	}()
	select {
	case answer := <-answers:
		if answer == name {
			return nil
		}
	case <-cmd.Context().Done():
	}
	return errors.New("that was not confirmed, so nothing was done; in a script, give --yes")
}
