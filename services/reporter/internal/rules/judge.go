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
		// A noop run may only be trying another environment, so it does not move the node there.
		if !report.Noop || d.Environment == "" {
			d.Environment = environment
		}
	}
	for _, r := range rules {
		// A rule does not apply to events from before it came into force.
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

// judgeRun applies one rule to a run's report. A run that neither breaks the rule nor shows that the trouble is over leaves
// the alert as it is.
func (d *draft) judgeRun(r rule, report events.Report) {
	// A run that could not start, or was cut short, clears no alert.
	isComplete := report.Error == nil && !report.Halted
	hasFailed := report.Status == events.StatusFailed
	switch r.When {
	case runFailed:
		// A good run on the cached catalog does not show that code which failed to compile has been fixed.
		mayStillNotCompile := report.Cached && d.Marks[r.key()].FailedAsAWhole
		mayStillFail := d.mayStillFail(r, report, isComplete)
		if hasFailed && !report.Halted {
			d.raise(r, describeFailure(report))
			d.edit(r, func(m *ruleMemory) { m.FailedAsAWhole = report.Error != nil || mayStillNotCompile })
		} else if !hasFailed && !mayStillFail && !mayStillNotCompile {
			d.clear(r.key(), "a run succeeded")
		}
	case runCached:
		// A hold and a failure have alerts of their own.
		if report.Cached && isComplete && report.Held == nil {
			d.raise(r, "it is on its cached catalog: "+cmp.Or(report.CachedBecause, "the run's log says why"))
		} else if !report.Cached && isComplete {
			d.clear(r.key(), "a run had a new catalog")
		}
	case runHalted:
		if report.Halted {
			d.raise(r, describeFailure(report))
		} else if isComplete {
			d.clear(r.key(), "a run was not halted")
		}
	case tooManyChanges:
		changed := r.pick(report, r.hasChanged)
		n := len(changed)
		if n <= r.Count {
			changed = nil
		}
		isUnproven := d.leftOutByTags(r, report, changed)
		if n > r.Count {
			d.raise(r, fmt.Sprintf("%d resources changed, and the limit is %d", n, r.Count))
		} else if isComplete && !isUnproven {
			d.clear(r.key(), "a run kept within the limit")
		}
	case drift:
		corrected := r.pick(report, r.wasCorrected)
		isUnproven := d.leftOutByTags(r, report, corrected)
		foundHandEdits := d.Marks[r.key()].DriftRun == d.cause.RunID
		if len(corrected) > 0 {
			d.raise(r, summariseNames(corrected, len(corrected))+" had drifted")
		} else if isComplete && !isUnproven && !foundHandEdits {
			d.clear(r.key(), "a run found no drift")
		}
	case resourceChanged:
		changed := r.pick(report, r.hasChanged)
		isUnproven := d.leftOutByTags(r, report, changed)
		if len(changed) > 0 {
			d.raise(r, summariseNames(changed, len(changed))+" changed")
		} else if isComplete && !isUnproven {
			d.clear(r.key(), "a run changed no such resource")
		}
	case resourceFailed:
		const runsInARow = 1
		d.follow(r, report, isComplete, r.pick(report, isFailed), runsInARow, "failed", "no such resource fails any more")
	case correctedRepeatedly:
		fault := fmt.Sprintf("had to be corrected in %d runs in a row", r.Count)
		d.follow(r, report, isComplete, r.pick(report, r.wasCorrected), r.Count, fault, "no resource keeps being corrected")
	case nodesFailing:
		isUnproven := d.mayStillFail(r, report, isComplete)
		// A rule that selects no resources counts any run that has failed.
		countsAsAWhole := r.Resources.isEmpty() && hasFailed
		if countsAsAWhole || len(r.pick(report, isFailed)) > 0 {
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
// fault ends the alert's message, and reason is given when the alert is cleared.
func (d *draft) follow(r rule, report events.Report, isComplete bool, atFault []string, limit int, fault, reason string) {
	runs := d.tally(r, report, isComplete, atFault, limit)
	// A resource that there was no room to track has still been at fault in this one run.
	isBelowLimit := func(ref string) bool { return max(runs[rpc.Token(ref)], 1) < limit }
	overLimit := slices.DeleteFunc(atFault, isBelowLimit)
	if len(overLimit) > 0 {
		d.raise(r, summariseNames(overLimit, len(overLimit))+" "+fault)
	} else if !anyReaches(runs, limit) {
		d.clear(r.key(), reason)
	}
	if len(runs) > 0 {
		d.edit(r, func(m *ruleMemory) { m.Resources = runs })
	}
}

func anyReaches(counts map[string]int, limit int) bool {
	for _, n := range counts {
		if n >= limit {
			return true
		}
	}
	return false
}

// mayStillFail tracks the resources that fail, and reports whether any has not been seen to succeed since. A run that skips
// one, as a run with tags may, says nothing about it.
func (d *draft) mayStillFail(r rule, report events.Report, isComplete bool) bool {
	const runsInARow = 1
	failing := d.tally(r, report, isComplete, r.pick(report, isFailed), runsInARow)
	if len(failing) > 0 {
		d.edit(r, func(m *ruleMemory) { m.Resources = failing })
	}
	return len(failing) > 0
}

// leftOutByTags tracks the resources that an alert is about, and reports whether the run skipped any of them because of its
// tags.
func (d *draft) leftOutByTags(r rule, report events.Report, atFault []string) (isAnyLeftOut bool) {
	before := d.Marks[r.key()].Resources
	after := map[string]int{}
	if len(before) > 0 {
		isSkippedByTags := func(res events.Resource) bool { return res.SkippedByTags }
		for _, ref := range r.pick(report, isSkippedByTags) {
			if key := rpc.Token(ref); before[key] > 0 {
				after[key] = 1
				isAnyLeftOut = true
			}
		}
	}
	room := maxResources - len(after)
	for _, ref := range atFault[:min(len(atFault), room)] {
		after[rpc.Token(ref)] = 1
	}
	if len(after) > 0 {
		d.edit(r, func(m *ruleMemory) { m.Resources = after })
	}
	return isAnyLeftOut
}

// tally counts, up to a limit, the runs in a row in which each resource is at fault.
// A run that did not get to a resource leaves its count alone.
func (d *draft) tally(r rule, report events.Report, isComplete bool, atFault []string, limit int) map[string]int {
	before := d.Marks[r.key()].Resources
	after := map[string]int{}
	if len(before) > 0 {
		if !isComplete {
			after = maps.Clone(before)
		}
		isSkipped := func(res events.Resource) bool { return res.Outcome == events.OutcomeSkipped }
		for _, ref := range r.pick(report, isSkipped) {
			if key := rpc.Token(ref); before[key] > 0 {
				after[key] = before[key]
			}
		}
	}
	// Resources that are already tracked come first, so that many new ones cannot push them past the limit.
	for _, ref := range atFault {
		if key := rpc.Token(ref); before[key] > 0 {
			after[key] = min(before[key]+1, limit)
		}
	}
	for _, ref := range atFault {
		if key := rpc.Token(ref); after[key] == 0 && len(after) < maxResources {
			after[key] = 1
		}
	}
	return after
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
	// An empty rule selects every resource.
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
