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

// watchRetryTimeout is short, so that with the server away the cached catalog soon answers an edit.
const watchRetryTimeout = time.Second

// editWatcher answers hand edits as they happen. Events only make it look: the ledger
// says what is an edit, and so the writes of any run on the vardir are none.
type editWatcher struct {
	*node
	watcher  filewatch.Watcher
	seen     *ledger.Sightings
	files    map[string]*watchedFile
	startRun func()
	// trouble is the last failure that was logged.
	trouble string
}

type watchedFile struct {
	filewatch.Backoff
	// answered is the edit that was last answered, while it stands.
	answered *ledger.State
	// waiting is set once the log has said that an edit is being put off.
	waiting bool
}

func (n *node) watchFiles(ctx context.Context, startRun func()) {
	s := &editWatcher{node: n, seen: ledger.NewSightings(), files: map[string]*watchedFile{}, startRun: startRun}
	defer s.watcher.Close()
	for ctx.Err() == nil {
		began := time.Now()
		next := s.look(ctx)
		if rest := min(time.Since(began), time.Second/2); rest > time.Second/20 {
			select { // A large file that is being written must not keep a processor busy.
			case <-ctx.Done():
			case <-time.After(rest):
			}
		}
		waiting, cancel := context.WithDeadline(ctx, next)
		for path := range s.watcher.Wait(waiting) {
			if file := s.files[path]; file != nil {
				file.answered = nil
			}
		}
		cancel()
	}
}

// look answers the edits that are new, and returns when to look again at the latest.
func (s *editWatcher) look(ctx context.Context) (next time.Time) {
	// Some changes make no event, as those through a mount or another hard link.
	next = time.Now().Add(time.Minute)
	edits, err := s.survey(ctx)
	if err == nil && slices.ContainsFunc(edits, s.isNew) {
		edits, err = s.confirm(ctx)
	}
	if err != nil {
		s.complain(ctx, err, "cannot look for hand edits")
		return next
	}
	drift, now := apply.Drift{Policy: s.cfg.OnDrift}, time.Now()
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
		file.answered, file.waiting = &edit.Found, false
		s.cfg.Log.Warn().Str("path", edit.Path).Msg("a managed file was changed by hand")
		drift.Files = append(drift.Files, apply.EditedFile(edit.Summary()))
	}
	for _, file := range s.files {
		if file.waiting = file.waiting && now.Before(file.Until()); file.waiting && file.Until().Before(next) {
			next = file.Until()
		}
	}
	if drift.Files != nil {
		s.answer(drift)
	}
	return next
}

// survey watches what the ledger lists, and then finds the edits.
func (s *editWatcher) survey(ctx context.Context) ([]ledger.Edit, error) {
	for grown := true; grown && ctx.Err() == nil; {
		paths := []string{ledger.Path(safefs.Resolve(s.cfg.VarDir, true))}
		book, err := ledger.Open(s.cfg.VarDir, nil)
		if err == nil {
			paths = append(paths, book.Paths()...)
			maps.DeleteFunc(s.files, func(path string, _ *watchedFile) bool { _, known := book.Record(path); return !known })
		}
		if grown, err = s.watcher.Set(paths); err != nil {
			s.complain(ctx, err, "cannot watch every managed file, and so looks at them each second; the limits fs.inotify.* may be too low")
		}
	}
	return ledger.Survey(ctx, s.cfg.VarDir, s.seen)
}

func (s *editWatcher) isNew(edit ledger.Edit) bool {
	file := s.files[edit.Path]
	return file == nil || file.answered == nil || file.answered.SHA256 != edit.Found.SHA256
}

// confirm waits for any run, which may yet take a change for its own, or correct it.
// The lock is taken no more often than that, since it turns `bunraku apply` away.
func (s *editWatcher) confirm(ctx context.Context) ([]ledger.Edit, error) {
	unlock, err := waitForLock(ctx, ledger.LockPath(s.cfg.VarDir), func() {})
	if err != nil {
		return nil, err
	}
	unlock()
	return ledger.Survey(ctx, s.cfg.VarDir, s.seen)
}

func (s *editWatcher) answer(drift apply.Drift) {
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

func (s *editWatcher) complain(ctx context.Context, err error, message string) {
	if ctx.Err() == nil && err.Error() != s.trouble {
		s.trouble = err.Error()
		s.cfg.Log.Warn().Err(err).Msg(message)
	}
}
