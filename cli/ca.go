package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/terminal"
	"github.com/bunraku-project/bunraku/internal/text/rawtext"
)

func newCACommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ca",
		Short: "Enrol and revoke nodes, and make credentials",
		Long: `Enrol and revoke nodes, and make credentials for people and programs.

Commands with --datadir work on the server's folder. The others go over the bus,
and need credentials of the role admin.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		newCAInitCommand(), newCAAdoptCommand(), newCAFingerprintCommand(), newCABusFilesCommand(),
		newCAListCommand(), newCASignCommand(), newCARejectCommand(), newCARevokeCommand(), newCACleanCommand(),
		newCATokenCommand(), newCACredentialsCommand(),
	)
	return cmd
}

// adminWork is the body of an admin's command, which runs once the command is connected.
type adminWork func(ctx context.Context, caller rpc.Caller, out io.Writer, args []string) error

// asAdmin makes a command connect to the bus, check that it has the role admin, and call work.
func asAdmin(cmd *cobra.Command, work adminWork) *cobra.Command {
	var operator operatorFlags
	operator.register(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		conn, name, err := operator.connect(newLog(cmd.ErrOrStderr(), zerolog.WarnLevel))
		if err != nil {
			return err
		}
		defer conn.Close()
		if err := checkIsAdmin(conn, name); err != nil {
			return err
		}
		return work(cmd.Context(), rpc.OperatorCaller(conn, name), cmd.OutOrStdout(), args)
	}
	return cmd
}

// checkIsAdmin fails unless a connection has the role admin. The bus drops a call that a role may not make, which would show
// only as a time-out.
func checkIsAdmin(conn *nats.Conn, name string) error {
	secure := conn.Opts.TLSConfig
	if secure == nil || len(secure.Certificates) == 0 {
		return errors.New("this bus has no certificate authority")
	}
	if role := pki.RoleOf(secure.Certificates[0].Leaf); role != api.RoleAdmin && role != api.RoleService {
		return fmt.Errorf("this needs the role admin, which the credentials of %s do not have", name)
	}
	return nil
}

// forEachName returns work that calls do for every argument, and goes on after a failure. It prints done before each name that
// succeeded.
func forEachName(done string, do func(ctx context.Context, caller rpc.Caller, name string) error) adminWork {
	return func(ctx context.Context, caller rpc.Caller, out io.Writer, names []string) error {
		var errs []error
		for _, name := range names {
			if err := do(ctx, caller, name); err != nil {
				errs = append(errs, err)
			} else {
				fmt.Fprintln(out, done, name)
			}
		}
		return errors.Join(errs...)
	}
}

func newCAListCommand() *cobra.Command {
	var all, asJSON bool
	cmd := &cobra.Command{Use: "list [NAME...]", Short: "List the requests that wait to be signed, or with --all, every certificate"}
	cmd.Flags().BoolVar(&all, "all", false, "also list nodes' certificates, and credentials")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return asAdmin(cmd, func(ctx context.Context, caller rpc.Caller, out io.Writer, names []string) error {
		list, err := api.ListCertificates.Call(ctx, caller, rpc.Empty{})
		if err != nil {
			return err
		}
		list = slices.DeleteFunc(list, func(c api.CertificateSummary) bool {
			if len(names) > 0 {
				return !slices.Contains(names, c.Name)
			}
			return !all && c.State != api.CertificateWaiting
		})
		const heading = "NAME\tROLE\tSTATE\tEXPIRES\tFINGERPRINT\tEXTENSIONS"
		return printListing(out, asJSON, list, heading, func(c api.CertificateSummary) []string {
			return []string{c.Name, string(c.Role), c.State, c.Expires.Format(time.DateOnly), c.Fingerprint, extensionsText(c.Extensions)}
		})
	})
}

func newCASignCommand() *cobra.Command {
	var signing api.Signing
	cmd := &cobra.Command{Use: "sign NODE...", Short: "Sign waiting requests", Args: cobra.MinimumNArgs(1)}
	cmd.Flags().StringVar(&signing.Fingerprint, "fingerprint", "", "sign only if the key has this `fingerprint`, which the node prints")
	cmd.Flags().BoolVar(&signing.AllowAuthorizationExtensions, "allow-authorization-extensions", false, "sign even if the node asks for extensions such as pp_auth_role")
	return asAdmin(cmd, forEachName("Signed", func(ctx context.Context, caller rpc.Caller, name string) (err error) {
		request := signing
		request.Node = name
		if cmd.Flags().Changed("fingerprint") {
			if request.Fingerprint, err = pki.ParseFingerprint(signing.Fingerprint); err != nil {
				return err
			}
		}
		_, err = api.SignRequest.Call(ctx, caller, request)
		return err
	}))
}

func newCARejectCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "reject NODE...", Short: "Drop waiting requests", Args: cobra.MinimumNArgs(1)}
	return asAdmin(cmd, forEachName("Dropped the request of", func(ctx context.Context, caller rpc.Caller, name string) error {
		_, err := api.RejectRequest.Call(ctx, caller, api.NodeName{Node: name})
		return err
	}))
}

func newCARevokeCommand() *cobra.Command {
	var operator bool
	cmd := &cobra.Command{Use: "revoke NAME...", Short: "Revoke and disconnect nodes or operators; a node's name stays taken", Args: cobra.MinimumNArgs(1)}
	cmd.Flags().BoolVar(&operator, "operator", false, "revoke the credentials of people, programs or services, and not nodes")
	withdraw := exportsWithdrawer(cmd)
	return asAdmin(cmd, forEachName("Revoked", func(ctx context.Context, caller rpc.Caller, name string) error {
		_, err := api.RevokeCertificates.Call(ctx, caller, api.Revocation{Name: name, Credentials: operator})
		if err != nil || operator {
			return err
		}
		return withdraw(ctx, caller, name)
	}))
}

func newCACleanCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "clean NODE...", Short: "Revoke and disconnect nodes, and free their names to enrol again", Args: cobra.MinimumNArgs(1)}
	withdraw := exportsWithdrawer(cmd)
	return asAdmin(cmd, forEachName("No certificate now holds the name", func(ctx context.Context, caller rpc.Caller, name string) error {
		if _, err := api.PurgeCertificate.Call(ctx, caller, api.NodeName{Node: name}); err != nil {
			return err
		}
		return withdraw(ctx, caller, name)
	}))
}

// exportsWithdrawer adds the flag --keep-exports, and returns a function that withdraws a node's exports unless that flag is
// given.
func exportsWithdrawer(cmd *cobra.Command) func(ctx context.Context, caller rpc.Caller, node string) error {
	keep := cmd.Flags().Bool("keep-exports", false, "let other nodes go on collecting what the node exported, as while it is rebuilt")
	return func(ctx context.Context, caller rpc.Caller, node string) error {
		if *keep {
			return nil
		}
		count, err := api.WithdrawExports.Call(ctx, caller, api.NodeName{Node: node})
		if err != nil {
			return fmt.Errorf("%s is revoked, but its exports are not withdrawn; repeat the command: %w", node, err)
		}
		if count > 0 {
			fmt.Fprintf(cmd.OutOrStdout(), "Withdrew the exports of %s: %d\n", node, count)
		}
		return nil
	}
}

func extensionsText(extensions []api.Extension) string {
	parts := make([]string, len(extensions))
	for i, e := range extensions {
		parts[i] = fmt.Sprintf("%s=%q", e.Name, e.Value)
	}
	return strings.Join(parts, " ")
}

// printListing prints items as JSON, or as a table. The heading has tabs between its columns.
func printListing[T any](out io.Writer, asJSON bool, items []T, heading string, cells func(T) []string) error {
	if asJSON {
		return printIndented(out, items)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	for _, item := range items {
		row := cells(item)
		for i := range row {
			row[i] = terminal.Escape(row[i])
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

// printIndented prints a document as indented JSON that is safe to show on a terminal.
func printIndented[T any](out io.Writer, document T) error {
	encoded, err := rawtext.Marshal(document, func(v any) ([]byte, error) { return json.MarshalIndent(v, "", "  ") })
	if err == nil {
		escaped := terminal.EscapeJSON(encoded)
		_, err = out.Write(append(escaped, '\n'))
	}
	return err
}
