package cli

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/terminal"
	"github.com/bunraku-project/bunraku/services/console"
)

func registerConsole(flags *pflag.FlagSet, cfg *console.Config) {
	flags.StringVar(&cfg.Listen, "console-listen", "", "`address` of the web console, on loopback unless it has TLS (default "+console.DefaultListen+", or a free port if that is taken)")
	flags.StringVar(&cfg.CertFile, "console-cert", "", "`file` with the console's TLS certificate and its chain")
	flags.StringVar(&cfg.KeyFile, "console-key", "", "`file` with the key of --console-cert")
}

func newConsoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Log in to the web console",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newConsoleLoginCommand())
	return cmd
}

func isWebAddress(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return false
	}
	return u.Scheme == "http" || u.Scheme == "https"
}

func newConsoleLoginCommand() *cobra.Command {
	var operator operatorFlags
	var address string
	cmd := &cobra.Command{
		Use:   "login",
		Short: "Print a link that logs in to the web console",
		Long: `Print a link that logs a browser in under the name and role of your credentials.
It works once, and for ten minutes. The session lasts twelve hours, or until the
credentials expire or are revoked.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if address != "" && !isWebAddress(address) {
				return fmt.Errorf("--url is an address such as https://console.example.com, not %q", address)
			}
			conn, name, err := operator.connect(newLog(cmd.ErrOrStderr(), zerolog.WarnLevel))
			if err != nil {
				return err
			}
			defer conn.Close()
			role := api.RoleAdmin // On the bus of `bunraku dev`, everyone is an admin.
			if conn.Opts.Secure {
				creds, err := operator.load()
				if err != nil {
					return err
				}
				if role = pki.RoleOf(creds.Certificate()); role == api.RoleService {
					return fmt.Errorf("%s has the role service, and the console is for the roles watch, run and admin", name)
				}
			}
			login, err := api.NewLogin(cmd.Context(), rpc.OperatorCaller(conn, name), role)
			if err != nil {
				return fmt.Errorf("asking the console: %w", err)
			}
			if address != "" {
				login.URL = strings.TrimSuffix(address, "/")
			}
			expires := login.Expires.Local().Format(time.TimeOnly)
			fmt.Fprintf(cmd.ErrOrStderr(), "This link logs in as %s, with the role %s. It works once, until %s.\n", name, role, expires)
			_, err = fmt.Fprintln(cmd.OutOrStdout(), terminal.Escape(login.Link()))
			return err
		},
	}
	operator.register(cmd.Flags())
	cmd.Flags().StringVar(&address, "url", "", "the `URL` at which your browser reaches the console, if that differs from the console's own address")
	return cmd
}
