package rules

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/internal/bus"
)

// roundInterval is the longest time between two rounds, which check for conditions that no event announces, such as a silent node.
const roundInterval = 5 * time.Second

// doRounds does a round at intervals, and whenever the rules change.
func (e *Engine) doRounds(ctx context.Context) {
	var wait time.Duration
	isFirst := true
	hasFailed := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.loaded:
		case <-time.After(wait):
		}
		wait = roundInterval
		err := e.afterCatchingUp(ctx, func() error {
			for _, r := range e.sharedCopy.Rules {
				// A rule with a short period needs rounds more often.
				if r.Period > 0 {
					wait = min(wait, r.Period/8)
				}
			}
			return e.round(ctx, isFirst)
		})
		switch {
		case err == nil || hasFailed || ctx.Err() != nil:
			// Only the first failure in a row is logged.
		case errors.Is(err, errBehind):
			e.bus.Log.Warn().Err(err).Msg("alerts will be late")
		default:
			e.bus.Log.Warn().Err(err).Msg("cannot apply the rules; will keep trying")
		}
		isFirst = false
		hasFailed = err != nil
	}
}

// Settle returns once the rules have been applied to the whole record, and the resulting alerts are recorded too.
func (e *Engine) Settle(ctx context.Context) error {
	const sendAtOnce = true
	return e.afterCatchingUp(ctx, func() error { return e.round(ctx, sendAtOnce) })
}

// round clears the alerts of removed rules, applies the rules that depend on time, and sends the events that a reporter left
// unsent when it died. Unless sendAtOnce is set, unsent events get one round's time, in which their own reporter will usually
// send them.
func (e *Engine) round(ctx context.Context, sendAtOnce bool) error {
	if err := e.checkpoint(ctx); err != nil {
		return err
	}
	if err := e.survey(ctx); err != nil {
		return err
	}
	// The time is taken once, since no new events are read during the round, however long it takes.
	now := e.cfg.now()
	for _, node := range slices.Sorted(maps.Keys(e.subjects)) {
		s := e.subjects[node]
		if sendAtOnce || s.lastRoundRevision == s.revision {
			if err := e.sendPending(ctx, s); err != nil {
				return err
			}
		}
		s.lastRoundRevision = s.revision
		err := e.change(ctx, s, bus.Recorded{Place: e.place}, func(d *draft) {
			d.sweep(e.sharedCopy.Rules)
			if !e.hasChangedAfter(d.state, e.place) {
				e.judgeSilence(d, s, now)
			}
		})
		if err != nil {
			return err
		}
	}
	return e.count(ctx)
}

// sweep clears the alerts and the memory of rules that no longer apply.
func (d *draft) sweep(rules []rule) {
	for _, key := range d.markKeys() {
		i := slices.IndexFunc(rules, func(r rule) bool { return r.key() == key })
		if i < 0 {
			d.clear(key, "the rule was removed")
			continue
		}
		environment := d.Marks[key].environmentOr(d.Environment)
		if d.Node != "" && !rules[i].covers(d.Node, environment) {
			d.clear(key, notCovered)
		}
	}
}
