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
	// maxResources is how many resources of one node a rule tracks. maxRef is how many bytes of a reference an alert quotes.
	maxResources = 100
	maxRef       = 300
	// lateReportTime is how long after a node's revocation its reports are ignored, since they were probably already on their way.
	lateReportTime = time.Minute

	notCovered = "the rule no longer covers the node"
)

// judge applies the rules to one event, and changes a node's state accordingly. It depends only on the state, the event and the
// rules, so every reporter comes to the same result.
func (d *draft) judge(rules []rule, payload any) {
	switch {
	case d.cause.Type == events.TypeNodeRevoked:
		d.Revoked = d.cause.Stored
		d.Environment = ""
		for _, key := range d.markKeys() {
			d.clear(key, "the node was revoked")
		}
		return
	case d.cause.Type != events.TypeNodeEnrolled && d.cause.Stored.Before(d.Revoked.Add(lateReportTime)):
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
				d.edit(r, func(m *ruleMemory) { m.DriftRun = d.cause.RunID })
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
			d.edit(r, func(m *ruleMemory) { m.Environment = environment })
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

// adopt tracks an alert that another service has raised, so that it is listed, delivered and cleared like the others.
func (d *draft) adopt(r rule, alert events.Alert) {
	d.clear(r.key(), "it was raised anew")
	d.edit(r, func(m *ruleMemory) {
		m.Alert = &openAlert{Alert: alert, RunID: "", Raised: d.cause.Stored, Actions: r.Actions}
	})
	d.Pending = append(d.Pending, pendingEvent{Event: d.cause.Event, After: d.cause.Place - 1, Actions: r.Actions})
}

func (d *draft) judgeRun(r rule, report events.Report) {
	// A run that could not start, or was cut short, clears no alert.
	isComplete := report.Error == nil && !report.Halted
	conclude := func(isBroken bool, message func() string, isHealthy bool, reason string) {
		if isBroken {
			d.raise(r, message())
		} else if isHealthy {
			d.clear(r.key(), reason)
		}
	}
	failure := func() string { return describeFailure(report) }
	hasFailed := report.Status == events.StatusFailed
	switch r.When {
	case runFailed:
		// A good run on the cached catalog does not show that code which failed to compile has been fixed.
		isUnproven := d.mayStillFail(r, report, isComplete) || report.Cached && d.Marks[r.key()].FailedAsAWhole
		conclude(hasFailed && !report.Halted, failure, !hasFailed && !isUnproven, "a run succeeded")
		if hasFailed && !report.Halted {
			d.edit(r, func(m *ruleMemory) { m.FailedAsAWhole = report.Error != nil || report.Cached && m.FailedAsAWhole })
		}
	case runCached:
		because := func() string {
			return "it is on its cached catalog: " + cmp.Or(report.CachedBecause, "the run's log says why")
		}
		// A hold and a failure have alerts of their own.
		conclude(report.Cached && isComplete && report.Held == nil, because, !report.Cached && isComplete, "a run had a new catalog")
	case runHalted:
		conclude(report.Halted, failure, isComplete, "a run was not halted")
	case tooManyChanges:
		changed := r.pick(report, r.hasChanged)
		n := len(changed)
		if n <= r.Count {
			changed = nil
		}
		isUnproven := d.leftOutByTags(r, report, changed)
		conclude(n > r.Count, func() string { return fmt.Sprintf("%d resources changed, and the limit is %d", n, r.Count) },
			isComplete && !isUnproven, "a run kept within the limit")
	case drift:
		corrected := r.pick(report, r.wasCorrected)
		isUnproven := d.leftOutByTags(r, report, corrected)
		conclude(len(corrected) > 0, func() string { return summariseNames(corrected, len(corrected)) + " had drifted" },
			isComplete && !isUnproven && d.Marks[r.key()].DriftRun != d.cause.RunID, "a run found no drift")
	case resourceChanged:
		changed := r.pick(report, r.hasChanged)
		isUnproven := d.leftOutByTags(r, report, changed)
		conclude(len(changed) > 0, func() string { return summariseNames(changed, len(changed)) + " changed" }, isComplete && !isUnproven, "a run changed no such resource")
	case resourceFailed:
		d.follow(r, report, isComplete, r.pick(report, isFailed), 1, "failed", "no such resource fails any more")
	case correctedRepeatedly:
		d.follow(r, report, isComplete, r.pick(report, r.wasCorrected), r.Count,
			fmt.Sprintf("had to be corrected in %d runs in a row", r.Count), "no resource keeps being corrected")
	case nodesFailing:
		isUnproven := d.mayStillFail(r, report, isComplete)
		if r.Resources.isEmpty() && hasFailed || len(r.pick(report, isFailed)) > 0 {
			d.edit(r, func(m *ruleMemory) { m.Counted = d.cause.Stored })
		} else if isComplete && !isUnproven {
			delete(d.Marks, r.key())
		}
	case nodesChanging:
		if len(r.pick(report, r.hasChanged)) > 0 {
			d.edit(r, func(m *ruleMemory) { m.Counted = d.cause.Stored })
		}
	case silent, exportsLoop:
		d.clear(r.key(), "the node ran")
	}
}

// follow keeps the rule's alert open while any resource has been at fault in limit runs in a row.
func (d *draft) follow(r rule, report events.Report, isComplete bool, atFault []string, limit int, fault, reason string) {
	runs := d.tally(r, report, isComplete, atFault, limit)
	overLimit := slices.DeleteFunc(atFault, func(ref string) bool { return max(runs[rpc.Token(ref)], 1) < limit })
	if len(overLimit) > 0 {
		d.raise(r, summariseNames(overLimit, len(overLimit))+" "+fault)
	} else if !slices.ContainsFunc(slices.Collect(maps.Values(runs)), func(n int) bool { return n >= limit }) {
		d.clear(r.key(), reason)
	}
	if len(runs) > 0 {
		d.edit(r, func(m *ruleMemory) { m.Resources = runs })
	}
}

// mayStillFail tracks the resources that fail, and reports whether any has not been seen to succeed since. A run that skips
// one, as a run with tags may, says nothing about it.
func (d *draft) mayStillFail(r rule, report events.Report, isComplete bool) bool {
	failing := d.tally(r, report, isComplete, r.pick(report, isFailed), 1)
	if len(failing) > 0 {
		d.edit(r, func(m *ruleMemory) { m.Resources = failing })
	}
	return len(failing) > 0
}

// leftOutByTags tracks the resources that an alert is about, and reports whether the run skipped any of them because of its
// tags.
func (d *draft) leftOutByTags(r rule, report events.Report, atFault []string) (isAnyLeftOut bool) {
	before := d.Marks[r.key()].Resources
	now := map[string]int{}
	if len(before) > 0 {
		for _, ref := range r.pick(report, func(res events.Resource) bool { return res.SkippedByTags }) {
			if key := rpc.Token(ref); before[key] > 0 {
				now[key] = 1
				isAnyLeftOut = true
			}
		}
	}
	for _, ref := range atFault[:min(len(atFault), maxResources-len(now))] {
		now[rpc.Token(ref)] = 1
	}
	if len(now) > 0 {
		d.edit(r, func(m *ruleMemory) { m.Resources = now })
	}
	return isAnyLeftOut
}

// tally counts, up to a limit, the runs in a row in which each resource is at fault.
// A run that did not get to a resource leaves its count alone.
func (d *draft) tally(r rule, report events.Report, isComplete bool, atFault []string, limit int) map[string]int {
	before := d.Marks[r.key()].Resources
	now := map[string]int{}
	if len(before) > 0 {
		if !isComplete {
			now = maps.Clone(before)
		}
		for _, ref := range r.pick(report, func(res events.Resource) bool { return res.Outcome == events.OutcomeSkipped }) {
			if key := rpc.Token(ref); before[key] > 0 {
				now[key] = before[key]
			}
		}
	}
	// Resources that are already tracked come first, so that many new ones cannot push them past the limit.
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

// summariseNames returns the first name, and says how many more there are.
func summariseNames(names []string, total int) string {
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
		return summariseNames(failed, len(failed)) + " failed"
	}
	return "the run failed"
}

func describeEdits(found events.DriftDetected) string {
	if len(found.Files) == 0 {
		return "files were edited by hand"
	}
	return "edited by hand: " + summariseNames([]string{found.Files[0].Path}, found.Total)
}
