package agent

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/fleet/runevents"
	"github.com/bunraku-project/bunraku/internal/node/ledger"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
	"github.com/bunraku-project/bunraku/services/agent/internal/filewatch"
	"github.com/bunraku-project/bunraku/services/agent/internal/spool"
)

// watchRetryTimeout is short, so that if the server cannot be reached, the cached catalog soon corrects an edit.
const watchRetryTimeout = time.Second

// editWatcher responds to hand edits as they happen. A notification from the kernel only makes it check the files. The ledger,
// which records what runs have written, decides what is an edit, so the writes of a run on the same vardir never count as one.
type editWatcher struct {
	*node
	watcher  filewatch.Watcher
	seen     *ledger.Sightings
	files    map[string]*watchedFile
	startRun func()
	// lastError is the last failure that was logged.
	lastError string
}

type watchedFile struct {
	filewatch.Backoff
	// handled is the edit that was last responded to, until the file is touched again.
	handled *ledger.State
	// waiting is set once the log has said that the response to an edit is delayed.
	waiting bool
}

func (n *node) watchFiles(ctx context.Context, startRun func()) {
	s := &editWatcher{node: n, seen: ledger.NewSightings(), files: map[string]*watchedFile{}, startRun: startRun}
	defer s.watcher.Close()
	for ctx.Err() == nil {
		began := time.Now()
		next := s.check(ctx)
		// A slow check is followed by a rest of the same length, so that a large file that is being written does not keep a processor busy.
		const shortestRest = 50 * time.Millisecond
		const longestRest = 500 * time.Millisecond
		if rest := min(time.Since(began), longestRest); rest > shortestRest {
			select {
			case <-ctx.Done():
			case <-time.After(rest):
			}
		}
		waiting, cancel := context.WithDeadline(ctx, next)
		for path := range s.watcher.Wait(waiting) {
			if file := s.files[path]; file != nil {
				file.handled = nil
			}
		}
		cancel()
	}
}

// check responds to new edits, and returns the latest time at which to check again.
func (s *editWatcher) check(ctx context.Context) (next time.Time) {
	// Some changes cause no notification, such as those made through another mount or hard link.
	next = time.Now().Add(time.Minute)
	edits, err := s.survey(ctx)
	if err == nil && slices.ContainsFunc(edits, s.isNew) {
		edits, err = s.confirm(ctx)
	}
	if err != nil {
		s.logError(ctx, err, "cannot look for hand edits")
		return next
	}
	drift := apply.Drift{Policy: s.cfg.OnDrift}
	now := time.Now()
	for _, edit := range edits {
		if !s.isNew(edit) {
			continue
		}
		if s.files[edit.Path] == nil {
			s.files[edit.Path] = &watchedFile{}
		}
		file := s.files[edit.Path]
		if now.Before(file.Until()) {
			if !file.waiting {
				s.cfg.Log.Warn().Str("path", edit.Path).Time("until", file.Until()).Msg("something keeps changing a managed file; backing off")
			}
			file.waiting = true
			continue
		}
		file.Answer(now)
		file.handled = &edit.Found
		file.waiting = false
		s.cfg.Log.Warn().Str("path", edit.Path).Msg("a managed file was changed by hand")
		drift.Files = append(drift.Files, apply.EditedFile(edit.Summary()))
	}
	for _, file := range s.files {
		file.waiting = file.waiting && now.Before(file.Until())
		if file.waiting && file.Until().Before(next) {
			next = file.Until()
		}
	}
	if drift.Files != nil {
		s.respond(drift)
	}
	return next
}

// survey watches the files that the ledger lists, and then finds the edits. It repeats while new watches are added, so that no
// change falls between the two steps.
func (s *editWatcher) survey(ctx context.Context) ([]ledger.Edit, error) {
	for grown := true; grown && ctx.Err() == nil; {
		// The ledger itself is watched too, since a run may add files to it.
		const followLinks = true
		varDir := safefs.Resolve(s.cfg.VarDir, followLinks)
		paths := []string{ledger.Path(varDir)}
		managed, err := ledger.Open(s.cfg.VarDir, nil)
		if err == nil {
			paths = append(paths, managed.Paths()...)
			maps.DeleteFunc(s.files, func(path string, _ *watchedFile) bool {
				_, known := managed.Record(path)
				return !known
			})
		}
		if grown, err = s.watcher.Set(paths); err != nil {
			s.logError(ctx, err, "cannot watch every managed file, and so looks at them each second; the limits fs.inotify.* may be too low")
		}
	}
	return ledger.Survey(ctx, s.cfg.VarDir, s.seen)
}

// isNew reports whether an edit has yet to be responded to.
func (s *editWatcher) isNew(edit ledger.Edit) bool {
	file := s.files[edit.Path]
	return file == nil || file.handled == nil || file.handled.SHA256 != edit.Found.SHA256
}

// confirm waits for any run to end, and then finds the edits again: the run may record a change as its own, or correct it. The
// lock is taken only when there seems to be an edit, since `bunraku apply` fails while it is held.
func (s *editWatcher) confirm(ctx context.Context) ([]ledger.Edit, error) {
	unlock, err := waitForLock(ctx, ledger.LockPath(s.cfg.VarDir), func() {})
	if err != nil {
		return nil, err
	}
	unlock()
	return ledger.Survey(ctx, s.cfg.VarDir, s.seen)
}

// respond starts a run, or only reports the edits if that is the policy or the agent is disabled.
func (s *editWatcher) respond(drift apply.Drift) {
	if s.cfg.OnDrift != apply.DriftReport && s.disabled() == "" {
		s.startRun()
		return
	}
	drift.Policy = apply.DriftReport
	e := runevents.Drift(s.cfg.Node, drift)
	if s.cfg.Conn.IsConnected() {
		s.progress.Publish(s.cfg.Conn, s.cfg.Node, e)
	}
	s.spoolSender.post(spool.Events, []events.Event{e})
}

// logError logs an error, unless it is the same as the last.
func (s *editWatcher) logError(ctx context.Context, err error, message string) {
	if ctx.Err() == nil && err.Error() != s.lastError {
		s.lastError = err.Error()
		s.cfg.Log.Warn().Err(err).Msg(message)
	}
}
