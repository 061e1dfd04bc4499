package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

func newCATokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Manage the one-time tokens with which nodes enrol",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	remove := &cobra.Command{Use: "delete ID...", Short: "Withdraw tokens", Args: cobra.MinimumNArgs(1)}
	deleteEach := forEachName("Deleted the token", func(ctx context.Context, caller rpc.Caller, id string) error {
		_, err := api.DeleteToken.Call(ctx, caller, api.TokenID{ID: id})
		return err
	})
	cmd.AddCommand(newCATokenCreateCommand(), newCATokenListCommand(), asAdmin(remove, deleteEach))
	return cmd
}

// tokenFlags set the contents of a token.
type tokenFlags struct {
	api.TokenRequest
	role       string
	extensions []string
}

func (f *tokenFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.Certname, "certname", "", "the only `NAME` that the token enrols")
	flags.StringVar(&f.role, "role", "", "the node's `ROLE`, which is $trusted['extensions']['pp_role']")
	flags.StringVar(&f.Environment, "environment", "", "the `NAME` of the node's environment")
	flags.StringArrayVar(&f.extensions, "extension", nil, "put `NAME=VALUE` in the node's $trusted['extensions'], such as pp_zone=dmz")
	flags.Var((*lifetime)(&f.Lifetime), "ttl", "how long the token lasts, up to 30d (default 1d)")
}

func (f *tokenFlags) create(ctx context.Context, caller rpc.Caller) (api.CreatedToken, error) {
	request := f.TokenRequest
	for _, text := range f.extensions {
		name, value, ok := strings.Cut(text, "=")
		if !ok {
			return api.CreatedToken{}, fmt.Errorf("--extension takes NAME=VALUE, not %q", text)
		}
		request.Extensions = append(request.Extensions, api.Extension{Name: name, Value: value})
	}
	if f.role != "" {
		request.Extensions = append(request.Extensions, api.Extension{Name: "pp_role", Value: f.role})
	}
	return api.CreateToken.Call(ctx, caller, request)
}

func newCATokenCreateCommand() *cobra.Command {
	var token tokenFlags
	var asJSON bool
	cmd := &cobra.Command{Use: "create", Short: "Make a token, and print the command that joins one node with it", Args: cobra.NoArgs}
	token.register(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return asAdmin(cmd, func(ctx context.Context, caller rpc.Caller, out io.Writer, _ []string) error {
		created, err := token.create(ctx, caller)
		if err != nil {
			return err
		}
		if asJSON {
			return printIndented(out, created)
		}
		_, err = fmt.Fprintln(out, agentCommand(created))
		return err
	})
}

func newCATokenListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{Use: "list", Short: "List the tokens that have not expired", Args: cobra.NoArgs}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return asAdmin(cmd, func(ctx context.Context, caller rpc.Caller, out io.Writer, _ []string) error {
		list, err := api.ListTokens.Call(ctx, caller, rpc.Empty{})
		if err != nil {
			return err
		}
		return printListing(out, asJSON, list, "ID\tFOR\tUSED BY\tEXPIRES\tMADE BY\tEXTENSIONS", func(t api.TokenSummary) []string {
			certname := cmp.Or(t.Certname, "*")
			usedBy := cmp.Or(t.UsedBy, "-")
			return []string{t.ID, certname, usedBy, t.Expires.Format(time.RFC3339), t.CreatedBy, extensionsText(t.Extensions)}
		})
	})
}
