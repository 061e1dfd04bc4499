package rules

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/events"
)

const sharedKey = "rules"

// sharedState is the row that all reporters share. They all use these rules and not their own files, since two reporters with
// different files would undo each other's work.
type sharedState struct {
	Rules   []rule   `json:"rules"`
	Reports []string `json:"reports,omitempty"`
	// IsCustom says that a rules file added to the built-in rules or changed them.
	IsCustom bool `json:"custom,omitempty"`
	// Refusal holds the errors of a rules file that was refused after these rules were loaded.
	Refusal []string `json:"refusal,omitempty"`
	// A place is a sequence number in the record, the stream of stored events.
	// Every event up to Place has been checked. Epoch counts how often the record was lost, which starts its places over.
	Place uint64 `json:"place"`
	Epoch int    `json:"epoch,omitempty"`
	// Alive is when a reporter was last running, and Resumed is when one started after a time with none. They are updated only if a
	// rule of the kind "silent" needs them, so that an outage of the server is not blamed on the nodes.
	Alive   time.Time `json:"alive,omitzero"`
	Resumed time.Time `json:"resumed,omitzero"`
}

// Use puts a file's rules in force, for every reporter. A new or changed rule applies only to later events.
func (e *Engine) Use(ctx context.Context, file File) error {
	_, err := e.load(ctx, file)
	return err
}

// load stores a file's rules. The default rules never replace the rules from a file, since a reporter that was started without --rules must
// not switch off everyone's alerts.
func (e *Engine) load(ctx context.Context, file File) (sharedState, error) {
	stored, err := e.shared.Update(ctx, sharedKey, func(shared *sharedState, exists bool) (bool, error) {
		record, err := e.bus.JetStream.Stream(ctx, events.StreamRecord)
		if err != nil {
			return false, err
		}
		end := record.CachedInfo().State.LastSeq
		offered := file
		if file.isDefault && shared.IsCustom {
			offered = File{rules: shared.Rules, reports: shared.Reports, isCustom: true}
		} else {
			shared.Refusal = nil
		}
		if !exists {
			shared.Place = end
		} else if shared.Place > end {
			// The record is shorter than the part that has been checked, so it was lost or restored.
			*shared = sharedState{Place: end, Epoch: shared.Epoch + 1}
		}
		rules := slices.Clone(offered.rules)
		for i, r := range rules {
			// A rule comes into force now, unless it differs from an old one in nothing but its actions.
			rules[i].After = end
			rules[i].Since = e.cfg.now().UTC()
			for _, old := range shared.Rules {
				r.After = old.After
				r.Since = old.Since
				r.Actions = old.Actions
				if reflect.DeepEqual(r, old) {
					rules[i].After = old.After
					rules[i].Since = old.Since
				}
			}
		}
		shared.Rules = rules
		shared.Reports = offered.reports
		shared.IsCustom = offered.isCustom
		return true, nil
	})
	if err == nil && file.isDefault && stored.IsCustom {
		e.bus.Log.Warn().Msg("this reporter has no --rules, so it keeps the rules that were last loaded from a file, and their actions " +
			"wait for a reporter that has that file; to go back to the built-in rules, give it a file that says 'rules: []'")
	}
	select {
	case e.loaded <- struct{}{}:
	default:
	}
	return stored, err
}

// Refuse stores the errors of a rules file, which listings of alerts show until a valid file is used.
func (e *Engine) Refuse(ctx context.Context, mistakes []string) error {
	_, err := e.shared.Update(ctx, sharedKey, func(shared *sharedState, exists bool) (bool, error) {
		shared.Refusal = mistakes
		return exists, nil
	})
	return err
}

// aliveInterval returns how often the reporters update Alive, or zero if no rule needs it.
func (shared sharedState) aliveInterval() (interval time.Duration) {
	for _, r := range shared.Rules {
		needed := min(r.Period/8, time.Minute)
		if r.When == silent && (interval == 0 || needed < interval) {
			interval = needed
		}
	}
	return interval
}

// checkpoint stores how far the record has been checked, and detects a time in which no reporter was running.
func (e *Engine) checkpoint(ctx context.Context) error {
	const maxMissedUpdates = 4
	stored, err := e.shared.Update(ctx, sharedKey, func(shared *sharedState, exists bool) (bool, error) {
		if !exists {
			*shared = e.sharedCopy
		}
		now := e.cfg.now().UTC()
		interval := shared.aliveInterval()
		isAliveDue := interval > 0 && now.Sub(shared.Alive) >= interval
		if isAliveDue {
			if now.Sub(shared.Alive) > maxMissedUpdates*interval {
				shared.Resumed = now
			}
			shared.Alive = now
		}
		hasMoved := e.place > shared.Place
		shared.Place = max(shared.Place, e.place)
		return isAliveDue || hasMoved, nil
	})
	if err == nil {
		e.sharedCopy = stored
	}
	return err
}
