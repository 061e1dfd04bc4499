package apply

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/apply/internal/state"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// turn takes one resource through the harness: read, compare, change, record.
type turn struct {
	*walker
	*node
	// vertex is the resource's own or, if it was found on the way, that of the one it stems from.
	vertex    int
	unplanned bool
	// unsuitable is set if its provider cannot work on this machine.
	unsuitable bool
	status     *Status

	received, sent signals
	failed         bool
	// absorbed is set once a change has made a refresh needless.
	absorbed bool
}

// take applies the resource, unless there is a reason to skip it, and then those that it expands to.
func (t *turn) take(ctx context.Context, skipped string) {
	t.taken = true
	t.status = t.newStatus()
	t.status.Skipped, t.status.Unplanned, t.status.Unsuitable = skipped, t.unplanned, t.unsuitable
	t.status.Blocked = strings.HasPrefix(skipped, dependsOn)
	t.status.ByTags = skipped != "" && skipped == t.excludedByTags(t.node)
	t.recorder.begin(t.node)
	t.files.begin(t.node)
	var children []*node
	// What lies below a resource that failed was already found, and is reported as skipped.
	if skipped == "" || t.unplanned && ctx.Err() == nil {
		children = t.expand(ctx)
	}
	if skipped == "" {
		if err := t.guard(func() error { t.converge(ctx); return nil }); err != nil {
			t.abandon(err)
		}
	}
	t.refresh(ctx)
	t.files.finish(ctx, t)
	t.recorder.finish(t.status)

	if t.failed {
		skipped = dependencyFailed(t.node)
	}
	for _, child := range children {
		if ctx.Err() != nil {
			skipped = interrupted
		}
		skipped = cmp.Or(skipped, t.stopped)
		next := &turn{walker: t.walker, node: child, vertex: t.vertex, unplanned: true}
		next.take(ctx, skipped)
		t.sent, t.failed = t.sent|next.sent, t.failed || next.failed
	}
}

func (n *node) newStatus() *Status {
	return &Status{
		Type: n.Type, Title: n.Title, File: n.File, Line: n.Line, Tags: n.Tags,
		Containers: n.containerPath(), LogLevel: n.meta.logLevel, Started: time.Now(),
	}
}

func (t *turn) expand(ctx context.Context) (children []*node) {
	if expander, ok := t.instance.(resource.Expander); ok && t.problem == nil {
		t.problem = t.guard(func() error {
			found, err := expander.Expand(ctx)
			if err == nil {
				children, err = t.adopt(ctx, t.node, found)
			}
			return err
		})
	}
	for _, child := range children {
		if !child.isBorrowed {
			t.joinLate(child)
		}
	}
	return children
}

// joinLate shows providers a resource that was made during the run, so that a later purge spares what it manages.
func (r *run) joinLate(n *node) {
	if errors.Join(r.claim(n, n.Title), r.claimOtherNames(n)) == nil {
		r.add(n)
		r.host.Additions++
	}
}

func (t *turn) record(event Event) {
	event.Message = t.redact(event.Message)
	t.status.Events = append(t.status.Events, event)
	switch event.Status {
	case EventFailure:
		t.failed = true
	case EventNoop:
		t.sent |= wouldChange
	case EventSuccess:
		t.sent |= changed
	case EventAudit:
		// A noop run does not remember the new value, so the next real one sees the change again.
		if t.Noop {
			t.sent |= wouldChange
		} else {
			t.sent |= changed
		}
	}
}

func (t *turn) read(ctx context.Context) ([]resource.Property, error) {
	if t.problem != nil {
		return nil, t.problem
	}
	kind := t.resourceType
	if prefetcher, ok := kind.provider.(resource.Prefetcher); ok && !kind.prefetched {
		kind.prefetched, kind.prefetchErr = true, prefetcher.Prefetch(ctx)
	}
	if t.problem = kind.prefetchErr; t.problem != nil {
		return nil, t.problem
	}
	return t.instance.Read(ctx)
}

func (t *turn) converge(ctx context.Context) {
	if t.meta.schedule != nil {
		t.known.Set(t.checkedKey(), strconv.FormatInt(t.status.Started.Unix(), 10))
	}
	properties, err := t.read(ctx)
	if t.holdBack(properties, err) {
		return
	}
	if err != nil && (!errors.Is(err, resource.ErrNotThere) || !t.isNoop(t.node)) {
		t.record(Event{Status: EventFailure, Message: err.Error()})
		return
	}
	// Ensure goes first. If it has to change, or the resource is absent, it speaks for all the rest.
	settled := false
	for i := range properties {
		if p := &properties[i]; p.Name == "ensure" {
			settled = !t.sync(ctx, p) || value.Identical(p.Current, resource.Absent)
		}
	}
	for i := range properties {
		switch p := &properties[i]; {
		case p.Name == "ensure":
		case !settled:
			t.sync(ctx, p)
		case t.sent&changed != 0:
			t.remember(p)
		}
	}
	if flusher, ok := t.instance.(resource.Flusher); ok && t.sent&changed != 0 {
		if err := t.act(func() error { return flusher.Flush(ctx) }, false); err != nil {
			t.retract(err)
		}
	}
	if t.managesPart() && !t.failed && t.sent&wouldChange == 0 {
		t.known.Set(t.declarationKey(), t.declaration())
	}
	t.audit(properties)
}

// holdBack skips a resource that would write over a hand edit which the run leaves alone.
// That is no failure, so what depends on the resource is still applied.
func (t *turn) holdBack(properties []resource.Property, readErr error) bool {
	if t.files == nil {
		return false
	}
	reason := t.files.held()
	if reason == "" || readErr == nil && !slices.ContainsFunc(properties, func(p resource.Property) bool { return isManaged(&p) && !isInSync(&p) }) {
		return false
	}
	t.status.Skipped, t.status.Held = reason, true
	return true
}

// act lets a provider change the machine, which outdates what any provider has read before or meanwhile.
func (t *turn) act(change func() error, refresh bool) error {
	t.host.Changes++
	defer func() { t.host.Changes++ }()
	return t.guard(func() error { return t.files.act(change, refresh) })
}

// abandon fails a resource whose provider crashed while reading or comparing.
func (t *turn) abandon(err error) {
	if _, unflushed := t.instance.(resource.Flusher); unflushed {
		t.retract(err)
	}
	t.problem = err
	t.record(Event{Status: EventFailure, Message: err.Error()})
}

// retract turns the changes that were waiting for a flush into failures.
func (t *turn) retract(err error) {
	for i := range t.status.Events {
		if event := &t.status.Events[i]; event.Status == EventSuccess {
			event.Status, event.Message = EventFailure, t.redact(err.Error())
		}
	}
	t.failed, t.absorbed, t.sent = true, false, t.sent&^changed
}

func isManaged(p *resource.Property) bool { return p.Desired != nil && !value.IsUndef(p.Desired) }

func isInSync(p *resource.Property) bool {
	if p.InSync != nil {
		return p.InSync(p.Current, p.Desired)
	}
	return value.Identical(reveal(p.Current), reveal(p.Desired))
}

// sync brings a property to its desired value, and reports whether it already had it.
func (t *turn) sync(ctx context.Context, p *resource.Property) (inSync bool) {
	if !isManaged(p) {
		return true
	}
	if inSync = isInSync(p); !inSync {
		event := t.change(ctx, p)
		t.record(event)
		if event.Status != EventFailure {
			t.absorbed = t.absorbed || p.AbsorbsRefresh
			if p.NeedsRefresh {
				t.received |= t.sent
			}
		}
		if event.Status != EventSuccess {
			return false
		}
	}
	t.remember(p)
	return inSync
}

// remember notes that a property was left as desired, so that a later run can tell drift from a new wish.
func (t *turn) remember(p *resource.Property) {
	if !isManaged(p) {
		return
	}
	key := state.Key{Resource: t.name, Name: p.Name}
	if t.isSecret(p) {
		t.known.Forget(key)
		t.known.Set(t.secrecyKey(p), "yes")
		return
	}
	t.known.Forget(t.secrecyKey(p))
	if !p.Action {
		t.known.Set(key, p.Desired.String())
	}
}

func (t *turn) change(ctx context.Context, p *resource.Property) Event {
	isSecret := t.isSecret(p)
	hidden := isSecret || t.wasSecret(p)
	event := Event{Property: p.Name, Previous: redacted, Desired: redacted, Redacted: hidden, Corrective: t.isCorrective(p, isSecret)}
	if !hidden {
		event.Previous, event.Desired = t.redact(p.Current.String()), t.redact(p.Desired.String())
	}
	if t.ShowDiff && p.Diff != nil && !hidden && !t.claimsSecretFile() && !t.holdsSecret(t.Parameters) {
		diff, err := p.Diff(ctx)
		t.warnIf(err, "there is no diff of "+p.Name)
		event.Diff = t.redact(diff)
		event.PrivateDiff = p.PrivateDiff || !t.claimsOnlyPublicFiles()
	}
	if t.isNoop(t.node) {
		event.Status, event.Message = EventNoop, "would change "+event.values()
		return event
	}
	if p.Name == "ensure" {
		t.offerBatch(ctx)
	}
	t.promiseRefreshes(t.vertex)
	if p.NeedsRefresh {
		t.checkJournal(t.owed.Promise(t.name))
	}
	if err := t.act(func() error { return t.instance.Change(ctx, *p) }, false); err != nil {
		event.Status, event.Message = EventFailure, err.Error()
		return event
	}
	event.Status, event.Message = EventSuccess, "changed "+event.values()
	if !hidden {
		event.Message = cmp.Or(p.Message, event.Message)
	}
	return event
}

func (e *Event) values() string {
	if e.Redacted {
		return redacted
	}
	return fmt.Sprintf("from '%s' to '%s'", e.Previous, e.Desired)
}

// audit reports the audited properties that differ from when they were last seen, unless this run is changing them.
func (t *turn) audit(properties []resource.Property) {
	if len(t.meta.audit) == 0 {
		return
	}
	changing := map[string]EventStatus{}
	for _, event := range t.status.Events {
		changing[event.Property] = event.Status
	}
	for i := range properties {
		p := &properties[i]
		if !t.meta.audits(p.Name) {
			continue
		}
		key := state.Key{Resource: t.name, Name: "audited " + p.Name}
		// After a change of its own, the run starts afresh with what it finds next time.
		if t.sent&changed != 0 && (changing[p.Name] != "" || changing["ensure"] != "") {
			t.known.Forget(key)
			continue
		}
		seen, secret := reveal(p.Current).String(), t.isSecret(p) || t.wasSecret(p)
		if secret {
			digest := sha256.Sum256([]byte(t.name + seen))
			seen = hex.EncodeToString(digest[:])
		}
		before, known := t.known.Get(key)
		t.known.Set(key, seen)
		if !known || before == seen || changing[p.Name] != "" {
			continue
		}
		event := Event{Property: p.Name, Status: EventAudit, Previous: before, Desired: seen, Redacted: secret}
		if secret {
			event.Previous, event.Desired = redacted, redacted
		}
		event.Message = "something else changed it " + event.values()
		t.record(event)
	}
}
