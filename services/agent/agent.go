// Package agent is the service that runs on a managed node. On a schedule, and when
// a run is requested, it sends the node's facts to the compiler, applies the catalog
// that comes back, streams an event for each resource, and delivers a report.
//
// A run never waits for the bus to accept its messages. Events, reports and backups that must arrive go through the spool, a queue on disk.
// If the server cannot be reached, a scheduled run applies the cached catalog.
//
// An agent uses only core NATS, under subjects that end in its node's name. It
// trusts only the replies to its own calls.
//
// To read the code, start at daemon.go, which decides when to run, and run.go, which does one run.
// fetch.go, plugins.go and cache.go get the catalog. outbox.go, progress.go and spool_sender.go send the results.
// home.go has the agent's state and the run lock, which lets one process at a time run on a vardir.
package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/internal/node/runhooks"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// stopGrace is how long a stopping agent tries to deliver its last report.
const stopGrace = 5 * time.Second

// Config describes an agent.
type Config struct {
	// Conn is the agent's own connection, which need not be up. It remains the caller's to close.
	Conn *nats.Conn
	// WhyAway, if set, says why Conn is not connected: see [Connection.WhyAway].
	WhyAway func() error
	// Refusals, if set, is signalled when a server refuses the node's connection: see [Connection.Refusals].
	Refusals <-chan struct{}
	// IsRevoked, if set, asks the server whether the node's certificate is revoked. It must not need Conn.
	IsRevoked func(ctx context.Context) (bool, error)
	Log       zerolog.Logger
	// Node is the node's name.
	Node string
	// Version is the program's version, for the list of nodes.
	Version string
	// VarDir holds the state that lasts between runs, local backups included.
	VarDir string
	// Settings are the Puppet settings that custom facts and deferred functions can read. Each run adds its own noop.
	Settings *value.Hash
	// HTTPSIdentity is for other file servers, and for the requests of deferred functions, as in [lang.Options].
	HTTPSIdentity func() (tls.Certificate, []*x509.Certificate, error)
	// FormerVardirs are the folders in which deferred functions kept their data before VarDir.
	FormerVardirs []string
	// Retention limits the local backups.
	Retention backupindex.Retention
	// Types are the resource types that the agent can apply.
	Types []resource.Type
	// Functions add to the built-in ones that a Deferred value can call.
	Functions []lang.Function
	// Facts gathers the node's facts, at least once for each run. It is given the node's copy of its environment's plugins.
	Facts func(ctx context.Context, plugins *lang.Environment) (*value.Hash, error)

	// RunInterval is the time between scheduled runs. With zero there are none.
	RunInterval time.Duration
	// SplayLimit is the first part of each interval, over which the fleet's runs are spread.
	SplayLimit time.Duration
	// Environment is the environment to ask for. Without it the server chooses.
	Environment string
	// UseCache makes a run apply the cached catalog if it gets no new one. A requested run never does.
	UseCache bool
	// OnlyCache makes a run apply the cached catalog, and ask for a new one only if there is none.
	OnlyCache bool
	// PuppetCatalogs are the folders in which Puppet's own agent may have cached a catalog. With OnlyCache, a run fails if only
	// Puppet has one.
	PuppetCatalogs []string
	// PuppetLocks are files of `puppet agent --disable`. While one exists, the agent is disabled.
	PuppetLocks []string
	// StrictEnvironment refuses a catalog from another environment than Environment, or by default production.
	StrictEnvironment bool
	// Hooks are run before and after each run.
	Hooks runhooks.Commands
	// RunTimeout, if set, interrupts a run that takes longer.
	RunTimeout time.Duration
	// KeepCache makes the run a trial of its environment: the catalog is not cached, and other nodes do not collect its exports.
	KeepCache bool
	// IgnorePause lets a single run go ahead while the fleet is paused.
	IgnorePause bool
	// RetryTimeout, if set, is how long a run retries a failing call, in place of a time that suits the kind of run.
	RetryTimeout time.Duration

	// Noop makes every run change nothing, except resources that say noop => false.
	Noop bool
	// ForceNoop makes every run change nothing, whatever its request and its resources say.
	ForceNoop bool
	// Tags, SkipTags, IgnoreSchedules, LazyDeferred and NoBatches are as in [apply.Options]. A request's tags replace Tags.
	Tags, SkipTags                           []string
	IgnoreSchedules, LazyDeferred, NoBatches bool
	// AcceptNativeTypes names the Types that are used in place of a module's Ruby, even if that Ruby is not a version that they
	// were checked against.
	AcceptNativeTypes []string
	// ShowDiff puts the changes to files that are not secret in events.
	ShowDiff bool
	// ChangesOnly leaves unchanged resources out of the live progress.
	ChangesOnly bool
	// ExcludeUnchanged leaves unchanged resources out of the report, which still counts them.
	ExcludeUnchanged bool
	// OnDrift is what to do about managed files that were edited by hand.
	OnDrift apply.DriftPolicy
	// Watch makes a daemon act on a hand edit as it happens.
	Watch bool
	// OwnService is the system service that a daemon runs as, so that a catalog can restart it safely. By default its name is not
	// known.
	OwnService *command.OwnService
	// Observer follows each run on this machine.
	Observer apply.Observer
	// AfterRun, if set, is called when a daemon's run is over and holds no more memory.
	AfterRun func()
}

// node holds the state that a daemon and a single run (--onetime) both need.
type node struct {
	cfg         Config
	caller      rpc.Caller
	home        home
	spoolSender *spoolSender
	// progress keeps the node within the server's limit on progress events.
	progress bus.ProgressAllowance
	// daemonID and bootID let the dispatcher notice two machines with one certificate. daemonID is empty for a single run.
	daemonID, bootID string
	// changed is raised when the state changes, so that a heartbeat is sent at once.
	changed signal
	// wake is raised when the daemon should look for work.
	wake signal
	// isHeard says that the last heartbeat was answered. Heartbeats then take the place of polling for work.
	isHeard atomic.Bool
	// reported holds the IDs of finished runs that the state file may still show as running, because it could not be saved.
	reported []string
	// unsavedPause is the latest reason for the fleet's pause, or "" for no pause, if it could not be saved. Otherwise it is nil.
	unsavedPause *string
	// helpers are the goroutines of the spool sender and the heartbeat. They go on after a run is interrupted.
	helpers     sync.WaitGroup
	stopHelpers context.CancelFunc
}

func newNode(cfg Config) (*node, error) {
	if err := events.CheckNode(cfg.Node); err != nil {
		return nil, err
	}
	if cfg.Conn == nil || cfg.Facts == nil || cfg.VarDir == "" {
		return nil, errors.New("an agent needs a connection, a source of facts and a folder for its state")
	}
	home, err := openHome(cfg.VarDir)
	if err != nil {
		return nil, err
	}
	if _, err := home.readState(); err != nil {
		return nil, err
	}
	n := &node{
		cfg:      cfg,
		caller:   rpc.NodeCaller(cfg.Conn, cfg.Node),
		home:     home,
		changed:  newSignal(),
		wake:     newSignal(),
		bootID:   bootID(),
		progress: bus.NewProgressAllowance(),
	}
	n.spoolSender = newSpoolSender(n)
	return n, nil
}

// startHelpers starts the spool sender and the heartbeat. They go on until [node.leave].
func (n *node) startHelpers(ctx context.Context, daemon bool) {
	ctx, n.stopHelpers = context.WithCancel(context.WithoutCancel(ctx))
	n.helpers.Go(func() { n.spoolSender.serve(ctx) })
	n.helpers.Go(func() { n.sendHeartbeats(ctx, daemon) })
}

// leave stops the helpers, and tells the dispatcher that this process is ending.
func (n *node) leave(daemon bool) {
	n.stopHelpers()
	n.helpers.Wait()
	n.spoolSender.close()
	ctx, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	last := n.presence(daemon)
	last.Daemon = false
	// If this is lost, the dispatcher notices the missing heartbeats.
	_, _ = n.sendHeartbeat(ctx, last)
}

// Result is the outcome of a single run.
type Result struct {
	events.RunFinished
	// Applied is nil if the run had no catalog to apply.
	Applied *apply.Report
	// Spooled says that the report, or something else, is left for a later run or the daemon to deliver.
	Spooled bool
	// interrupted says that a stop cut the run short.
	interrupted bool
}

// RunOnce does one run, after any run that is in progress, and delivers the spooled items. It works beside a daemon.
// An error means that there was no run.
func RunOnce(ctx context.Context, cfg Config) (Result, error) {
	n, err := newNode(cfg)
	if err != nil {
		return Result{}, err
	}
	unlock, err := n.lockRuns(ctx)
	if err != nil {
		return Result{}, err
	}
	const isDaemon = false
	n.startHelpers(ctx, isDaemon)
	defer n.leave(isDaemon)
	if reason := n.home.disabled(); reason != "" {
		err = fmt.Errorf("the agent is disabled (%s); `bunraku agent --enable` lets it run again", reason)
	} else if reason := puppetLock(cfg.PuppetLocks); reason != "" {
		err = fmt.Errorf("the agent is disabled (%s); %s", reason, puppetLockAdvice)
	} else {
		err = n.checkPause(ctx)
	}
	if err != nil {
		unlock()
		n.spoolSender.flush(ctx)
		return Result{}, err
	}
	retryTimeout := onceRetryTimeout
	if !cfg.Conn.IsConnected() {
		// Connecting has only just failed on every server, so long retries are unlikely to help.
		retryTimeout = time.Second
	}
	result := n.run(ctx, runSpec{retryTimeout: retryTimeout, isSingle: true})
	unlock()
	isDelivered := n.spoolSender.flush(ctx)
	result.Spooled = !isDelivered
	return result, nil
}

// signal wakes a goroutine. Raising it several times before the goroutine looks wakes it only once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
