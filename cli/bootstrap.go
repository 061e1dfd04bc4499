package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/bootstrap"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

// bootstrapFlags are the flags of `bunraku bootstrap`.
type bootstrapFlags struct {
	token                          tokenFlags
	ssh                            bootstrap.SSH
	download                       bootstrap.Download
	format, server, binary         string
	rebuild, noStart, sudoPassword bool
}

func newBootstrapCommand() *cobra.Command {
	var f bootstrapFlags
	cmd := &cobra.Command{
		Use:   "bootstrap {[USER@]HOST | --print FORMAT}",
		Short: "Bring a new machine into the fleet",
		Long: `Enrol a machine over SSH, or print the text with which one enrols as it is created.
Either way it gets a one-time token that carries its role and environment.
This needs credentials of the role admin.`,
		Example: `  bunraku bootstrap admin@web03.example.com --role web --environment staging
  bunraku bootstrap --print cloud-init --role web --url URL --sha256 HEX`,
		Args: func(_ *cobra.Command, args []string) error { return f.check(args) },
	}
	flags := cmd.Flags()
	f.token.register(flags)
	flags.BoolVar(&f.rebuild, "rebuild", false, "revoke the certificate of --certname, and give the name to this machine")
	flags.StringVar(&f.server, "server", "", "the `addresses` at which the machine reaches the bus (default those that the server advertises)")
	flags.StringVar(&f.format, "print", "", "print text in this `FORMAT`: cloud-init, kickstart, preseed or powershell")
	flags.StringVar(&f.download.URL, "url", "", "with --print, the `URL` of a deb, an rpm, the MSI or a binary (default none: the image has Bunraku)")
	flags.StringVar(&f.download.SHA256, "sha256", "", "the `digest` that the download must have")
	flags.StringVarP(&f.ssh.Port, "port", "p", "", "the SSH `port`")
	flags.StringVarP(&f.ssh.Identity, "identity", "i", "", "the `file` of an SSH private key")
	flags.StringVarP(&f.ssh.Config, "ssh-config", "F", "", "the `file` of the SSH client's settings")
	flags.StringVar(&f.ssh.KnownHosts, "known-hosts", "", "the only `file` of host keys to trust (default the SSH client's)")
	flags.StringVar(&f.ssh.HostKey, "host-key", "", "the `fingerprint` of the machine's host key, as SHA256:...")
	flags.BoolVar(&f.sudoPassword, "sudo-password", false, "ask for sudo's password, or read it from standard input")
	flags.StringVar(&f.binary, "binary", "", "the `file` to copy to a machine that lacks Bunraku (default this program)")
	flags.BoolVar(&f.noStart, "no-start", false, "enrol the machine, and neither enable nor start its agent")
	for _, name := range []string{"port", "identity", "ssh-config", "known-hosts", "host-key", "sudo-password", "binary", "no-start"} {
		cmd.MarkFlagsMutuallyExclusive("print", name)
	}
	cmd.MarkFlagsMutuallyExclusive("known-hosts", "host-key")
	return asAdmin(cmd, func(ctx context.Context, caller rpc.Caller, out io.Writer, _ []string) error {
		if err := f.checkName(ctx, caller); err != nil {
			return err
		}
		if f.format == "" {
			return f.overSSH(cmd, caller)
		}
		text, err := bootstrap.Text(f.format, f.download)
		if err != nil {
			return err
		}
		return f.invite(cmd, caller, func(i bootstrap.Invitation) error {
			if err := f.freeName(cmd, caller); err != nil {
				return err
			}
			_, err := io.WriteString(out, text(i))
			return err
		})
	})
}

// check refuses flags that make no sense together, takes the SSH destination from the arguments, and normalises --sha256.
func (f *bootstrapFlags) check(args []string) (err error) {
	isForbidden := func(c rune) bool { return c <= ' ' || c > '~' || c == '\'' || c == '"' }
	switch {
	case f.format == "" && len(args) != 1, f.format != "" && len(args) != 0:
		return errors.New("give either one machine, as [USER@]HOST, or --print FORMAT")
	case f.rebuild && f.token.Certname == "":
		return errors.New("--rebuild needs --certname, the name whose certificate it revokes")
	case f.format == "" && f.download != bootstrap.Download{}:
		return errors.New("--url and --sha256 go with --print; over SSH, give --binary")
	case f.download.SHA256 != "" && f.download.URL == "":
		return errors.New("--sha256 needs --url")
	case strings.ContainsFunc(f.server, isForbidden):
		return fmt.Errorf("--server takes HOST:PORT,..., not %q", f.server)
	case f.format == "":
		f.ssh.Destination = args[0]
	case f.download.SHA256 != "":
		f.download.SHA256, err = pki.ParseFingerprint(f.download.SHA256)
	}
	return err
}

// checkName fails if the certname is taken. Otherwise the machine would find that out at its first boot, with nobody watching.
func (f *bootstrapFlags) checkName(ctx context.Context, caller rpc.Caller) error {
	if f.token.Certname == "" || f.rebuild {
		return nil
	}
	taken, err := nameIsTaken(ctx, caller, f.token.Certname)
	if taken {
		return fmt.Errorf("the name %s is taken; --rebuild revokes its certificate and gives it to the new machine", f.token.Certname)
	}
	return err
}

func nameIsTaken(ctx context.Context, caller rpc.Caller, name string) (bool, error) {
	list, err := api.ListCertificates.Call(ctx, caller, rpc.Empty{})
	isTaken := slices.ContainsFunc(list, func(c api.CertificateSummary) bool {
		return c.Name == name && c.Role == api.RoleNode && c.State != api.CertificateWaiting
	})
	return isTaken, err
}

// freeName revokes the old certificate if a node is being rebuilt.
func (f *bootstrapFlags) freeName(cmd *cobra.Command, caller rpc.Caller) error {
	if !f.rebuild {
		return nil
	}
	_, err := api.PurgeCertificate.Call(cmd.Context(), caller, api.NodeName{Node: f.token.Certname})
	if err == nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "No certificate now holds the name %s\n", f.token.Certname)
	}
	return err
}

// enrol enrols the machine. With --rebuild it first tries without revoking, and revokes the old certificate only if the CA
// answers that the name is taken. That answer shows that nothing else is wrong, and does not use up the token.
func (f *bootstrapFlags) enrol(cmd *cobra.Command, caller rpc.Caller, machine *bootstrap.Machine, i bootstrap.Invitation) (messages string, err error) {
	ctx := cmd.Context()
	replaceCertificate := f.rebuild
	if !f.rebuild {
		return machine.Enrol(ctx, i, replaceCertificate)
	}
	taken, err := nameIsTaken(ctx, caller, i.Certname)
	if err != nil {
		return "", err
	}
	if taken {
		messages, err = machine.Enrol(ctx, i, replaceCertificate)
		if err == nil || !strings.Contains(err.Error(), "the name "+i.Certname+" is taken") {
			return messages, err
		}
	}
	if err := f.freeName(cmd, caller); err != nil {
		return "", err
	}
	return machine.Enrol(ctx, i, replaceCertificate)
}

// invite makes a token and gives it to handOver. If that fails, it deletes the token.
func (f *bootstrapFlags) invite(cmd *cobra.Command, caller rpc.Caller, handOver func(bootstrap.Invitation) error) error {
	ctx := cmd.Context()
	created, err := f.token.create(ctx, caller)
	if err != nil {
		return err
	}
	invitation := bootstrap.InvitationOf(created)
	invitation.Server = cmp.Or(f.server, invitation.Server)
	err = handOver(invitation)
	if err != nil {
		_, deleteErr := api.DeleteToken.Call(context.WithoutCancel(ctx), caller, api.TokenID{ID: created.ID})
		if deleteErr != nil {
			return fmt.Errorf("%w\nthe token %s could not be withdrawn: %w", err, created.ID, deleteErr)
		}
	}
	return err
}

// overSSH installs Bunraku on the machine if it is missing, enrols the machine, and starts its agent.
func (f *bootstrapFlags) overSSH(cmd *cobra.Command, caller rpc.Caller) (err error) {
	ctx := cmd.Context()
	out := cmd.OutOrStdout()
	if f.sudoPassword {
		if f.ssh.SudoPassword, err = readPassword(cmd); err != nil {
			return err
		}
	}
	machine, err := bootstrap.Connect(ctx, f.ssh)
	if err != nil {
		return err
	}
	defer machine.Close()
	if !machine.HasBunraku() {
		if f.binary == "" {
			if f.binary, err = os.Executable(); err != nil {
				return err
			}
		}
		if err := machine.Install(ctx, f.binary); err != nil {
			return err
		}
		fmt.Fprintln(out, "Copied", f.binary, "to /usr/local/bin/bunraku")
	}
	relay := func(messages string, err error) error {
		if messages != "" {
			fmt.Fprintln(cmd.ErrOrStderr(), messages)
		}
		return err
	}
	enrol := func(i bootstrap.Invitation) error {
		messages, err := f.enrol(cmd, caller, machine, i)
		return relay(messages, err)
	}
	if err := f.invite(cmd, caller, enrol); err != nil {
		return fmt.Errorf("%s: %w", f.ssh.Destination, err)
	}
	fmt.Fprintln(out, "Enrolled", f.ssh.Destination)
	if f.noStart {
		return nil
	}
	if err := relay(machine.StartAgent(ctx)); err != nil {
		return fmt.Errorf("%s has enrolled, but its agent did not start: %w", f.ssh.Destination, err)
	}
	return nil
}

func readPassword(cmd *cobra.Command) (string, error) {
	if file, isFile := cmd.InOrStdin().(*os.File); isFile && term.IsTerminal(int(file.Fd())) {
		fmt.Fprint(cmd.ErrOrStderr(), "sudo's password: ")
		defer fmt.Fprintln(cmd.ErrOrStderr())
		password, err := term.ReadPassword(int(file.Fd()))
		return string(password), err
	}
	lines := bufio.NewScanner(cmd.InOrStdin())
	if !lines.Scan() {
		return "", errors.Join(errors.New("there is no password on standard input"), lines.Err())
	}
	return lines.Text(), nil
}
