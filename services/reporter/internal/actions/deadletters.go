package actions

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
)

const (
	// idLength is long enough to tell dead letters apart, and short enough to type.
	idLength = 12
	// maxListed is how many of the latest dead letters a listing has.
	maxListed = 1000
)

// deadLetter is a delivery that was given up.
type deadLetter struct {
	events.DeadLetter
	Time     time.Time      `json:"time"`
	Delivery storedDelivery `json:"parcel"`
}

// storeDeadLetter stores a delivery that has failed for good as a dead letter, and announces that.
func (q *Queue) storeDeadLetter(ctx context.Context, action string, queued storedDelivery, meta *jetstream.MsgMetadata, cause error) error {
	// Stopping half-way would leave it both dead and queued.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	letter := deadLetter{Time: time.Now().UTC(), Delivery: queued, DeadLetter: events.DeadLetter{
		// The ID includes the time of queueing, so that a delivery that is replayed and fails again gets a new ID.
		ID:        rpc.Token(action + queued.Event.ID + meta.Timestamp.UTC().String())[:idLength],
		Action:    action,
		EventID:   queued.Event.ID,
		EventType: queued.Event.Type,
		Attempts:  int(meta.NumDelivered),
		Error:     bus.Clip(cause.Error()),
	}}
	if err := q.dead.Create(ctx, letter.ID, letter); err != nil {
		return err
	}
	q.bus.Log.Error().Err(cause).Str("action", action).Str("id", letter.ID).Msg("gave up a delivery; `bunraku actions` lists it")
	return q.bus.Announce(ctx, events.TypeActionFailed, queued.Event.Node, api.Run{}, letter.ID, letter.DeadLetter)
}

// list counts each action's waiting deliveries and dead letters, and lists the latest dead letters.
func (q *Queue) list(ctx context.Context, _ string, _ rpc.Empty) (api.ActionsListing, error) {
	listing := api.ActionsListing{DeadLetters: []api.ListedDeadLetter{}}
	states := map[string]api.ActionState{}
	change := func(name string, edit func(*api.ActionState)) {
		state := states[name]
		state.Name = name
		edit(&state)
		states[name] = state
	}
	q.mu.Lock()
	for name, a := range q.actions {
		change(name, func(s *api.ActionState) { s.Type = a.kind })
	}
	q.mu.Unlock()
	stream, err := q.bus.JetStream.Stream(ctx, streamName)
	if err != nil {
		return listing, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(subjectPrefix+"*"))
	if err != nil {
		return listing, err
	}
	for subject, waiting := range info.State.Subjects {
		change(strings.TrimPrefix(subject, subjectPrefix), func(s *api.ActionState) { s.Waiting = int(waiting) })
	}
	letters, err := q.deadLetters(ctx)
	for _, letter := range letters {
		change(letter.Action, func(s *api.ActionState) { s.Dead++ })
		listed := api.ListedDeadLetter{DeadLetter: letter.DeadLetter, Node: letter.Delivery.Event.Node, Time: letter.Time}
		listing.DeadLetters = append(listing.DeadLetters, listed)
	}
	listing.DeadLetters = listing.DeadLetters[max(0, len(listing.DeadLetters)-maxListed):]
	listing.Actions = slices.AppendSeq([]api.ActionState{}, maps.Values(states))
	slices.SortFunc(listing.Actions, func(a, b api.ActionState) int { return cmp.Compare(a.Name, b.Name) })
	return listing, err
}

// deadLetters returns the dead letters that can be read, oldest first. A damaged store raises its own alert, and must not hide
// the readable ones.
func (q *Queue) deadLetters(ctx context.Context) ([]deadLetter, error) {
	rows, err := q.dead.Rows(ctx, ">")
	if err != nil && !store.IsLoss(err) {
		return nil, err
	}
	var letters []deadLetter
	for _, row := range rows {
		if row.Unreadable == nil {
			letters = append(letters, row.Value)
		}
	}
	return letters, nil
}

// settle queues dead letters again, in the order in which they were given up, or drops them.
func (q *Queue) settle(ctx context.Context, _ string, request api.DeadLettersRequest) (settled []string, err error) {
	letters, err := q.deadLetters(ctx)
	letters = slices.DeleteFunc(letters, func(letter deadLetter) bool {
		isNamed := slices.Contains(request.Names, letter.ID) || slices.Contains(request.Names, letter.Action)
		return !request.All && !isNamed
	})
	for i := 0; i < len(letters) && err == nil; i++ {
		letter := letters[i]
		if !request.Drop {
			err = q.put(ctx, letter.Action, letter.Delivery, letter.ID)
		}
		if err == nil {
			settled = append(settled, letter.ID)
			err = q.dead.Delete(ctx, letter.ID)
		}
	}
	return settled, err
}
