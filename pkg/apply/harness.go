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

// turn is the state of applying one resource: read, compare, change, record.
type turn struct {
	*walker
	*node
	// vertex is the resource's place in the graph. A resource that was added during the run has the vertex of the resource which added it.
	vertex int
	// unplanned is set if the resource was added during the run, as the files of a recursive copy are.
	unplanned bool
	// unsuitable is set if its provider cannot work on this machine.
	unsuitable bool
	status     *Status

	// received holds the signals from the resources that this one subscribes to. sent holds the signals for its own subscribers.
	received, sent signals
	failed         bool
	// absorbed is set once a change has made a refresh needless.
	absorbed bool
}

// applyResource applies the resource, and then the resources that it expands to. If
// skipped is not empty, it is the reason to skip them instead.
func (t *turn) applyResource(ctx context.Context, skipped string) {
	t.begun = true
	t.status = t.newStatus()
	t.status.Skipped = skipped
	t.status.Unplanned = t.unplanned
	t.status.Unsuitable = t.unsuitable
	t.status.Blocked = strings.HasPrefix(skipped, dependsOn)
	t.status.ByTags = skipped != "" && skipped == t.excludedByTags(t.node)
	t.recorder.begin(t.node)
	t.files.begin(t.node)
	var children []*node
	// Inside a recursive resource, the children are already known. They are expanded even
	// after a failure, so that they are reported as skipped.
	if skipped == "" || t.unplanned && ctx.Err() == nil {
		children = t.expand(ctx)
	}
	if skipped == "" {
		err := t.catchPanic(func() error {
			t.converge(ctx)
			return nil
		})
		if err != nil {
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
		next.applyResource(ctx, skipped)
		t.sent |= next.sent
		t.failed = t.failed || next.failed
	}
}

func (n *node) newStatus() *Status {
	return &Status{
		Type:       n.Type,
		Title:      n.Title,
		File:       n.File,
		Line:       n.Line,
		Tags:       n.Tags,
		Containers: n.containerPath(),
		LogLevel:   n.meta.logLevel,
		Started:    time.Now(),
	}
}

// expand returns the resources that this one adds at its turn, such as the files of a recursive copy. An error is left in t.problem.
func (t *turn) expand(ctx context.Context) (children []*node) {
	if expander, ok := t.instance.(resource.Expander); ok && t.problem == nil {
		t.problem = t.catchPanic(func() error {
			found, err := expander.Expand(ctx)
			if err == nil {
				children, err = t.adopt(ctx, t.node, found)
			}
			return err
		})
	}
	for _, child := range children {
		if !child.isBorrowed {
			t.addDuringRun(child)
		}
	}
	return children
}

// addDuringRun adds a resource that was made during the run to the providers' view of the catalog, so that a later purge spares whatever
// the resource manages.
func (r *run) addDuringRun(n *node) {
	if errors.Join(r.registerName(n, n.Title), r.registerOtherNames(n)) == nil {
		r.add(n)
		r.host.Additions++
	}
}

// record adds an event to the resource's status, and updates the signals for its subscribers.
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

// read returns the resource's properties. The first resource of a type to be read has the provider prefetch for all of them.
func (t *turn) read(ctx context.Context) ([]resource.Property, error) {
	if t.problem != nil {
		return nil, t.problem
	}
	kind := t.resourceType
	if prefetcher, ok := kind.provider.(resource.Prefetcher); ok && !kind.prefetched {
		kind.prefetchErr = prefetcher.Prefetch(ctx)
		kind.prefetched = true
	}
	t.problem = kind.prefetchErr
	if t.problem != nil {
		return nil, t.problem
	}
	return t.instance.Read(ctx)
}

// converge reads the resource, and changes each property that is out of sync.
func (t *turn) converge(ctx context.Context) {
	if t.meta.schedule != nil {
		t.known.Set(t.checkedKey(), strconv.FormatInt(t.status.Started.Unix(), 10))
	}
	properties, err := t.read(ctx)
	if t.holdBack(properties, err) {
		return
	}
	// In noop, a prerequisite of the resource may be missing only because an earlier change was not made.
	if err != nil && (!errors.Is(err, resource.ErrNotThere) || !t.isNoop(t.node)) {
		t.record(Event{Status: EventFailure, Message: err.Error()})
		return
	}
	// Ensure goes first. If it has to change, or the resource is absent, no other property is changed separately.
	settled := false
	for i := range properties {
		if p := &properties[i]; p.Name == "ensure" {
			wasInSync := t.sync(ctx, p)
			settled = !wasInSync || value.Identical(p.Current, resource.Absent)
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
		flush := func() error { return flusher.Flush(ctx) }
		if err := t.act(flush, asChange); err != nil {
			t.retract(err)
		}
	}
	if t.managesPart() && !t.failed && t.sent&wouldChange == 0 {
		t.known.Set(t.declarationKey(), t.declaration())
	}
	t.audit(properties)
}

// holdBack skips a resource that would write over a hand edit which the run leaves alone. That is not a failure, so the resource's
// dependents are still applied.
func (t *turn) holdBack(properties []resource.Property, readErr error) bool {
	if t.files == nil {
		return false
	}
	reason := t.files.holdReason()
	if reason == "" {
		return false
	}
	needsChange := func(p resource.Property) bool { return isManaged(&p) && !isInSync(&p) }
	if readErr == nil && !slices.ContainsFunc(properties, needsChange) {
		return false
	}
	t.status.Skipped = reason
	t.status.Held = true
	return true
}

// These are the values of the argument refresh of [turn.act].
const (
	asChange  = false
	asRefresh = true
)

// act calls a provider to change the machine. It raises the host's count of changes before and after, so that all
// providers drop their caches.
func (t *turn) act(change func() error, refresh bool) error {
	t.host.Changes++
	defer func() { t.host.Changes++ }()
	return t.catchPanic(func() error { return t.files.act(change, refresh) })
}

// abandon fails a resource whose provider crashed while reading or comparing.
func (t *turn) abandon(err error) {
	if _, unflushed := t.instance.(resource.Flusher); unflushed {
		t.retract(err)
	}
	t.problem = err
	t.record(Event{Status: EventFailure, Message: err.Error()})
}

// retract turns the resource's successful events into failures, because the flush
// that was to write those changes failed or never came.
func (t *turn) retract(err error) {
	for i := range t.status.Events {
		if event := &t.status.Events[i]; event.Status == EventSuccess {
			event.Status = EventFailure
			event.Message = t.redact(err.Error())
		}
	}
	t.failed = true
	t.absorbed = false
	t.sent &^= changed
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
	inSync = isInSync(p)
	if !inSync {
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

// remember records that a property was left as desired, so that a later run can tell drift
// from a change in the catalog. The value of a secret is not recorded.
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

// change changes one property, or in noop only describes the change, and returns the event.
func (t *turn) change(ctx context.Context, p *resource.Property) Event {
	isSecret := t.isSecret(p)
	hidden := isSecret || t.wasSecret(p)
	event := Event{Property: p.Name, Previous: redacted, Desired: redacted, Redacted: hidden, Corrective: t.isCorrective(p, isSecret)}
	if !hidden {
		event.Previous = t.redact(p.Current.String())
		event.Desired = t.redact(p.Desired.String())
	}
	wantsDiff := t.ShowDiff && p.Diff != nil
	if wantsDiff && !hidden && !t.claimsSecretFile() && !t.holdsSecret(t.Parameters) {
		diff, err := p.Diff(ctx)
		t.warnIf(err, "there is no diff of "+p.Name)
		event.Diff = t.redact(diff)
		event.PrivateDiff = p.PrivateDiff || !t.claimsOnlyPublicFiles()
	}
	if t.isNoop(t.node) {
		event.Status = EventNoop
		event.Message = "would change " + event.values()
		return event
	}
	if p.Name == "ensure" {
		t.offerBatch(ctx)
	}
	t.promiseRefreshes(t.vertex)
	if p.NeedsRefresh {
		t.checkJournal(t.owed.Promise(t.name))
	}
	change := func() error { return t.instance.Change(ctx, *p) }
	if err := t.act(change, asChange); err != nil {
		event.Status = EventFailure
		event.Message = err.Error()
		return event
	}
	event.Status = EventSuccess
	event.Message = "changed " + event.values()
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
		// The run itself changed the property, so the next run records its value anew and reports nothing.
		if t.sent&changed != 0 && (changing[p.Name] != "" || changing["ensure"] != "") {
			t.known.Forget(key)
			continue
		}
		seen := reveal(p.Current).String()
		secret := t.isSecret(p) || t.wasSecret(p)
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
			event.Previous = redacted
			event.Desired = redacted
		}
		event.Message = "something else changed it " + event.values()
		t.record(event)
	}
}
