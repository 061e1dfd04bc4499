package compiler

import (
	"cmp"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/node/localcontent"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// The defaults of [Config].
const (
	DefaultCompileTimeout    = 2 * time.Minute
	DefaultCommandTimeout    = 30 * time.Second
	DefaultMaxEnvironments   = 16
	DefaultDeployConcurrency = 20
)

// maxTimeout leaves time to answer before the node gives up on its call.
const maxTimeout = 4 * time.Minute

// Config describes an instance of the service.
type Config struct {
	// Conn is the service's own connection. It remains the caller's to close.
	Conn *nats.Conn
	// Log also receives the messages that the Puppet code logs.
	Log zerolog.Logger

	// Environment holds the options that all environments share, and names the default environment. Without an
	// EnvironmentPath, that is the only environment.
	Environment lang.Options
	// Types are the resource types by which a [Preview] works out what a change does. Nil means the built-in ones.
	Types []resource.Type
	// EnvironmentPath lists folders of environments. The first folder that has an environment of the wanted name wins.
	EnvironmentPath []string
	// IgnoreAgentEnvironment leaves the choice to the classifier and the default.
	IgnoreAgentEnvironment bool
	// MaxEnvironments is how many environments are kept parsed while no compile uses them.
	MaxEnvironments int
	// Settle is how long changed code must stay unchanged before it is compiled. DeployPause is used in its place for
	// code that has changed since r10k last finished.
	Settle, DeployPause time.Duration

	// FileServerConfig is the path of fileserver.conf, which need not exist.
	FileServerConfig string
	// OwnServers are the hosts, with any port, that mean this server in an address such as puppet://HOST/modules/ntp/ntp.conf. The host
	// "puppet" and the fact servername always mean this server.
	OwnServers []string

	// DeployRuns triggers runs after a deploy has settled, on the nodes whose catalogs it changes. At most DeployConcurrency nodes of one
	// environment run at once, and zero means the default.
	DeployRuns        bool
	DeployConcurrency int

	// Classifier is an external node classifier's program and first arguments, if there is one.
	Classifier []string
	// TrustedExternal is the program, or folder of programs, behind $trusted['external'].
	TrustedExternal string
	// CommandTimeout bounds each run of the classifier or of a trusted external command.
	CommandTimeout time.Duration
	// NoCertificates says that the bus has no certificate authority, so that nodes have
	// no extensions. Otherwise a node gets no catalog unless the authority vouches for it.
	NoCertificates bool

	// NoExportRuns keeps this instance from requesting runs for the collectors of exports that change.
	NoExportRuns bool
	// ExportDebounce is how long exports must stay unchanged before their collectors run, and ExportConcurrency is how
	// many such runs may be under way. ExportExpiry is how long a node may be silent and keep its exports; if
	// negative, it is for ever. For each, zero means the default.
	ExportDebounce, ExportExpiry time.Duration
	ExportConcurrency            int

	// Workers is how many catalogs are compiled at once. Zero means one for each CPU.
	Workers int
	// CompileTimeout bounds one compile.
	CompileTimeout time.Duration
	// QuoteCode adds the offending line to a compile error. The line may hold a
	// secret, and the error goes to the node and into the stream of recorded events.
	QuoteCode bool

	// alias, if set, is the name under which a preview compiles any environment. otherDir is the folder of the
	// preview's other side.
	alias, otherDir string
}

// complete fills in the defaults, and refuses settings that could never work.
func (c *Config) complete() error {
	c.Environment.Name = cmp.Or(c.Environment.Name, "production")
	c.Workers = cmp.Or(max(c.Workers, 0), runtime.GOMAXPROCS(0))
	c.MaxEnvironments = cmp.Or(max(c.MaxEnvironments, 0), DefaultMaxEnvironments)
	c.CompileTimeout = cmp.Or(c.CompileTimeout, DefaultCompileTimeout)
	c.CommandTimeout = cmp.Or(c.CommandTimeout, DefaultCommandTimeout)
	c.DeployConcurrency = cmp.Or(c.DeployConcurrency, DefaultDeployConcurrency)
	if c.DeployConcurrency < 0 {
		return fmt.Errorf("the concurrency of runs for deploys cannot be %d", c.DeployConcurrency)
	}
	for _, timeout := range []time.Duration{c.CompileTimeout, c.CommandTimeout} {
		if timeout < 0 || timeout > maxTimeout {
			return fmt.Errorf("a time-out of the compiler is between 0 and %s, not %s", maxTimeout, timeout)
		}
	}
	if len(c.Classifier) > 0 && !filepath.IsAbs(c.Classifier[0]) {
		return fmt.Errorf("the node classifier needs an absolute path, not '%s'", c.Classifier[0])
	}
	if c.TrustedExternal != "" && !filepath.IsAbs(c.TrustedExternal) {
		return fmt.Errorf("the trusted external command needs an absolute path, not '%s'", c.TrustedExternal)
	}
	if _, err := localcontent.ReadMounts(c.FileServerConfig); err != nil {
		return err
	}
	c.OwnServers = serverNames(c.OwnServers)
	isEmpty := func(folder string) bool { return folder == "" }
	c.EnvironmentPath = slices.DeleteFunc(slices.Clone(c.EnvironmentPath), isEmpty)
	return nil
}

// serverNames spells hosts as [localcontent.ServerName] does, and leaves out empty ones. It adds Puppet's default server.
func serverNames(hosts []string) []string {
	names := []string{localcontent.ServerName("puppet")}
	for _, host := range hosts {
		if name := localcontent.ServerName(host); name != "" {
			names = append(names, name)
		}
	}
	return names
}
