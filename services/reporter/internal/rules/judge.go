package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

const (
	// A rule follows so many resources of one node, and an alert quotes so much of a reference.
	maxResources = 100
	maxRef       = 300
	// lastWords is how long after its revocation a report of a node is taken to have been on its way.
	lastWords = time.Minute

	notCovered = "the rule no longer covers the node"
)

// judge changes a node's state by the payload of one event. It depends on nothing
// but these and the rules, so every reporter comes to the same result.
func (d *draft) judge(rules []rule, payload any) {
	switch {
	case d.cause.Type == events.TypeNodeRevoked:
		d.Revoked, d.Environment = d.cause.Stored, ""
		for _, key := range d.markKeys() {
			d.clear(key, "the node was revoked")
		}
		return
	case d.cause.Type != events.TypeNodeEnrolled && d.cause.Stored.Before(d.Revoked.Add(lastWords)):
		return
	}
	d.Revoked = time.Time{}
	environment := d.Environment
	report, isReport := payload.(events.Report)
	if isReport {
		environment = cmp.Or(bus.ClipTo(report.Environment, maxRef), environment)
		if !report.Noop || d.Environment == "" {
			d.Environment = environment
		}
	}
	for _, r := range rules {
		if d.cause.Place <= r.After {
			continue
		}
		if !r.covers(d.Node, environment) {
			if isReport && !report.Noop {
				d.clear(r.key(), notCovered)
			}
			continue
		}
		switch p := payload.(type) {
		case events.Report:
			if r.Noop || !p.Noop {
				d.judgeRun(r, p)
			}
		case events.DriftDetected:
			if r.When == drift && (r.Noop || !p.Noop) {
				d.raise(r, describeEdits(p))
				d.edit(r, func(m *mark) { m.DriftRun = d.cause.RunID })
			}
		case events.Certificate:
			if r.When == certificateExpired {
				d.judgeCertificate(r, p)
			}
		case events.Storage:
			if r.When == kind(p.Rule) {
				d.judgeStorage(r, p)
			}
		case events.Hold:
			if r.When == nodesHeld {
				d.judgeHold(r, p)
			}
		case events.StoreDamage:
			if r.When == storeDamaged {
				d.judgeStores(r, p)
			}
		case events.Duplicate:
			if r.When == duplicateNode {
				d.judgeDuplicate(r, p)
			}
		case events.Alert:
			if r.When == exportsLoop {
				d.adopt(r, p)
			}
		}
		if _, isMarked := d.Marks[r.key()]; isMarked && len(r.Environments) > 0 {
			d.edit(r, func(m *mark) { m.Environment = environment })
		}
	}
}

func (d *draft) judgeCertificate(r rule, certificate events.Certificate) {
	if d.cause.Type != events.TypeNodeExpired {
		d.clear(r.key(), "the node has a new certificate")
		return
	}
	d.raise(r, "its certificate expired on "+certificate.Expires.UTC().Format(time.DateOnly)+"; clean the node, and enrol it again")
}

// adopt keeps an alert that another service has put on the record.
func (d *draft) adopt(r rule, alert events.Alert) {
	d.clear(r.key(), "it was raised anew")
	d.edit(r, func(m *mark) { m.Alert = &openAlert{alert, "", d.cause.Stored, r.Actions} })
	d.Owed = append(d.Owed, debt{Event: d.cause.Event, After: d.cause.Place - 1, Actions: r.Actions})
}

func (d *draft) judgeRun(r rule, report events.Report) {
	// A run that could not start, or was cut short, does not show that anything is well.
	isWhole := report.Error == nil && !report.Halted
	conclude := func(isBroken bool, message func() string, isWell bool, reason string) {
		if isBroken {
			d.raise(r, message())
		} else if isWell {
			d.clear(r.key(), reason)
		}
	}
	failure := func() string { return describeFailure(report) }
	hasFailed := report.Status == events.StatusFailed
	switch r.When {
	case runFailed:
		// The cached catalog does not show that the code which failed as a whole is any better.
		isInDoubt := d.mayStillFail(r, report, isWhole) || report.Cached && d.Marks[r.key()].FailedAsAWhole
		conclude(hasFailed && !report.Halted, failure, !hasFailed && !isInDoubt, "a run succeeded")
		if hasFailed && !report.Halted {
			d.edit(r, func(m *mark) { m.FailedAsAWhole = report.Error != nil || report.Cached && m.FailedAsAWhole })
		}
	case runCached:
		because := func() string {
			return "it is on its cached catalog: " + cmp.Or(report.CachedBecause, "the run's log says why")
		}
		// A hold and a failure have alerts of their own.
		conclude(report.Cached && isWhole && report.Held == nil, because, !report.Cached && isWhole, "a run had a new catalog")
	case runHalted:
		conclude(report.Halted, failure, isWhole, "a run was not halted")
	case tooManyChanges:
		changed := r.pick(report, r.hasChanged)
		n := len(changed)
		if n <= r.Count {
			changed = nil
		}
		isInDoubt := d.leftOutByTags(r, report, changed)
		conclude(n > r.Count, func() string { return fmt.Sprintf("%d resources changed, and the limit is %d", n, r.Count) },
			isWhole && !isInDoubt, "a run kept within the limit")
	case drift:
		corrected := r.pick(report, r.wasCorrected)
		isInDoubt := d.leftOutByTags(r, report, corrected)
		conclude(len(corrected) > 0, func() string { return some(corrected, len(corrected)) + " had drifted" },
			isWhole && !isInDoubt && d.Marks[r.key()].DriftRun != d.cause.RunID, "a run found no drift")
	case resourceChanged:
		changed := r.pick(report, r.hasChanged)
		isInDoubt := d.leftOutByTags(r, report, changed)
		conclude(len(changed) > 0, func() string { return some(changed, len(changed)) + " changed" }, isWhole && !isInDoubt, "a run changed no such resource")
	case resourceFailed:
		d.follow(r, report, isWhole, r.pick(report, isFailed), 1, "failed", "no such resource fails any more")
	case correctedRepeatedly:
		d.follow(r, report, isWhole, r.pick(report, r.wasCorrected), r.Count,
			fmt.Sprintf("had to be corrected in %d runs in a row", r.Count), "no resource keeps being corrected")
	case nodesFailing:
		isInDoubt := d.mayStillFail(r, report, isWhole)
		if r.Resources.isEmpty() && hasFailed || len(r.pick(report, isFailed)) > 0 {
			d.edit(r, func(m *mark) { m.Counted = d.cause.Stored })
		} else if isWhole && !isInDoubt {
			delete(d.Marks, r.key())
		}
	case nodesChanging:
		if len(r.pick(report, r.hasChanged)) > 0 {
			d.edit(r, func(m *mark) { m.Counted = d.cause.Stored })
		}
	case silent, exportsLoop:
		d.clear(r.key(), "the node ran")
	}
}

// follow has the alert open while a resource has been at fault in so many runs in a row.
func (d *draft) follow(r rule, report events.Report, isWhole bool, atFault []string, limit int, fault, reason string) {
	runs := d.tally(r, report, isWhole, atFault, limit)
	guilty := slices.DeleteFunc(atFault, func(ref string) bool { return max(runs[rpc.Token(ref)], 1) < limit })
	if len(guilty) > 0 {
		d.raise(r, some(guilty, len(guilty))+" "+fault)
	} else if !slices.ContainsFunc(slices.Collect(maps.Values(runs)), func(n int) bool { return n >= limit }) {
		d.clear(r.key(), reason)
	}
	if len(runs) > 0 {
		d.edit(r, func(m *mark) { m.Resources = runs })
	}
}

// mayStillFail follows the resources that fail, and reports whether any has yet to be seen well.
// A run that skips one, as a run with tags may, succeeds and proves nothing.
func (d *draft) mayStillFail(r rule, report events.Report, isWhole bool) bool {
	failing := d.tally(r, report, isWhole, r.pick(report, isFailed), 1)
	if len(failing) > 0 {
		d.edit(r, func(m *mark) { m.Resources = failing })
	}
	return len(failing) > 0
}

// leftOutByTags follows the resources that an alert is about, and reports whether the run's tags kept it from looking at one.
func (d *draft) leftOutByTags(r rule, report events.Report, atFault []string) (isAnyLeftOut bool) {
	before, now := d.Marks[r.key()].Resources, map[string]int{}
	if len(before) > 0 {
		for _, ref := range r.pick(report, func(res events.Resource) bool { return res.SkippedByTags }) {
			if key := rpc.Token(ref); before[key] > 0 {
				now[key], isAnyLeftOut = 1, true
			}
		}
	}
	for _, ref := range atFault[:min(len(atFault), maxResources-len(now))] {
		now[rpc.Token(ref)] = 1
	}
	if len(now) > 0 {
		d.edit(r, func(m *mark) { m.Resources = now })
	}
	return isAnyLeftOut
}

// tally counts, up to a limit, the runs in a row in which each resource is at fault.
// A run that did not get to a resource leaves its count alone.
func (d *draft) tally(r rule, report events.Report, isWhole bool, atFault []string, limit int) map[string]int {
	before, now := d.Marks[r.key()].Resources, map[string]int{}
	if len(before) > 0 {
		if !isWhole {
			now = maps.Clone(before)
		}
		for _, ref := range r.pick(report, func(res events.Resource) bool { return res.Outcome == events.OutcomeSkipped }) {
			if key := rpc.Token(ref); before[key] > 0 {
				now[key] = before[key]
			}
		}
	}
	// Those that are being followed come first, so that no crowd of others pushes them out.
	for _, ref := range atFault {
		if key := rpc.Token(ref); before[key] > 0 {
			now[key] = min(before[key]+1, limit)
		}
	}
	for _, ref := range atFault {
		if key := rpc.Token(ref); now[key] == 0 && len(now) < maxResources {
			now[key] = 1
		}
	}
	return now
}

// pick returns the references of the rule's resources that pass a test.
func (r rule) pick(report events.Report, test func(events.Resource) bool) (refs []string) {
	for _, res := range report.Resources {
		if test(res) && r.Resources.picks(res) {
			refs = append(refs, res.Ref())
		}
	}
	return refs
}

func isFailed(res events.Resource) bool { return res.Outcome == events.OutcomeFailed }

func (r rule) hasChanged(res events.Resource) bool {
	return (r.Noop || !res.Noop) && (res.Outcome == events.OutcomeChanged || res.Outcome == events.OutcomeRefreshed)
}

func (r rule) wasCorrected(res events.Resource) bool {
	return r.hasChanged(res) && slices.ContainsFunc(res.Changes, func(c events.Change) bool { return c.Corrective })
}

// some names the first of a number of things.
func some(names []string, total int) string {
	first := bus.ClipTo(names[0], maxRef)
	if total > 1 {
		return fmt.Sprintf("%s and %d more", first, total-1)
	}
	return first
}

func describeFailure(report events.Report) string {
	if report.Error != nil {
		headline, _, _ := strings.Cut(report.Error.Message, "\n")
		return headline
	}
	if failed := (rule{}).pick(report, isFailed); len(failed) > 0 {
		return some(failed, len(failed)) + " failed"
	}
	return "the run failed"
}

func describeEdits(found events.DriftDetected) string {
	if len(found.Files) == 0 {
		return "files were edited by hand"
	}
	return "edited by hand: " + some([]string{found.Files[0].Path}, found.Total)
}
