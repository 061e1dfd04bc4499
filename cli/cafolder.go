package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

// inNewFolder is like [inFolder], but it first makes the CA if the folder has none.
func inNewFolder(cmd *cobra.Command, work folderWork) *cobra.Command {
	openAndWork := inFolder(cmd, work).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dataDir := cmd.Flags().Lookup("datadir").Value.String()
		if err := pki.Init(caDir(dataDir)); err != nil {
			return err
		}
		return openAndWork(cmd, args)
	}
	return cmd
}

// folderWork is the body of a command, which runs once the command has opened the CA in the server's folder.
type folderWork func(authority *pki.Authority, out io.Writer, args []string) error

// inFolder makes a command open the CA in the server's folder, with no bus, and call work.
func inFolder(cmd *cobra.Command, work folderWork) *cobra.Command {
	dataDir := cmd.Flags().String("datadir", defaultDataDir, "the server's `FOLDER`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		authority, err := pki.Open(caDir(*dataDir))
		if err != nil {
			return err
		}
		return work(authority, cmd.OutOrStdout(), args)
	}
	return cmd
}

func newCAInitCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "init", Short: "Create the certificate authority, unless the folder has one", Args: cobra.NoArgs}
	return inNewFolder(cmd, func(authority *pki.Authority, out io.Writer, _ []string) error {
		_, err := fmt.Fprintln(out, "The certificate authority is ready. Nodes know it by --ca-fingerprint", authority.Pin())
		return err
	})
}

func newCAFingerprintCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "fingerprint", Short: "Print the CA's fingerprint, for an agent's --ca-fingerprint", Args: cobra.NoArgs}
	return inFolder(cmd, func(authority *pki.Authority, out io.Writer, _ []string) error {
		_, err := fmt.Fprintln(out, authority.Pin())
		return err
	})
}

func newCAAdoptCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "adopt CADIR",
		Short: "Take over a Puppet CA, with its agents' certificates and its revocations",
		Long: `Take over a Puppet CA, such as /etc/puppetlabs/puppetserver/ca, which is only read.

Its agents then join with the certificates that they have. Adopt it again to add
what it has signed and revoked since.`,
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return inNewFolder(cmd, func(authority *pki.Authority, out io.Writer, args []string) error {
		adoption, err := authority.Adopt(args[0])
		if err != nil {
			return err
		}
		if asJSON {
			return printIndented(out, adoption)
		}
		fmt.Fprintf(out, "Adopted %q, which expires on %s. Working certificates: %d. Revocations: %d.\n",
			adoption.Authority, adoption.Expires.Format(time.DateOnly), adoption.Nodes, adoption.Revoked)
		for _, u := range adoption.Unusable {
			fmt.Fprintln(out, terminal.Escape("No node can connect with signed/"+u.File+": "+u.Reason))
		}
		_, err = fmt.Fprintf(out, "Restart the server if it is running; a stock nats-server needs new bus-files too. Then, on each node:\n"+
			"  bunraku agent --server HOST:PORT --ca-fingerprint %s\n", authority.Pin())
		return err
	})
}

func newCABusFilesCommand() *cobra.Command {
	var hosts []string
	var dir string
	cmd := &cobra.Command{Use: "bus-files --host NAME... --out DIR", Short: "Write the certificates and keys of one NATS server", Args: cobra.NoArgs}
	cmd.Flags().StringSliceVar(&hosts, "host", nil, "a host `NAME` or address at which clients or the other servers reach this NATS server")
	cmd.Flags().StringVar(&dir, "out", "", "the `DIR` to write to")
	cobra.CheckErr(cmd.MarkFlagRequired("host"))
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return inFolder(cmd, func(authority *pki.Authority, out io.Writer, _ []string) error {
		if err := authority.WriteBusFiles(dir, hosts); err != nil {
			return err
		}
		expires := time.Now().Add(pki.BusFilesLifetime)
		_, err := fmt.Fprintf(out, "Wrote the server's files to %s. Make new ones before %s.\n", dir, expires.Format(time.DateOnly))
		return err
	})
}
