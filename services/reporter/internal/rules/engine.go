package rules

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
)

const (
	// maxCauses is how many IDs of the events that changed a state are remembered, to detect duplicates.
	maxCauses = 8
	// maxStateBytes bounds a node's row, which is written again for each change to its alerts.
	maxStateBytes = 1 << 20
	// catchUpTime is how long a caller waits for the engine to reach the end of the record.
	catchUpTime = 20 * time.Second
)

var errBehind = errors.New("the rules are still being applied to the record")

// Config describes an engine.
type Config struct {
	// File has the rules to start with. They replace the stored rules, except that [Default] never replaces the rules from a file.
	File File
	// Enqueue stores the delivery of an event to an action, once however often it is called.
	Enqueue func(ctx context.Context, action string, e events.Event, report uint64) error

	// now is the clock, which tests move.
	now func() time.Time
}

// Engine raises and clears alerts in one reporter. Several engines may run at once, and agree through their stores.
type Engine struct {
	cfg      Config
	bus      *bus.Service
	client   *events.Client
	record   jetstream.Stream
	states   store.Table[state]
	shared   store.Table[sharedState]
	follower *store.Follower[state]
	started  time.Time
	// loaded has a value when the rules have changed.
	loaded chan struct{}

	inboxMu sync.Mutex
	// inbox holds the rows that the follower has read, until the engine copies them into subjects.
	inbox map[string]store.Row[state]

	// lock is a lock whose wait a context can cancel. It is held for all work, and guards the fields below.
	lock       chan struct{}
	sharedCopy sharedState
	// subjects are by node, with the fleet under "".
	subjects map[string]*subject
	// isSurveyed says that the time of each node's last report has been read from the record.
	isSurveyed bool
	// isCountDue says that a node has newly failed or changed, so the rules about many nodes must be checked again.
	isCountDue bool
	// place is the sequence number up to which this engine has applied the record.
	place uint64
	// moved is closed and replaced whenever place changes.
	moved chan struct{}
}

// subject is a node or the fleet, as this engine knows it.
type subject struct {
	state    state
	revision uint64
	// lastRoundRevision is the state's revision at the last round. If the next round finds the same revision with unsent events, their
	// reporter has probably died.
	lastRoundRevision uint64
	lastSeen
}

func followedTypes() []events.Type {
	return []events.Type{
		events.TypeReportStored, events.TypeDriftDetected, events.TypeAlertRaised, events.TypeNodeEnrolled, events.TypeNodeRevoked,
		events.TypeStorageDegraded, events.TypeStorageRecovered,
		events.TypeHoldStarted, events.TypeHoldEnded, events.TypeDuplicateDetected, events.TypeDuplicateEnded, events.TypeNodeExpired,
		events.TypeStoresDamaged, events.TypeStoresMended,
	}
}

// Start puts the rules in force, and judges the record until the service stops. The context covers only the start.
func Start(ctx context.Context, s *bus.Service, cfg Config) (e *Engine, err error) {
	if cfg.now == nil {
		cfg.now = time.Now
	}
	e = &Engine{
		cfg:      cfg,
		bus:      s,
		client:   events.NewClient(s.JetStream.Conn()),
		started:  cfg.now(),
		inbox:    map[string]store.Row[state]{},
		subjects: map[string]*subject{},
		lock:     make(chan struct{}, 1),
		loaded:   make(chan struct{}, 1),
		moved:    make(chan struct{}),
	}
	if e.record, err = s.JetStream.Stream(ctx, events.StreamRecord); err != nil {
		return nil, err
	}
	states := store.NewBucket("BUNRAKU_ALERTS", "reporter: each node's open alerts", 0)
	if e.states, err = store.OpenTable[state](ctx, s.JetStream, states); err != nil {
		return nil, err
	}
	shared := store.NewBucket("BUNRAKU_RULES", "reporter: the rules in force, and their place on the record", 0)
	if e.shared, err = store.OpenTable[sharedState](ctx, s.JetStream, shared); err != nil {
		return nil, err
	}
	// A row that cannot be read must not stop all alerts. The rules make it anew from later events.
	e.states = e.states.Disposable().LimitedTo(maxStateBytes)
	e.shared = e.shared.Disposable()
	if e.sharedCopy, err = e.load(ctx, cfg.File); err != nil {
		return nil, err
	}
	e.follower, err = e.states.Follow(ctx, s, func(row store.Row[state]) {
		e.inboxMu.Lock()
		defer e.inboxMu.Unlock()
		if !row.Deleted {
			e.inbox[row.Key] = row
		}
	})
	if err != nil {
		return nil, err
	}
	after := e.sharedCopy.Place
	e.place = after
	s.Go(func(ctx context.Context) { s.FollowRecord(ctx, after, followedTypes(), e.applyBatch) })
	s.Go(e.doRounds)
	return e, nil
}

// withLock takes the engine's lock, brings its copy of the stores up to date, and calls work.
func (e *Engine) withLock(ctx context.Context, work func() error) error {
	select {
	case e.lock <- struct{}{}:
		defer func() { <-e.lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := e.refresh(ctx); err != nil {
		return err
	}
	return work()
}

// refresh reads the states and then the rules. In that order, no state can refer to a rule that is newer than the rules that were read.
func (e *Engine) refresh(ctx context.Context) error {
	if err := e.follower.CatchUp(ctx); err != nil {
		return err
	}
	e.inboxMu.Lock()
	for _, row := range e.inbox {
		if s := e.subject(row.Value.Node); row.Revision > s.revision {
			s.state = row.Value
			s.revision = row.Revision
		}
	}
	clear(e.inbox)
	e.inboxMu.Unlock()
	stored, revision, err := e.shared.Get(ctx, sharedKey)
	if revision > 0 && err == nil {
		e.sharedCopy = stored
	}
	return err
}

func (e *Engine) subject(node string) *subject {
	if e.subjects[node] == nil {
		e.subjects[node] = &subject{state: state{Node: node}}
	}
	return e.subjects[node]
}

func (s *subject) key() string {
	if s.state.Node == "" {
		return "fleet"
	}
	return "node." + s.state.Node
}

// applyBatch applies the rules to a batch of events from the record.
func (e *Engine) applyBatch(ctx context.Context, batch []bus.Recorded) error {
	return e.withLock(ctx, func() error {
		for _, event := range batch {
			if err := e.applyEvent(ctx, event); err != nil {
				return err
			}
		}
		if err := e.countIfDue(ctx); err != nil {
			return err
		}
		close(e.moved)
		e.place = batch[len(batch)-1].Place
		e.moved = make(chan struct{})
		return nil
	})
}

// applyEvent applies the rules to one event. If the event is a new report, it also queues the report for the actions
// that take every report.
func (e *Engine) applyEvent(ctx context.Context, event bus.Recorded) error {
	payload, err := e.payload(ctx, event.Event)
	if errors.Is(err, events.ErrPermanent) {
		e.bus.Log.Warn().Err(err).Str("node", event.Node).Msg("the rules passed over an event")
		return nil
	}
	_, isHold := payload.(events.Hold)
	_, isStorage := payload.(events.Storage)
	_, isDamage := payload.(events.StoreDamage)
	isAboutFleet := isHold || isStorage || isDamage
	if err != nil {
		return err
	}
	if event.Node == "" && !isAboutFleet {
		return nil
	}
	// The only alert that the rules did not raise themselves is the compiler's.
	if alert, isAlert := payload.(events.Alert); isAlert && alert.Rule != events.RuleExportsLoop {
		return nil
	}
	s := e.subject(event.Node)
	report, isReport := payload.(events.Report)
	isRealRun := isReport && !report.Noop
	s.noteEvent(event.Type, event.Stored, isRealRun)
	// Another reporter has already handled an old event. It is handled again only if the node counts as silent, since that alert
	// may have been raised just before the event was seen.
	isNew := event.Place > e.sharedCopy.Place
	if !isNew && !e.isSilent(s) {
		return nil
	}
	if e.countsTowardsRaising(s) {
		// This event may be the node's recovery. Count first, so that a limit that had been reached still raises its alert.
		if err := e.countIfDue(ctx); err != nil {
			return err
		}
	}
	id := rpc.Token(event.Source + " " + event.ID)
	err = e.change(ctx, s, event, func(d *draft) {
		isApplied := e.hasChangedAfter(d.state, event.Place-1) || slices.Contains(d.Causes, id)
		if !isApplied {
			d.judge(e.sharedCopy.Rules, payload)
			excess := max(len(d.Causes)+1-maxCauses, 0)
			d.Causes = append(d.Causes[excess:], id)
		}
	})
	e.isCountDue = e.isCountDue || s.isCountedSince(event.Stored)
	if err != nil || !isReport || !isNew {
		return err
	}
	for _, action := range e.sharedCopy.Reports {
		if err := e.cfg.Enqueue(ctx, action, event.Event, event.Place); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) payload(ctx context.Context, event events.Event) (any, error) {
	if event.Type == events.TypeReportStored {
		return e.client.ShortReport(ctx, event)
	}
	payload, err := event.Payload()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", events.ErrPermanent, err)
	}
	return payload, nil
}

// hasChangedAfter reports whether a state has been changed by something after a place.
func (e *Engine) hasChangedAfter(s state, place uint64) bool {
	return s.Epoch == e.sharedCopy.Epoch && s.Place > place
}

// change lets edit change a copy of a state, stores the result if it differs, and sends the events that result. If another
// reporter changes the state first, edit is called again.
func (e *Engine) change(ctx context.Context, s *subject, cause bus.Recorded, edit func(*draft)) error {
	for {
		d := newDraft(s.state, cause, e.cfg.now().UTC(), e.bus.Source())
		edit(d)
		if d.err != nil {
			return d.err
		}
		isNewNode := s.revision == 0 && cause.Node != ""
		if !isNewNode && isEquivalent(s.state, d.state) {
			return nil
		}
		if !e.hasChangedAfter(d.state, cause.Place) {
			d.Epoch = e.sharedCopy.Epoch
			d.Place = cause.Place
		}
		d.Changed = d.now
		swapped, err := e.swap(ctx, s, d.state)
		if errors.Is(err, nats.ErrMaxPayload) {
			// No retry would help, and every other node is waiting.
			e.bus.Log.Error().Str("node", d.Node).Msg("the rules passed over a node, whose alerts are too many to store")
			return nil
		}
		if err != nil {
			return err
		}
		if swapped {
			return e.sendPending(ctx, s)
		}
	}
}

// isEquivalent reports whether two states differ in nothing that is worth a write.
func isEquivalent(a, b state) bool {
	if a.Environment != b.Environment || !a.Revoked.Equal(b.Revoked) || len(a.Pending) != len(b.Pending) {
		return false
	}
	// To DeepEqual, a nil map differs from an empty one.
	haveNoMarks := len(a.Marks) == 0 && len(b.Marks) == 0
	return haveNoMarks || reflect.DeepEqual(a.Marks, b.Marks)
}

// swap stores a state unless another reporter has changed it meanwhile. Either way it reads back the stored state.
func (e *Engine) swap(ctx context.Context, s *subject, next state) (bool, error) {
	swapped, err := e.states.Swap(ctx, s.key(), next, s.revision)
	if err != nil {
		return false, err
	}
	stored, revision, err := e.states.Get(ctx, s.key())
	if err != nil {
		return false, err
	}
	stored.Node = next.Node
	s.state = stored
	s.revision = revision
	// Another reporter may have used newer rules, which this one must then read.
	if !swapped || !stored.Changed.Equal(next.Changed) {
		err = e.refresh(ctx)
	}
	return swapped, err
}

// sendPending records a state's unsent events and queues them for their actions, in order, and then removes them from the state.
func (e *Engine) sendPending(ctx context.Context, s *subject) error {
	for len(s.state.Pending) > 0 {
		for _, pending := range s.state.Pending {
			if err := e.bus.RecordOnce(ctx, e.record, pending.Event, pending.After); err != nil {
				return err
			}
			for _, action := range pending.Actions {
				if err := e.cfg.Enqueue(ctx, action, pending.Event, pending.Report); err != nil {
					return err
				}
			}
		}
		sent := s.state
		sent.Pending = nil
		if _, err := e.swap(ctx, s, sent); err != nil {
			return err
		}
	}
	return nil
}

// afterCatchingUp calls work once the rules have been applied to everything that is now on the record.
func (e *Engine) afterCatchingUp(ctx context.Context, work func() error) error {
	end, err := bus.LastPlace(ctx, e.record, followedTypes())
	if err != nil {
		return err
	}
	timeout := time.After(catchUpTime)
	for {
		var place uint64
		var moved chan struct{}
		err := e.withLock(ctx, func() error {
			place = e.place
			moved = e.moved
			if place < end {
				return nil
			}
			return work()
		})
		if err != nil || place >= end {
			return err
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return ctx.Err()
		case <-timeout:
			return fmt.Errorf("%w, and are at event %d of %d", errBehind, place, end)
		}
	}
}
