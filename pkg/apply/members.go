package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func (n *node) member() resource.Member {
	member := resource.Member{Resource: withoutDeferred(n.Resource), IsContainer: n.isContainer()}
	for _, container := range n.containers {
		member.Containers = append(member.Containers, container.Ref)
	}
	return member
}

// Member implements [resource.Run].
func (r *run) Member(ref catalog.Ref) (resource.Member, bool) {
	if n := r.find(ref); n != nil {
		return n.member(), true
	}
	return resource.Member{}, false
}

// Members implements [resource.Run].
func (r *run) Members(skip int) []resource.Member {
	var members []resource.Member
	for _, n := range r.joined[skip:] {
		members = append(members, n.member())
	}
	return members
}

// Preview implements [resource.Run].
func (r *run) Preview(ctx context.Context, ref catalog.Ref) (*value.Hash, error) {
	n := r.find(ref)
	if n == nil {
		return nil, fmt.Errorf("%s is not in the catalog", ref)
	}
	// The resource itself stays as it is, since earlier resources may yet change the results.
	preview := *n
	err := r.resolveDeferred(ctx, &preview, resolveAll)
	return preview.Parameters, err
}

// Stop implements [resource.Run].
func (r *run) Stop() {
	if r.stopped != "" {
		return
	}
	r.stopped = "a module's type stopped the run"
	if n := r.recorder.currentNode(); n != nil {
		r.stopped = n.name + " stopped the run"
	}
	r.recorder.Log(resource.Notice, "the rest of the run is skipped, as a module's type asks")
}

// Postpone implements [resource.Run].
func (r *run) Postpone() (lose func(cause string)) {
	n := r.recorder.currentNode()
	if n == nil || !n.begun {
		// No resource is being applied, so the block comes from a library that cleans up after itself. Losing it does not matter.
		return func(string) {}
	}
	return func(cause string) {
		r.lostWork = errors.Join(r.lostWork, fmt.Errorf("%s is not finished: %s", n.name, cause))
		if n.canRefresh() && !r.isNoop(n) {
			r.checkJournal(r.owed.Promise(n.name))
		}
		n.unfinished = true
	}
}

// Change implements [resource.Run].
func (r *run) Change(ctx context.Context, ref catalog.Ref, parameters *value.Hash) error {
	n := r.find(ref)
	if n == nil {
		return fmt.Errorf("cannot change %s, which is not in the catalog", ref)
	}
	r.secrets.AddSensitive(parameters)
	changed := *n.Resource
	var names []string
	changed.Parameters, names = withChanges(n.Parameters, parameters)
	if len(names) == 0 {
		return nil
	}
	if n.isPastChanging() {
		r.recorder.Log(resource.Warning, fmt.Sprintf("the change to the %s of %s has no effect, since that has had its turn", names[0], n.name))
		return nil
	}
	if err := r.replace(ctx, n, &changed, names); err != nil {
		message := redact(err.Error(), parameters)
		return fmt.Errorf("cannot change the %s of %s: %s", names[0], n.name, n.redact(message))
	}
	return nil
}

func (n *node) isPastChanging() bool {
	if piece, ok := n.instance.(resource.Piece); ok {
		return piece.IsUsed()
	}
	return n.begun || n.batched
}

// withChanges returns parameters with changes made, and the names of the parameters that now differ.
func withChanges(parameters, changes *value.Hash) (changed *value.Hash, names []string) {
	changed = parameters.Clone()
	for name, wanted := range changes.All() {
		before, _ := parameters.Get(name)
		if value.Identical(before, wanted) {
			continue
		}
		names = append(names, name.String())
		if value.IsUndef(wanted) {
			changed.Delete(name)
		} else {
			changed.Set(name, wanted)
		}
	}
	return changed, names
}

// replace gives a node other parameters, and checks and declares it again.
func (r *run) replace(ctx context.Context, n *node, changed *catalog.Resource, names []string) error {
	checked, err := r.newNode(changed)
	if err != nil {
		return err
	}
	next := *n
	next.Resource = checked.Resource
	next.resourceType = checked.resourceType
	if !n.admitted {
		*n = next
		return nil
	}
	if slices.ContainsFunc(names, resource.IsMetaparameter) {
		if err := r.rereadMetaparameters(&next, names); err != nil {
			return err
		}
	}
	isOwnAttribute := func(name string) bool { return !resource.IsMetaparameter(name) }
	if slices.ContainsFunc(names, isOwnAttribute) {
		if err := r.declareAgain(ctx, n, &next); err != nil {
			return err
		}
	}
	*n = next
	return r.registerOtherNames(n)
}

// rereadMetaparameters reads the metaparameters of n again, after those in names have changed. It fails or warns if a change comes too late.
func (r *run) rereadMetaparameters(n *node, names []string) error {
	for _, name := range names {
		switch {
		case name == "stage" || name == "schedule" && r.order != nil:
			return fmt.Errorf("its %s is settled by now", name)
		case r.order != nil && slices.Contains(relationshipKinds[:], resource.RelationshipKind(name)):
			r.recorder.Log(resource.Warning, fmt.Sprintf("the change to the %s of %s has no effect, since the order is settled", name, n.name))
		case name == "tag":
			n.Tags = append(slices.Clip(n.Tags), attributes.Read(n.Parameters).Texts("tag")...)
		}
	}
	n.meta.relationships = nil
	if n.generator != nil {
		n.meta.relationships = slices.Clone(n.generator.meta.relationships)
	}
	return n.readMetaparameters()
}

// declareAgain has the provider declare next, which is n with changed parameters. It fails if the change is too late,
// or would change the identity.
func (r *run) declareAgain(ctx context.Context, n, next *node) error {
	if n.isContainer() {
		return errors.New("its contents have been compiled already")
	}
	if n.isBorrowed {
		return fmt.Errorf("%s applies it in a way of its own", n.generator.name)
	}
	if n.generated {
		return errors.New("it has generated its resources already")
	}
	next.instance = nil
	if err := r.catchPanic(func() error { return r.declare(ctx, next) }); err != nil {
		return err
	}
	before, _ := n.identity()
	if after, _ := next.identity(); after != before {
		return errors.New("that would make it another resource")
	}
	return nil
}
