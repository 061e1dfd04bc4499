package rules

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/client/scan"
)

// maxNamed is how many nodes are named in an alert about many nodes.
const maxNamed = 100

// lastSeen holds the times at which a node's last events were stored. It is kept only in memory, or every report would cost a
// write.
type lastSeen struct{ enrolled, revoked, anyRun, realRun time.Time }

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func (seen *lastSeen) noteEvent(t events.Type, at time.Time, isRealRun bool) {
	switch t {
	case events.TypeNodeEnrolled:
		seen.enrolled = latest(seen.enrolled, at)
	case events.TypeNodeRevoked:
		seen.revoked = latest(seen.revoked, at)
	case events.TypeReportStored:
		seen.anyRun = latest(seen.anyRun, at)
	}
	if isRealRun {
		seen.realRun = latest(seen.realRun, at)
	}
}

// isInFleet reports whether the subject is a node that has enrolled or reported, and has not been revoked since.
func (s *subject) isInFleet() bool {
	if s.revision > 0 {
		return s.state.Node != "" && s.state.Revoked.IsZero()
	}
	return s.enrolled.After(s.revoked) || s.anyRun.After(s.revoked.Add(lateReportTime))
}

// isCountedSince reports whether a rule about many nodes has counted this one, as failing or changing, at or after a time.
func (s *subject) isCountedSince(t time.Time) bool {
	for _, m := range s.state.Marks {
		if !m.Counted.Before(t) {
			return true
		}
	}
	return false
}

// countsTowardsRaising reports whether a node counts as failing for a rule whose alert is not open.
func (e *Engine) countsTowardsRaising(s *subject) bool {
	return slices.ContainsFunc(e.sharedCopy.Rules, func(r rule) bool {
		if r.When != nodesFailing || s.state.Marks[r.key()].Counted.IsZero() {
			return false
		}
		fleet := e.subject("")
		return fleet.state.Marks[r.key()].Alert == nil
	})
}

// isSilent reports whether a node has an open alert for not having run.
func (e *Engine) isSilent(s *subject) bool {
	isOpenSilence := func(r rule) bool { return r.When == silent && s.state.Marks[r.key()].Alert != nil }
	return slices.ContainsFunc(e.sharedCopy.Rules, isOpenSilence)
}

// survey reads from the record when each node last enrolled, reported or was revoked. It does so once, when a rule first needs
// it, and reads only headers.
func (e *Engine) survey(ctx context.Context) error {
	needsSurvey := func(r rule) bool { return r.When == silent || r.Percent > 0 }
	if e.isSurveyed || !slices.ContainsFunc(e.sharedCopy.Rules, needsSurvey) {
		return nil
	}
	for _, t := range []events.Type{events.TypeNodeRevoked, events.TypeNodeEnrolled, events.TypeReportStored} {
		all := events.RecordSubject(t, ">")
		config := jetstream.ConsumerConfig{FilterSubject: all, DeliverPolicy: jetstream.DeliverLastPerSubjectPolicy, HeadersOnly: true}
		err := scan.Stream(ctx, e.record, config, math.MaxUint64, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
			node := strings.TrimPrefix(msg.Subject(), strings.TrimSuffix(all, ">"))
			s := e.subject(node)
			const isKnownToBeReal = false
			s.noteEvent(t, meta.Timestamp, isKnownToBeReal)
			// Headers do not say whether the run was noop. Counting it as a real run can only delay an alert, and never raise a false one.
			if t == events.TypeReportStored && s.realRun.IsZero() {
				s.realRun = slices.MinFunc([]time.Time{meta.Timestamp, e.started}, time.Time.Compare)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	e.isSurveyed = true
	return nil
}

// judgeSilence raises the alerts of a node that has not run for too long. Its next run clears them.
func (e *Engine) judgeSilence(d *draft, s *subject, now time.Time) {
	for _, r := range e.sharedCopy.Rules {
		if r.When != silent || !e.isSurveyed || !s.isInFleet() || !r.covers(d.Node, d.Environment) {
			continue
		}
		last := s.realRun
		what := "no run"
		if r.Noop {
			last = s.anyRun
		} else if s.anyRun.After(last) {
			what = "no run but noop ones"
		}
		// Silence does not count from before the node enrolled, the rule came into force, or an outage of the server ended.
		silentSince := latest(last, s.enrolled, r.Since, e.sharedCopy.Resumed)
		if now.Sub(silentSince) <= r.Period {
			continue
		}
		message := fmt.Sprintf("%s for more than %s", what, formatPeriod(r.Period))
		if s.enrolled.After(s.anyRun) {
			message = fmt.Sprintf("no run since it enrolled, more than %s ago", formatPeriod(r.Period))
		}
		d.raise(r, message)
	}
}

func (e *Engine) countIfDue(ctx context.Context) error {
	if !e.isCountDue {
		return nil
	}
	if err := e.survey(ctx); err != nil {
		return err
	}
	return e.count(ctx)
}

// count applies the rules about many nodes to the nodes' states. Those states are read after the fleet's own state was written, so no
// reporter undoes another's decision with older data.
func (e *Engine) count(ctx context.Context) error {
	if !slices.ContainsFunc(e.sharedCopy.Rules, rule.isAboutMany) {
		return nil
	}
	if err := e.refresh(ctx); err != nil {
		return err
	}
	err := e.change(ctx, e.subject(""), bus.Recorded{Place: e.place}, func(d *draft) {
		// Time never goes back here, so that a reporter whose clock is behind does not undo another's decision.
		d.now = latest(d.now, d.Changed)
		for _, r := range e.sharedCopy.Rules {
			if r.isAboutMany() && (r.Percent == 0 || e.isSurveyed) {
				e.judgeMany(d, r)
			}
		}
	})
	e.isCountDue = e.isCountDue && err != nil
	return err
}

// judgeMany raises or clears the fleet's alert for one rule, by how many nodes have failed or changed within its period.
func (e *Engine) judgeMany(d *draft, r rule) {
	var counted []string
	covered := 0
	key := r.key()
	start := d.now.Add(-r.Period)
	for node, s := range e.subjects {
		m := s.state.Marks[key]
		if m.Counted.After(start) && r.covers(node, m.environmentOr(s.state.Environment)) {
			counted = append(counted, node)
			covered++
		} else if r.Percent > 0 && s.isInFleet() && r.covers(node, s.state.Environment) {
			covered++
		}
	}
	isBelowCount := len(counted) < max(r.Count, 1)
	isBelowPercent := float64(100*len(counted)) < r.Percent*float64(covered)
	if isBelowCount || isBelowPercent {
		d.clear(key, "fewer nodes count than the limit")
		return
	}
	number := fmt.Sprint(len(counted))
	verb := "failed"
	if r.Percent > 0 {
		number += fmt.Sprintf(" of %d", covered)
	}
	if r.When == nodesChanging {
		verb = "changed"
	}
	slices.Sort(counted)
	message := fmt.Sprintf("%s nodes %s within %s: %s", number, verb, formatPeriod(r.Period), summariseNames(counted, len(counted)))
	named := counted[:min(len(counted), maxNamed)]
	d.raise(r, message, named...)
}

// formatPeriod writes a length of time as a rules file would.
func formatPeriod(period time.Duration) string {
	const day = 24 * time.Hour
	if period%day == 0 {
		return fmt.Sprintf("%dd", period/day)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(period.String())
}
