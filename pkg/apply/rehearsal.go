package apply

import (
	"context"
	"errors"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Rehearsal is a catalog as a run would check and order it, worked out away from the node.
type Rehearsal struct {
	// Refusals are the reasons for which a run would refuse the catalog or is bound to fail a resource, apart from dependency cycles.
	Refusals []error
	run      *run
}

// assembler is a [resource.Generator] that reads nothing but the catalog: it joins other resources into one.
type assembler interface {
	// Pieces lists those resources in their order, once Generate has been called.
	Pieces() []catalog.Ref
}

// checkedGenerator is a [resource.Generator] that reads the node, and can tell beforehand that it is bound to fail.
type checkedGenerator interface {
	// CheckGenerate returns the error that Generate would give on any node, and reads nothing but the catalog.
	CheckGenerate() error
}

// Rehearse declares and relates the resources of a catalog, and neither reads nor changes this machine. So it calls no Deferred function,
// and leaves out the resources that a run would generate from the state of the node. From the options it uses only the types and the facts.
// An error means that the catalog is refused before it has a graph.
func Rehearse(ctx context.Context, c *catalog.Catalog, options Options) (*Rehearsal, error) {
	options = Options{Types: options.Types, FindType: options.FindType, Facts: options.Facts, LazyDeferred: true}
	// The secrets are those of an empty catalog, because the caller masks secrets itself when it shows the rehearsal.
	r := newRun(&Report{}, secretsOf(&catalog.Catalog{}), options)
	r.rehearsal = &Rehearsal{run: r}
	r.takeInventory(ctx, &resource.Host{Facts: r.Facts, Log: discardLog{}}, c)
	defer r.closeProviders()
	err := r.prepare(ctx, c)
	if err == nil {
		r.order, err = r.buildGraph()
	}
	if err != nil {
		return nil, err
	}
	return r.rehearsal, nil
}

// note records why a resource would be refused, unless the cause is a Deferred value, which only the node can resolve.
func (h *Rehearsal) note(n *node, err error) {
	if !errors.Is(err, errNoResolver) {
		h.Refusals = append(h.Refusals, n.refusal(err))
	}
}

// noteGenerator records why a resource could not generate others. Outside a rehearsal it does nothing.
func (h *Rehearsal) noteGenerator(n *node) {
	generator, isChecked := n.instance.(checkedGenerator)
	if h == nil || !isChecked {
		return
	}
	if err := generator.CheckGenerate(); err != nil {
		h.note(n, err)
	}
}

// Cycles returns a path around each dependency cycle. Each resource comes before the next, and the last before the first.
func (h *Rehearsal) Cycles() [][]catalog.Ref {
	var cycles [][]catalog.Ref
	for _, cycle := range h.run.order.Cycles() {
		var refs []catalog.Ref
		for _, n := range h.run.order.steps(cycle) {
			refs = append(refs, n.Ref)
		}
		cycles = append(cycles, refs)
	}
	return cycles
}

// Pieces lists, in order, the resources from which a resource is assembled, such as the fragments of a concat_file.
func (h *Rehearsal) Pieces(ref catalog.Ref) []catalog.Ref {
	if n := h.run.find(ref); n != nil {
		if whole, ok := n.instance.(assembler); ok {
			return whole.Pieces()
		}
	}
	return nil
}

// Refreshed returns the resources that a run would refresh if one resource changed, in
// the order of declaration. A refresh is itself a change, and so is passed on.
func (h *Rehearsal) Refreshed(changed catalog.Ref) []catalog.Ref {
	o := h.run.order
	origin := h.run.find(changed)
	if origin == nil || h.run.isNoop(origin) {
		return nil
	}
	senders := []int{origin.exit}
	for _, part := range origin.parts {
		senders = append(senders, part.exit)
	}
	var due []int
	for reached := map[int]bool{}; len(senders) > 0; senders = senders[1:] {
		for _, edge := range o.Out(senders[0]) {
			if !edge.Refresh || reached[edge.To] {
				continue
			}
			reached[edge.To] = true
			n := o.byVertex[edge.To]
			if _, refreshes := n.instance.(resource.Refresher); refreshes && !h.run.isNoop(n) {
				due = append(due, edge.To)
			} else if !n.isContainer() {
				continue
			}
			senders = append(senders, edge.To)
		}
	}
	slices.Sort(due)
	refs := make([]catalog.Ref, len(due))
	for i, vertex := range due {
		refs[i] = o.byVertex[vertex].Ref
	}
	return refs
}
