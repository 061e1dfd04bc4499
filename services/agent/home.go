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
	// backupJournalFile lists the backups of the current run until they are spooled.
	backupJournalFile = "backups.jsonl"
	// maxReason is the longest reason for disabling or pausing, in bytes.
	maxReason = 500

	// lockPoll is how often a lock that is taken is tried again.
	lockPoll = 50 * time.Millisecond
	// lockNotice is how long the agent waits for a lock before it logs that it is waiting.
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

// state is the data that an agent keeps between runs. Only the holder of the run lock changes it.
type state struct {
	// Scheduled is when the last scheduled run began.
	Scheduled time.Time `json:"scheduled,omitzero"`
	// Repeat says that a stop cut the last scheduled run short, so that the next start does it again.
	Repeat bool `json:"repeat,omitempty"`
	// Paused is the reason for the fleet's pause, as the node last heard it. It stays in force while the server cannot be reached.
	Paused string `json:"paused,omitempty"`
	// CacheWithdrawn says that the cached catalog must not be applied, though it could not be removed.
	CacheWithdrawn bool `json:"cache_withdrawn,omitempty"`
	// Running is the start of the current run's report. If the agent dies, the next start finds it and reports the run as failed.
	Running *events.Report `json:"running,omitempty"`
	// Finished is the result of the last requested run, until the dispatcher has it.
	Finished    *api.FinishedRun `json:"finished,omitempty"`
	LastRun     api.LastRun      `json:"last_run,omitzero"`
	LastNoopRun api.LastRun      `json:"last_noop_run,omitzero"`
}

// readState fails only if the file has a newer format, or the machine is short of memory or file descriptors. A damaged file
// counts as empty, since losing the state costs only one early run.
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

// update changes the state. A failure does not stop a run, since the run itself may free the disk.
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

// finishRun spools a run's report, and only then saves that the run is over, so that a crash between the two loses no report.
func (n *node) finishRun(report events.Report, outcome events.NodeState) {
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

// lockRuns waits for the run lock. If an earlier process died while holding it, its run is reported as failed.
func (n *node) lockRuns(ctx context.Context) (unlock func(), err error) {
	unlock, err = waitForLock(ctx, n.home.path("run.lock"), n.logWaiting)
	if err != nil {
		return nil, err
	}
	if err := n.recoverEarlierRuns(); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// recoverEarlierRuns spools the report and the backups of a run whose process died. It fails if it cannot read the files that the run left,
// since the next run would overwrite it.
func (n *node) recoverEarlierRuns() error {
	s, err := n.home.readState()
	if err != nil {
		return err
	}
	if s.Running == nil || slices.Contains(n.reported, s.Running.RunID) {
		// If backups wait in memory, the journal is still their only copy on disk, and must stay.
		if n.spoolSender.unspooled.holds(spool.Backups) {
			return nil
		}
		// A full disk may have kept backups out of the spool, or their run out of the state, so the journal is read even so.
		return n.forwardJournalledBackups()
	}
	n.cfg.Log.Warn().Str("run", s.Running.RunID).Msg("the agent ended during its last run, which is reported as failed")
	if err := n.spoolSender.spool.Tidy(); err != nil {
		n.cfg.Log.Warn().Err(err).Msg("cannot tidy the spool")
	}
	if err := n.forwardJournalledBackups(); err != nil {
		return err
	}
	finished, report := runevents.Abandoned(*s.Running, "the agent ended during this run, so what it changed is not known")
	n.spoolSender.post(spool.Events, []events.Event{finished})
	n.finishRun(report, events.NodeFailed)
	return nil
}

func (n *node) logWaiting() {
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

// disabledState is the content of the file that disables the agent.
type disabledState struct {
	Reason string `json:"reason"`
}

// Disable keeps the agent of a vardir from starting runs, until [Enable]. It needs no bus.
func Disable(varDir, reason string) error {
	h, err := openHome(varDir)
	if err != nil {
		return err
	}
	reason = bus.ClipTo(strings.TrimSpace(reason), maxReason)
	return stored.Write(h.path(disabledFile), disabledState{Reason: reason})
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
	var d disabledState
	switch err := stored.Read(h.path(disabledFile), &d); {
	case errors.Is(err, fs.ErrNotExist):
		return ""
	case err != nil:
		return bus.ClipTo(err.Error(), maxReason)
	}
	return cmp.Or(d.Reason, "no reason given")
}
