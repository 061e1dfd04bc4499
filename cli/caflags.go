package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/cli/internal/settings"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/bootstrap"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/services/ca"
)

// caDir is where a server keeps its certificate authority.
func caDir(dataDir string) string { return filepath.Join(dataDir, "ca") }

// caFlags are the server's flags for its certificate authority.
type caFlags struct{ cfg ca.Config }

func (f *caFlags) register(flags *pflag.FlagSet) {
	f.cfg.NodeLifetime = ca.DefaultNodeLifetime
	flags.StringVar(&f.cfg.Autosign, "autosign", "false", "sign requests automatically: true, or a `file` that is an autosign.conf or a policy executable")
	flags.Var((*lifetime)(&f.cfg.NodeLifetime), "ca-ttl", "how long a node's certificate lasts; it is renewed half-way")
	flags.BoolVar(&f.cfg.AllowAuthorizationExtensions, "allow-authorization-extensions", false, "let any node ask for extensions such as pp_auth_role")
	flags.Float64Var(&f.cfg.EnrolRate, "enrol-rate", ca.DefaultEnrolRate, "the `number` of requests to enrol without a token that are accepted each second")
}

// config returns the CA's configuration. servers are the addresses at which the CA reaches the bus, and advertise are the addresses at
// which nodes reach it.
func (f *caFlags) config(dataDir string, servers, advertise []string, log zerolog.Logger) ca.Config {
	cfg := f.cfg
	cfg.Dir = caDir(dataDir)
	cfg.Servers = servers
	cfg.Advertise = advertise
	cfg.Log = log
	return cfg
}

// joinCommand makes a token, and returns the one command with which a node joins.
func joinCommand(ctx context.Context, caller rpc.Caller) (string, error) {
	created, err := api.CreateToken.Call(ctx, caller, api.TokenRequest{})
	if err != nil {
		return "", err
	}
	return agentCommand(created), nil
}

func agentCommand(created api.CreatedToken) string {
	servers := bootstrap.InvitationOf(created).Server
	// A shell would take the brackets of an IPv6 address for a pattern.
	if strings.Contains(servers, "[") {
		servers = "'" + servers + "'"
	}
	command := fmt.Sprintf("bunraku agent --server %s --token %s", servers, created.Token)
	if created.Certname != "" {
		command += " --certname " + created.Certname
	}
	return command
}

// lifetime is a flag for a length of time as Puppet writes them: 90d, 5y, or a number of seconds.
type lifetime time.Duration

func (l *lifetime) Type() string { return "duration" }

func (l *lifetime) String() string { return (*settings.Duration)(l).String() }

func (l *lifetime) Set(text string) error {
	d, err := settings.ParseDuration(text)
	if err != nil || d < time.Second || d > 100*pki.Year {
		return errors.New("give a length of time such as 30m, 12h, 90d or 5y")
	}
	*l = lifetime(d)
	return nil
}
