package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/fleet/runevents"
	"github.com/bunraku-project/bunraku/internal/model/formatversion"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
	"github.com/bunraku-project/bunraku/internal/sys/filelock"
	"github.com/bunraku-project/bunraku/services/agent/internal/spool"
	"github.com/bunraku-project/bunraku/services/agent/internal/stored"
)

const (
	stateFile    = "state.json"
	daemonLock   = "daemon.lock"
	disabledFile = "disabled.json"
	notedFile    = "backups.jsonl"
	maxReason    = 500

	lockPoll = 50 * time.Millisecond
	// lockNotice is how long a wait for a lock goes unmentioned.
	lockNotice = time.Second
)

// home is the agent's own folder in the vardir, which only its owner can enter.
type home string

func openHome(varDir string) (home, error) {
	h := home(filepath.Join(varDir, "agent"))
	if err := os.MkdirAll(varDir, 0o755); err != nil {
		return h, err
	}
	if err := os.MkdirAll(h.path("spool"), 0o700); err != nil {
		return h, err
	}
	return h, os.Chmod(string(h), 0o700)
}

func (h home) path(names ...string) string { return filepath.Join(string(h), filepath.Join(names...)) }

// state is what an agent remembers. Only the holder of the run lock changes it.
type state struct {
	// Scheduled is when the last scheduled run began.
	Scheduled time.Time `json:"scheduled,omitzero"`
	// Repeat says that a stop cut the last scheduled run short, so that the next start does it again.
	Repeat bool `json:"repeat,omitempty"`
	// Paused is why the fleet was paused when the node last heard. It holds while the server is away.
	Paused string `json:"paused,omitempty"`
	// CacheWithdrawn says that the cached catalog must not be applied, though it could not be removed.
	CacheWithdrawn bool `json:"cache_withdrawn,omitempty"`
	// Running is the start of the report of the run in hand.
	Running *events.Report `json:"running,omitempty"`
	// Finished is what the dispatcher has yet to hear.
	Finished    *api.FinishedRun `json:"finished,omitempty"`
	LastRun     api.LastRun      `json:"last_run,omitzero"`
	LastNoopRun api.LastRun      `json:"last_noop_run,omitzero"`
}

// readState fails only for a newer format, or a shortage. Losing the state costs one early run, so damage does not stop the agent.
func (h home) readState() (state, error) {
	var s state
	switch err := stored.Read(h.path(stateFile), &s); {
	case errors.Is(err, formatversion.ErrNewer), stored.IsShortage(err):
		return state{}, err
	case err != nil:
		s = state{}
	}
	return s, nil
}

// update changes the state. A failure does not stop a run, which may be what frees the disk.
func (n *node) update(change func(*state)) (saved bool) {
	s, err := n.home.readState()
	if err == nil {
		change(&s)
		err = stored.Write(n.home.path(stateFile), s)
	}
	if err != nil {
		n.cfg.Log.Error().Err(err).Msg("cannot save the agent's state")
	}
	n.changed.raise()
	return err == nil
}

// conclude spools a run's report, and only then notes that the run is over.
func (n *node) conclude(report events.Report, outcome events.NodeState) {
	n.spoolSender.post(spool.Report, runevents.Shrink(report, maxReport))
	saved := n.update(func(s *state) {
		last := api.LastRunOf(report)
		s.Running = nil
		if report.Noop {
			s.LastNoopRun = last
		} else {
			s.LastRun = last
		}
		if report.JobID != "" {
			s.Finished = &api.FinishedRun{JobID: report.JobID, State: outcome}
		}
	})
	n.reported = append(n.reported, report.RunID)
	if saved {
		n.reported = nil
	}
}

// takeTurn waits for the run lock, and reports any run whose process died holding it.
func (n *node) takeTurn(ctx context.Context) (unlock func(), err error) {
	unlock, err = waitForLock(ctx, n.home.path("run.lock"), n.sayWaiting)
	if err != nil {
		return nil, err
	}
	if err := n.settleEarlierRuns(); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// settleEarlierRuns fails if it cannot read what they left, since the next run would write over that.
func (n *node) settleEarlierRuns() error {
	s, err := n.home.readState()
	if err != nil {
		return err
	}
	if s.Running == nil || slices.Contains(n.reported, s.Running.RunID) {
		if n.spoolSender.unspooled.holds(spool.Backups) {
			return nil
		}
		return n.forwardNoted() // a full disk may have kept them out of the spool, or their run out of the state
	}
	n.cfg.Log.Warn().Str("run", s.Running.RunID).Msg("the agent ended during its last run, which is reported as failed")
	if err := n.spoolSender.spool.Tidy(); err != nil {
		n.cfg.Log.Warn().Err(err).Msg("cannot tidy the spool")
	}
	if err := n.forwardNoted(); err != nil {
		return err
	}
	finished, report := runevents.Abandoned(*s.Running, "the agent ended during this run, so what it changed is not known")
	n.spoolSender.post(spool.Events, []events.Event{finished})
	n.conclude(report, events.NodeFailed)
	return nil
}

func (n *node) sayWaiting() {
	n.cfg.Log.Warn().Msg("another run is in progress; waiting for it to end")
}

// waitForLock takes a lock, and calls slow once if that takes a while.
func waitForLock(ctx context.Context, path string, slow func()) (unlock func(), err error) {
	for waited := time.Duration(0); ; waited += lockPoll {
		if unlock, err = filelock.Try(path); err != nil || unlock != nil {
			return unlock, err
		}
		if waited == lockNotice {
			slow()
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}

type disabling struct {
	Reason string `json:"reason"`
}

// Disable keeps the agent of a vardir from starting runs, until [Enable]. It needs no bus.
func Disable(varDir, reason string) error {
	h, err := openHome(varDir)
	if err != nil {
		return err
	}
	return stored.Write(h.path(disabledFile), disabling{bus.ClipTo(strings.TrimSpace(reason), maxReason)})
}

// Enable undoes [Disable]. It leaves Puppet's locks, since Puppet would run again without them, and fails if there is one.
func Enable(varDir string, puppetLocks ...string) error {
	h, err := openHome(varDir)
	if err != nil {
		return err
	}
	if err := os.Remove(h.path(disabledFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := atomicfile.SyncDir(string(h)); err != nil {
		return err
	}
	if reason := puppetLock(puppetLocks); reason != "" {
		return fmt.Errorf("the agent is still disabled (%s); %s", reason, puppetLockAdvice)
	}
	return nil
}

// disabled returns why the agent is disabled, if it is. A file that cannot be read still disables it.
func (h home) disabled() string {
	var d disabling
	switch err := stored.Read(h.path(disabledFile), &d); {
	case errors.Is(err, fs.ErrNotExist):
		return ""
	case err != nil:
		return bus.ClipTo(err.Error(), maxReason)
	}
	return cmp.Or(d.Reason, "no reason given")
}
