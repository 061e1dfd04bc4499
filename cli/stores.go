package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

func newStoresCommand() *cobra.Command {
	var operator operatorFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "stores",
		Short: "List the server's stores that are damaged",
		Long: `List each store that has lost data or has rows that cannot be read, with how to mend it.
Whatever depends on it is stopped until then. The exit status is 1 if there is any.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			damage, err := callOnce(cmd, &operator, api.ListDamage, rpc.Empty{})
			if err != nil {
				return err
			}
			switch {
			case asJSON:
				err = printIndented(cmd.OutOrStdout(), damage)
			case len(damage) == 0:
				fmt.Fprintln(cmd.OutOrStdout(), "No store is damaged.")
			default:
				for _, store := range damage {
					fmt.Fprintln(cmd.OutOrStdout(), terminal.Escape(store.Store+": "+store.Problem))
				}
			}
			if err == nil && len(damage) > 0 {
				return errors.New("some stores are damaged")
			}
			return err
		},
	}
	operator.register(cmd.PersistentFlags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.AddCommand(newAcceptCommand(&operator))
	return cmd
}

func newAcceptCommand(operator *operatorFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "accept STORE...",
		Short: "Accept that a store has lost data, and go on without that data",
		Long: `Treat what is left of each store as complete, and drop its rows that cannot be read.
Collectors and queries then get only what is left, so a folder with purge loses the files of the rest.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, stores []string) error {
			for _, store := range stores {
				if _, err := callOnce(cmd, operator, api.AcceptDamage, store); err != nil {
					return err
				}
				fmt.Fprintln(cmd.OutOrStdout(), "Accepted", store)
			}
			return nil
		},
	}
}
