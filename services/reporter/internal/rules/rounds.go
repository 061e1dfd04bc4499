package rules

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/internal/bus"
)

// roundInterval is the longest time between two looks at what no event announces.
const roundInterval = 5 * time.Second

func (e *Engine) keepWatch(ctx context.Context) {
	for wait, isFirst, hasFailed := time.Duration(0), true, false; ; {
		select {
		case <-ctx.Done():
			return
		case <-e.loaded:
		case <-time.After(wait):
		}
		wait = roundInterval
		err := e.afterCatchingUp(ctx, func() error {
			for _, r := range e.common.Rules {
				if r.Period > 0 {
					wait = min(wait, r.Period/8)
				}
			}
			return e.round(ctx, isFirst)
		})
		switch {
		case err == nil || hasFailed || ctx.Err() != nil:
		case errors.Is(err, errBehind):
			e.bus.Log.Warn().Err(err).Msg("alerts will be late")
		default:
			e.bus.Log.Warn().Err(err).Msg("cannot apply the rules; will keep trying")
		}
		isFirst, hasFailed = false, err != nil
	}
}

// Settle returns once all that is on the record has been judged, and the alerts that follow are on it too.
func (e *Engine) Settle(ctx context.Context) error {
	return e.afterCatchingUp(ctx, func() error { return e.round(ctx, true) })
}

// round deals with rules that have gone, with the passing of time, and with what a reporter died owing.
// Unless it is told to pay at once, it leaves a debt for one round to the reporter that made it.
func (e *Engine) round(ctx context.Context, paysAtOnce bool) error {
	if err := e.checkpoint(ctx); err != nil {
		return err
	}
	if err := e.survey(ctx); err != nil {
		return err
	}
	// However long the round takes, it has heard of nothing since now.
	now := e.cfg.now()
	for _, node := range slices.Sorted(maps.Keys(e.subjects)) {
		s := e.subjects[node]
		if paysAtOnce || s.owingAt == s.revision {
			if err := e.pay(ctx, s); err != nil {
				return err
			}
		}
		s.owingAt = s.revision
		err := e.change(ctx, s, bus.Recorded{Place: e.place}, func(d *draft) {
			d.sweep(e.common.Rules)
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

// sweep clears what is left of rules that no longer apply.
func (d *draft) sweep(rules []rule) {
	for _, key := range d.markKeys() {
		i := slices.IndexFunc(rules, func(r rule) bool { return r.key() == key })
		if i < 0 {
			d.clear(key, "the rule was removed")
			continue
		}
		if d.Node != "" && !rules[i].covers(d.Node, d.Marks[key].environmentOr(d.Environment)) {
			d.clear(key, notCovered)
		}
	}
}
