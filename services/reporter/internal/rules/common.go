package rules

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/events"
)

const commonKey = "rules"

// common is what all reporters share. They judge by these rules and not by their own
// files, or two whose files differ would undo each other's work.
type common struct {
	Rules   []rule   `json:"rules"`
	Reports []string `json:"reports,omitempty"`
	// IsCustom says that a file made them other than the built-in ones.
	IsCustom bool `json:"custom,omitempty"`
	// Refusal has the mistakes of a file that was offered after these rules.
	Refusal []string `json:"refusal,omitempty"`
	// Every event up to Place has been judged. Epoch counts the times that the record was lost, and its places with it.
	Place uint64 `json:"place"`
	Epoch int    `json:"epoch,omitempty"`
	// Alive is when a reporter was last at work, and Resumed when one was after a time with none.
	// They are kept up only for silent rules.
	Alive   time.Time `json:"alive,omitzero"`
	Resumed time.Time `json:"resumed,omitzero"`
}

// Use puts a file's rules in force, for every reporter. One that is new or changed judges only what comes after.
func (e *Engine) Use(ctx context.Context, file File) error {
	_, err := e.load(ctx, file)
	return err
}

// load leaves a file's rules in force if it is offered only the default, since a
// reporter that was not given the file must not switch off everyone's alerts.
func (e *Engine) load(ctx context.Context, file File) (common, error) {
	stored, err := e.shared.Update(ctx, commonKey, func(c *common, exists bool) (bool, error) {
		record, err := e.bus.JetStream.Stream(ctx, events.StreamRecord)
		if err != nil {
			return false, err
		}
		end := record.CachedInfo().State.LastSeq
		offered := file
		if file.isDefault && c.IsCustom {
			offered = File{rules: c.Rules, reports: c.Reports, isCustom: true}
		} else {
			c.Refusal = nil
		}
		if !exists {
			c.Place = end
		} else if c.Place > end {
			*c = common{Place: end, Epoch: c.Epoch + 1}
		}
		rules := slices.Clone(offered.rules)
		for i, r := range rules {
			rules[i].After, rules[i].Since = end, e.cfg.now().UTC()
			for _, old := range c.Rules {
				r.After, r.Since, r.Actions = old.After, old.Since, old.Actions
				if reflect.DeepEqual(r, old) {
					rules[i].After, rules[i].Since = old.After, old.Since
				}
			}
		}
		c.Rules, c.Reports, c.IsCustom = rules, offered.reports, offered.isCustom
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

// Refuse has listings show the mistakes of a file, until a sound one is used.
func (e *Engine) Refuse(ctx context.Context, mistakes []string) error {
	_, err := e.shared.Update(ctx, commonKey, func(c *common, exists bool) (bool, error) {
		c.Refusal = mistakes
		return exists, nil
	})
	return err
}

// pulse is how often the reporters show that they are at work, or zero if no rule needs to know.
func (c common) pulse() (pulse time.Duration) {
	for _, r := range c.Rules {
		if own := min(r.Period/8, time.Minute); r.When == silent && (pulse == 0 || own < pulse) {
			pulse = own
		}
	}
	return pulse
}

// checkpoint stores how far the record has been judged, and notices a time in which no reporter was at work.
func (e *Engine) checkpoint(ctx context.Context) error {
	const missedPulses = 4
	stored, err := e.shared.Update(ctx, commonKey, func(c *common, exists bool) (bool, error) {
		if !exists {
			*c = e.common
		}
		now, pulse := e.cfg.now().UTC(), c.pulse()
		isPulseDue := pulse > 0 && now.Sub(c.Alive) >= pulse
		if isPulseDue {
			if now.Sub(c.Alive) > missedPulses*pulse {
				c.Resumed = now
			}
			c.Alive = now
		}
		hasMoved := e.place > c.Place
		c.Place = max(c.Place, e.place)
		return isPulseDue || hasMoved, nil
	})
	if err == nil {
		e.common = stored
	}
	return err
}
