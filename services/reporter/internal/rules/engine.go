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
	// maxCauses is how many of the events that changed a state it would know again.
	maxCauses = 8
	// catchUpTime is how long a caller waits for the engine to reach the end of the record.
	catchUpTime = 20 * time.Second
)

var errBehind = errors.New("the rules are still being applied to the record")

// Config describes an engine.
type Config struct {
	// File has the rules to start with. They take the place of those that are stored, but [Default] never that of a file's.
	File File
	// Enqueue stores the delivery of an event to an action, once however often it is called.
	Enqueue func(ctx context.Context, action string, e events.Event, report uint64) error

	// now is the clock, which tests move.
	now func() time.Time
}

// Engine is one reporter's share of raising and clearing alerts.
type Engine struct {
	cfg      Config
	bus      *bus.Service
	client   *events.Client
	record   jetstream.Stream
	states   store.Table[state]
	shared   store.Table[common]
	follower *store.Follower[state]
	started  time.Time
	// loaded has a value when the rules have changed.
	loaded chan struct{}

	inboxMu sync.Mutex
	// inbox has the rows that the follower has read, and the engine has not yet taken in.
	inbox map[string]store.Row[state]

	// turn is held for all work, and guards the rest.
	turn   chan struct{}
	common common
	// subjects are by node, with the fleet under "".
	subjects   map[string]*subject
	isSurveyed bool
	// isCountDue says that a node has come to count for a rule about many.
	isCountDue bool
	place      uint64
	// moved is closed and replaced whenever place changes.
	moved chan struct{}
}

// subject is a node or the fleet, as this engine knows it.
type subject struct {
	state    state
	revision uint64
	// owingAt is the revision at which the last round saw that it owed events.
	owingAt uint64
	heard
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
		cfg: cfg, bus: s, client: events.NewClient(s.JetStream.Conn()), started: cfg.now(), inbox: map[string]store.Row[state]{},
		subjects: map[string]*subject{}, turn: make(chan struct{}, 1), loaded: make(chan struct{}, 1), moved: make(chan struct{}),
	}
	if e.record, err = s.JetStream.Stream(ctx, events.StreamRecord); err != nil {
		return nil, err
	}
	if e.states, err = store.OpenTable[state](ctx, s.JetStream, store.NewBucket("BUNRAKU_ALERTS", "reporter: each node's open alerts", 0)); err != nil {
		return nil, err
	}
	if e.shared, err = store.OpenTable[common](ctx, s.JetStream, store.NewBucket("BUNRAKU_RULES", "reporter: the rules in force, and their place on the record", 0)); err != nil {
		return nil, err
	}
	// A row that cannot be read must not stop all alerts. The rules make it anew from what comes next.
	e.states, e.shared = e.states.Disposable(), e.shared.Disposable()
	if e.common, err = e.load(ctx, cfg.File); err != nil {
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
	after := e.common.Place
	e.place = after
	s.Go(func(ctx context.Context) { s.FollowRecord(ctx, after, followedTypes(), e.take) })
	s.Go(e.keepWatch)
	return e, nil
}

// inTurn does some work alone, with a fresh view.
func (e *Engine) inTurn(ctx context.Context, work func() error) error {
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := e.refresh(ctx); err != nil {
		return err
	}
	return work()
}

// refresh reads the states and then the rules, so that no state is of a rule too new to be known.
func (e *Engine) refresh(ctx context.Context) error {
	if err := e.follower.CatchUp(ctx); err != nil {
		return err
	}
	e.inboxMu.Lock()
	for _, row := range e.inbox {
		if s := e.subject(row.Value.Node); row.Revision > s.revision {
			s.state, s.revision = row.Value, row.Revision
		}
	}
	clear(e.inbox)
	e.inboxMu.Unlock()
	stored, revision, err := e.shared.Get(ctx, commonKey)
	if revision > 0 && err == nil {
		e.common = stored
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

func (e *Engine) take(ctx context.Context, batch []bus.Recorded) error {
	return e.inTurn(ctx, func() error {
		for _, event := range batch {
			if err := e.takeOne(ctx, event); err != nil {
				return err
			}
		}
		if err := e.countIfDue(ctx); err != nil {
			return err
		}
		close(e.moved)
		e.place, e.moved = batch[len(batch)-1].Place, make(chan struct{})
		return nil
	})
}

func (e *Engine) takeOne(ctx context.Context, event bus.Recorded) error {
	payload, err := e.payload(ctx, event.Event)
	if errors.Is(err, events.ErrPermanent) {
		e.bus.Log.Warn().Err(err).Str("node", event.Node).Msg("the rules passed over an event")
		return nil
	}
	_, isHold := payload.(events.Hold)
	_, isStorage := payload.(events.Storage)
	_, isDamage := payload.(events.StoreDamage)
	isAboutFleet := isHold || isStorage || isDamage
	if alert, isAlert := payload.(events.Alert); err != nil || event.Node == "" && !isAboutFleet || isAlert && alert.Rule != events.RuleExportsLoop {
		return err
	}
	s := e.subject(event.Node)
	report, isReport := payload.(events.Report)
	s.hear(event.Type, event.Stored, isReport && !report.Noop)
	// Another reporter has dealt with it, unless that was just before this one took the node for silent.
	isNew := event.Place > e.common.Place
	if !isNew && !e.isSilent(s) {
		return nil
	}
	if e.countsTowardsRaising(s) {
		// It may now recover, and a limit that was reached must not go unseen.
		if err := e.countIfDue(ctx); err != nil {
			return err
		}
	}
	id := rpc.Token(event.Source + " " + event.ID)
	err = e.change(ctx, s, event, func(d *draft) {
		if !e.hasChangedAfter(d.state, event.Place-1) && !slices.Contains(d.Causes, id) {
			d.judge(e.common.Rules, payload)
			d.Causes = append(d.Causes[max(len(d.Causes)+1-maxCauses, 0):], id)
		}
	})
	e.isCountDue = e.isCountDue || s.isCountedSince(event.Stored)
	for i := 0; isReport && isNew && err == nil && i < len(e.common.Reports); i++ {
		err = e.cfg.Enqueue(ctx, e.common.Reports[i], event.Event, event.Place)
	}
	return err
}

func (e *Engine) payload(ctx context.Context, event events.Event) (any, error) {
	if event.Type == events.TypeReportStored {
		return e.client.Report(ctx, event)
	}
	payload, err := event.Payload()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", events.ErrPermanent, err)
	}
	return payload, nil
}

// hasChangedAfter reports whether a state has been changed by something after a place.
func (e *Engine) hasChangedAfter(s state, place uint64) bool {
	return s.Epoch == e.common.Epoch && s.Place > place
}

// change stores what edit makes of a state, if that differs, and then pays what it owes.
// If another reporter comes between, edit is called again.
func (e *Engine) change(ctx context.Context, s *subject, cause bus.Recorded, edit func(*draft)) error {
	for {
		d := newDraft(s.state, cause, e.cfg.now().UTC(), e.bus.Source())
		edit(d)
		isNewNode := s.revision == 0 && cause.Node != ""
		if d.err != nil || !isNewNode && isAlike(s.state, d.state) {
			return d.err
		}
		if !e.hasChangedAfter(d.state, cause.Place) {
			d.Epoch, d.Place = e.common.Epoch, cause.Place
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
			return e.pay(ctx, s)
		}
	}
}

func isAlike(a, b state) bool {
	return a.Environment == b.Environment && a.Revoked.Equal(b.Revoked) && len(a.Owed) == len(b.Owed) &&
		(len(a.Marks)+len(b.Marks) == 0 || reflect.DeepEqual(a.Marks, b.Marks))
}

// swap stores a state unless it has changed meanwhile, and either way learns how it now stands.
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
	s.state, s.revision = stored, revision
	// What another reporter wrote may be by newer rules.
	if !swapped || !stored.Changed.Equal(next.Changed) {
		err = e.refresh(ctx)
	}
	return swapped, err
}

// pay puts the events that a state owes on the record and with their actions, in order, and strikes them off.
func (e *Engine) pay(ctx context.Context, s *subject) error {
	for len(s.state.Owed) > 0 {
		for _, owed := range s.state.Owed {
			if err := e.bus.RecordOnce(ctx, e.record, owed.Event, owed.After); err != nil {
				return err
			}
			for _, action := range owed.Actions {
				if err := e.cfg.Enqueue(ctx, action, owed.Event, owed.Report); err != nil {
					return err
				}
			}
		}
		paid := s.state
		paid.Owed = nil
		if _, err := e.swap(ctx, s, paid); err != nil {
			return err
		}
	}
	return nil
}

// afterCatchingUp does some work once all that is now on the record has been judged.
func (e *Engine) afterCatchingUp(ctx context.Context, work func() error) error {
	end, err := bus.LastPlace(ctx, e.record, followedTypes())
	if err != nil {
		return err
	}
	for timeout := time.After(catchUpTime); ; {
		var place uint64
		var moved chan struct{}
		err := e.inTurn(ctx, func() error {
			if place, moved = e.place, e.moved; place < end {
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
