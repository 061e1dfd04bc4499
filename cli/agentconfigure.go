package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/cli/internal/settings"
	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/identity/nodeidentity"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

// configureFlags are the flags of `bunraku agent configure`. An empty flag counts as not given, since an installer passes all
// of its properties, set or not.
type configureFlags struct {
	extra                                 Options
	server, certname, environment, varDir string
	config, token, startup                string
	enrol, replace                        bool
}

func newAgentConfigureCommand(extra Options) *cobra.Command {
	f := configureFlags{extra: extra}
	cmd := &cobra.Command{
		Use:   "configure",
		Short: "Write the agent's settings, and leave it a token to enrol with",
		Args:  cobra.NoArgs,
		Long: `Write the agent's settings, and leave it a token to enrol with when it starts.
The rest of the settings file is kept. The token goes in the ssldir, closed to other users.`,
		RunE: f.execute,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.server, "server", "", "the bus's `addresses`, as HOST:PORT,...")
	flags.StringVar(&f.certname, "certname", "", "the node's `name`")
	flags.StringVar(&f.environment, "environment", "", "the `name` of the environment to ask for")
	flags.StringVar(&f.varDir, "vardir", "", "`folder` for the state that is kept between runs")
	flags.StringVar(&f.token, "token", "", "a one-time `token`, or - to read it from standard input")
	flags.StringVar(&f.config, "config", "", "the `file` of settings (default the agent's)")
	flags.BoolVar(&f.enrol, "enrol", false, "enrol now, and write the settings only if that succeeds")
	flags.BoolVar(&f.replace, "replace", false, "with --enrol, replace the certificate that the node has")
	flags.StringVar(&f.startup, "startup", "", "on Windows, the service's `mode`: automatic, which also starts it, manual or disabled")
	return cmd
}

func (f *configureFlags) execute(cmd *cobra.Command, _ []string) error {
	if err := f.check(cmd.InOrStdin()); err != nil {
		return err
	}
	changes := []settings.Setting{
		{Key: "server", Value: f.server},
		{Key: "certname", Value: f.certname},
		{Key: "environment", Value: f.environment},
		{Key: "vardir", Value: f.varDir},
	}
	changes = slices.DeleteFunc(changes, func(s settings.Setting) bool { return s.Value == "" })
	node, err := f.agentWith(changes)
	if err != nil {
		return err
	}
	if f.token != "" && len(node.identity.Servers) == 0 && !nodeidentity.Enrolled(node.identity.SSLDir) {
		return errors.New("a token is of no use without --server")
	}
	if err := claimVarDir(node.run.VarDir); err != nil {
		return err
	}
	if f.certname != "" && !f.enrol {
		if err := nodeidentity.CheckCertname(node.identity.SSLDir, f.certname); err != nil {
			return err
		}
	}
	if f.enrol {
		err = f.enrolNow(cmd, node)
	} else if f.token != "" {
		err = nodeidentity.LeaveToken(node.identity.SSLDir, f.token)
	}
	if err == nil && len(changes) > 0 {
		err = settings.Write(f.config, "agent", changes)
	}
	if err != nil || f.startup == "" {
		return err
	}
	hasServer := len(node.identity.Servers) > 0 || nodeidentity.Enrolled(node.identity.SSLDir)
	return setServiceStartup(f.startup, hasServer)
}

// check reads the token from standard input if it was passed that way, and reports every mistake in the flags at once.
func (f *configureFlags) check(stdin io.Reader) (err error) {
	if f.token == "-" {
		const maxTokenInput = 4096
		text, err := io.ReadAll(io.LimitReader(stdin, maxTokenInput))
		// PowerShell may put a byte order mark in a pipe.
		f.token = strings.Trim(string(text), "\ufeff \t\r\n")
		if err != nil || f.token == "" {
			return errors.Join(errors.New("there is no token on standard input"), err)
		}
	}
	var problems []error
	if f.replace && !f.enrol {
		problems = append(problems, errors.New("--replace needs --enrol"))
	}
	if f.token != "" {
		_, err := pki.TokenPin(f.token)
		problems = append(problems, err)
	} else if f.enrol {
		problems = append(problems, errors.New("--enrol needs --token"))
	}
	if f.certname != "" {
		problems = append(problems, events.CheckNode(f.certname))
	}
	if f.environment != "" {
		problems = append(problems, bus.CheckEnvironment(f.environment))
	}
	f.startup = strings.ToLower(f.startup)
	if f.startup != "" {
		problems = append(problems, checkServiceStartup(f.startup))
	}
	if f.varDir != "" {
		f.varDir, err = filepath.Abs(f.varDir)
	}
	return errors.Join(append(problems, err)...)
}

// agentWith returns the settings that the agent will have once the changes are written.
func (f *configureFlags) agentWith(changes []settings.Setting) (*agentFlags, error) {
	node := &agentFlags{extra: f.extra}
	cmd := &cobra.Command{Use: "agent"}
	node.register(cmd.Flags())
	addConfigFlag(cmd)
	// The section [main] may hold the server's settings too. Their names are learnt from the server command, a sibling of this one.
	root := &cobra.Command{}
	root.AddCommand(cmd, newServerCommand(f.extra))
	config := cmd.Flags().Lookup("config")
	if f.config == "" {
		f.config = config.DefValue
	}
	_, err := os.Stat(f.config)
	// A file named by --config must exist. This one may not have been written yet, so it counts as given only if it is there.
	config.Changed = !errors.Is(err, fs.ErrNotExist)
	err = config.Value.Set(f.config)
	for _, change := range changes {
		err = errors.Join(err, cmd.Flags().Set(change.Key, change.Value))
	}
	if err != nil {
		return nil, err
	}
	return node, node.complete(cmd)
}

func (f *configureFlags) enrolNow(cmd *cobra.Command, node *agentFlags) (err error) {
	cfg := node.identity
	if nodeidentity.Enrolled(cfg.SSLDir) && !f.replace {
		return fmt.Errorf("this machine has enrolled already, and its certificate is in %s", cfg.SSLDir)
	}
	cfg.Token = f.token
	cfg.WaitForCert = 0
	cfg.Log = node.logger(cmd)
	if cfg.Certname == "" {
		if cfg.Certname, err = hostCertname(cmd.Context()); err != nil {
			return err
		}
	}
	return nodeidentity.Enrol(cmd.Context(), cfg)
}
