package cli

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/cli/internal/settings"
	"github.com/bunraku-project/bunraku/internal/identity/nodeidentity"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/services/agent"
)

// agentFlags are the settings of `bunraku agent`.
type agentFlags struct {
	extra Options
	// The flags that need no conversion are stored straight into run and identity.
	run       agent.Config
	identity  nodeidentity.Config
	gathering gatherFlags
	former    formerVardirFlags
	// puppet is puppet.conf, for the settings that have no flag.
	puppet     settings.PuppetAgent
	puppetLock string
	// logging is used only for --verbose and --debug.
	logging                          environmentFlags
	confDir, disable                 string
	test, onetime, detailedExitCodes bool
	enable, preprocessDeferred       bool
	noNoop, noCache, noSplay         bool
}

func (f *agentFlags) register(flags *pflag.FlagSet) {
	f.identity.WaitForCert = 2 * time.Minute
	f.run.RunInterval = defaultRunInterval
	flags.StringSliceVar(&f.identity.Servers, "server", nil, "the bus's `addresses`, as HOST:PORT,...; the node remembers them")
	flags.StringVar(&f.identity.Token, "token", "", "a one-time `token` to enrol with")
	flags.StringVar(&f.identity.CAFingerprint, "ca-fingerprint", "", "the CA's `fingerprint`, to enrol with no token")
	flags.StringVar(&f.identity.Certname, "certname", "", "the node's `name` (default that of its certificate, or its full host name)")
	flags.Var((*settings.Duration)(&f.identity.WaitForCert), "waitforcert", "the longest pause between attempts to enrol; 0 tries only once, which is the default with --onetime")
	flags.StringVar(&f.identity.SSLDir, "ssldir", "", "`folder` for the node's identity (default VARDIR/ssl)")
	flags.StringVar(&f.identity.PuppetSSLDir, "puppet-ssldir", "", "`folder` of a Puppet certificate to adopt (default Puppet's ssldir)")
	flags.StringVar(&f.identity.CSRAttributes, "csr-attributes", "", "`file` of attributes for the certificate (default CONFDIR/csr_attributes.yaml)")
	flags.StringVar(&f.confDir, "confdir", defaultConfDir, "`folder` that holds puppet.conf")
	flags.StringVar(&f.run.VarDir, "vardir", "", "`folder` for the state that is kept between runs (default /var/lib/bunraku, or ~/.local/state/bunraku)")

	flags.Var((*runInterval)(&f.run.RunInterval), "runinterval", "the time between runs, or never")
	flags.Var((*settings.Duration)(&f.run.SplayLimit), "splaylimit", "spread the nodes' runs over this much of the start of each interval (default the whole interval)")
	flags.StringVar(&f.run.Environment, "environment", "", "the `name` of the environment to ask for (default the server's choice)")
	flags.BoolVar(&f.run.UseCache, "usecacheonfailure", true, "apply the cached catalog when there is no new one")
	flags.BoolVar(&f.run.OnlyCache, "use-cached-catalog", false, "apply the cached catalog, and ask for a new one only if there is none")
	flags.BoolVar(&f.run.StrictEnvironment, "strict-environment-mode", false, "refuse a catalog from another environment than the one asked for")
	flags.Var((*settings.Duration)(&f.run.RunTimeout), "runtimeout", "the time after which a run is interrupted (default none)")
	flags.StringVar(&f.puppetLock, "agent-disabled-lockfile", "", "the lock `file` of 'puppet agent --disable', which disables this agent too, or '' for none (default Puppet's)")
	registerHooks(flags, &f.run.Hooks)
	flags.BoolVar(&f.run.Noop, "noop", false, "show what would change, and change only what says noop => false")
	flags.StringSliceVar(&f.run.Tags, "tags", nil, "apply only the resources with one of these `tags`")
	flags.StringSliceVar(&f.run.SkipTags, "skip-tags", nil, "skip the resources with one of these `tags`")
	flags.BoolVar(&f.run.IgnoreSchedules, "ignoreschedules", false, "apply resources whatever their schedules say")
	flags.BoolVar(&f.run.ExcludeUnchanged, "exclude-unchanged-resources", false, "leave unchanged resources out of reports, which still count them")
	flags.Var((*progressMode)(&f.run.ChangesOnly), "progress", "which `resources` are sent as live progress: all or changes")
	flags.BoolVar(&f.run.ShowDiff, "show-diff", false, "show and report the changes to files that are not secret")
	flags.Var(&f.run.OnDrift, "on-drift", onDriftUsage)
	flags.BoolVar(&f.run.Watch, "watch", false, "act on a hand edit as it happens, and not at the next run")
	flags.BoolVar(&f.run.NoBatches, "no-package-batches", false, "call the package manager once for each package, and not once for adjacent ones")
	flags.BoolVar(&f.preprocessDeferred, "preprocess-deferred", true, "resolve Deferred values before the run, and not as each resource is applied")
	flags.BoolVar(&f.gathering.legacy, "include-legacy-facts", true, "include the legacy facts, such as osfamily")
	f.gathering.register(flags)
	registerAcceptedTypes(flags, &f.run.AcceptNativeTypes, f.extra.allSchemas())
	f.former.register(flags)
	f.former.registerPuppetVarDir(flags)
	f.run.Retention = backupindex.NodeRetention()
	registerRetention(flags, &f.run.Retention)
	flags.BoolVarP(&f.logging.verbose, "verbose", "v", false, "also show messages of level info")
	flags.BoolVarP(&f.logging.debug, "debug", "d", false, "show messages of every level")
	flags.BoolVar(&f.detailedExitCodes, "detailed-exitcodes", false, "end a single run with 2 for changes, 4 for failures and 6 for both")

	flags.BoolVarP(&f.onetime, "onetime", "o", false, "do one run, now, and exit")
	flags.BoolVarP(&f.test, "test", "t", false, "short for --onetime --verbose --detailed-exitcodes --show-diff --no-usecacheonfailure")
	flags.StringVar(&f.disable, "disable", "", "start no runs until --enable; a `reason` may follow")
	flags.Lookup("disable").NoOptDefVal = "no reason given"
	flags.BoolVar(&f.enable, "enable", false, "undo --disable")
	flags.BoolVar(&f.noNoop, "no-noop", false, "make changes even if the settings say noop")
	flags.BoolVar(&f.noCache, "no-usecacheonfailure", false, "never apply the cached catalog")
	flags.BoolVar(&f.noSplay, "no-splay", false, "short for --splaylimit 0")
	flags.Bool("no-daemonize", false, "accepted for compatibility with Puppet: the agent always stays in the foreground")
	settings.CommandLineOnly(flags, "onetime", "test", "disable", "enable", "no-noop", "no-usecacheonfailure", "no-splay", "no-daemonize")
}

// complete reads the files of settings, and fills in the settings that are derived from the flags.
func (f *agentFlags) complete(cmd *cobra.Command) (err error) {
	flags := cmd.Flags()
	f.onetime = f.onetime || f.test
	waitsForCert := !f.onetime || flags.Changed("waitforcert")
	// The environment in the files is read even if --environment is given, to tell whether this run is a trial of another one.
	environment := flags.Lookup("environment")
	asked := f.run.Environment
	given := environment.Changed
	f.run.Environment = ""
	environment.Changed = false
	if err := applySettings(cmd, "agent"); err != nil {
		return err
	}
	if err := f.findPuppetsGuards(flags); err != nil {
		return err
	}
	if given {
		f.run.KeepCache = f.onetime && asked != f.run.Environment
		f.run.Environment = asked
	}
	if !waitsForCert {
		f.identity.WaitForCert = 0
	}
	if f.test {
		f.logging.verbose = true
		f.detailedExitCodes = true
		f.run.ShowDiff = true
		f.noCache = true
		f.run.IgnorePause = true
	}
	f.run.Noop = f.run.Noop && !f.noNoop
	f.run.UseCache = f.run.UseCache && !f.noCache
	f.run.LazyDeferred = !f.preprocessDeferred
	if f.noSplay {
		f.run.SplayLimit = 0
	} else if !flags.Changed("splaylimit") {
		f.run.SplayLimit = f.run.RunInterval
	}
	for _, list := range [][]string{f.run.Tags, f.run.SkipTags, f.identity.Servers} {
		for i := range list {
			list[i] = strings.TrimSpace(list[i])
		}
	}
	if f.run.VarDir == "" {
		if f.run.VarDir, err = defaultVarDir(); err != nil {
			return err
		}
	}
	f.run.VarDir, err = filepath.Abs(f.run.VarDir)
	f.identity.SSLDir = cmp.Or(f.identity.SSLDir, filepath.Join(f.run.VarDir, "ssl"))
	f.identity.CSRAttributes = cmp.Or(f.identity.CSRAttributes, filepath.Join(f.confDir, "csr_attributes.yaml"))
	return err
}

// defaultRunInterval is the same as in Puppet.
const defaultRunInterval = 30 * time.Minute

// runInterval is the value of --runinterval, in which "never" is zero.
type runInterval time.Duration

func (r *runInterval) Set(text string) error {
	if text == "never" {
		*r = 0
		return nil
	}
	interval, err := settings.ParseDuration(text)
	if err == nil && interval < time.Second {
		// 0 is refused, since to Puppet it means running without a pause, and many people take it for never.
		err = errors.New("give 1s or more, or 'never' for an agent that runs only on request")
	}
	*r = runInterval(interval)
	return err
}

func (*runInterval) Type() string { return "interval" }

func (r *runInterval) String() string {
	if *r == 0 {
		return "never"
	}
	return (*settings.Duration)(r).String()
}

// progressMode is the value of --progress. It is true if only changes are sent.
type progressMode bool

func (m *progressMode) Set(text string) error {
	if text != "all" && text != "changes" {
		return errors.New("give all or changes")
	}
	*m = text == "changes"
	return nil
}

func (*progressMode) Type() string { return "string" }

func (m *progressMode) String() string {
	if *m {
		return "changes"
	}
	return "all"
}
